import numpy as np
import pytest
from scipy import stats

from mmt_plugin.evaluation import seeds
from mmt_plugin.evaluation.metrics import Score
from mmt_plugin.evaluation.significance import paired_bootstrap


def mean_score(values):
    """A metric that is the mean of the sentences' values, for which the variances are known."""
    statistics = np.stack([values, np.ones_like(values)], axis=1)
    return Score("mean", "", statistics, lambda totals: float(totals[0] / totals[1]))


def test_with_no_variation_between_sentences_it_is_welchs_test():
    ours, theirs = [37, 39, 44], [30, 35, 31, 36]
    system, baseline = ([mean_score(np.full(5, value)) for value in side] for side in (ours, theirs))
    found = seeds.significance(system, baseline)
    assert found.covers == "seeds and sentences"
    assert found.p_value == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).pvalue, rel=1e-4)
    assert seeds.interval(system) == pytest.approx(stats.t.interval(0.95, 2, 40, stats.sem(ours)), rel=1e-5)
    expected = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert seeds.gain_interval(system, baseline) == pytest.approx(tuple(expected), rel=1e-4)


def test_with_no_variation_between_seeds_it_is_a_paired_test_over_sentences():
    draw = np.random.default_rng(0)
    theirs = draw.integers(0, 1000, 300)
    ours = theirs + draw.integers(-20, 24, 300)
    found = seeds.significance([mean_score(ours)] * 3, [mean_score(theirs)] * 2)
    z_expected = stats.ttest_rel(ours, theirs).statistic
    assert stats.norm.isf(found.p_value / 2) == pytest.approx(z_expected, rel=0.1)


def test_a_lucky_seed_is_significant_only_over_sentences():
    draw = np.random.default_rng(1)
    runs = [mean_score(draw.integers(0, 9, 400) + luck) for luck in (3, 0, 1, 0, 2, 1)]
    alone = seeds.significance(runs[:1], runs[3:4])
    assert alone == seeds.Significance(paired_bootstrap([runs[3], runs[0]])[1].p_value, "sentences")
    assert alone.p_value < 0.01
    assert seeds.significance(runs[:3], runs[3:]).p_value > 0.5
    assert seeds.significance(runs[:3], runs[3:4]).covers == "sentences"


def test_identical_systems_do_not_differ():
    runs = [mean_score(np.arange(9))] * 2
    assert seeds.significance(runs, runs).p_value == 1


def test_the_difference_of_two_gains_sums_four_variances():
    """All sentences count alike, so only the seeds vary: by 1/3 for each mean, with 8 degrees of freedom."""
    a, b, c, d = ([mean_score(np.full(10, mean + step)) for step in (-1, 0, 1)] for mean in (30, 20, 27, 24))
    margin = 2.306004 * (4 / 3) ** 0.5
    assert seeds.contrast_interval([a, d], [b, c]) == pytest.approx((7 - margin, 7 + margin))
