import itertools

import numpy as np
import pytest
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from mmt_plugin.evaluation.comparison import compare_systems
from mmt_plugin.evaluation.metrics import Score, bleu
from mmt_plugin.evaluation.significance import paired_bootstrap, randomisation_p_value


def summed(values):
    return Score("sum", "", np.array(values, dtype=np.int64)[:, None], lambda totals: float(totals[0]))


def test_intervals_and_p_values_equal_sacrebleus(references, perturb):
    systems = {name: perturb(references, 0.3, seed) for seed, name in enumerate("abc")}
    ours = compare_systems(systems, references, trials=1000).systems
    metrics = {"BLEU": BLEU(tokenize="none"), "chrF2": CHRF()}
    intervals, p_values = (
        PairedTest(list(systems.items()), metrics, [references], test, n_samples=1000)()[1]
        for test in ("bs", "ar")
    )
    for metric, title in zip(("bleu", "chrf"), metrics, strict=True):
        for system, interval, tested in zip(ours, intervals[title], p_values[title], strict=True):
            found = system.estimates[metric]
            assert (found.mean, found.margin) == pytest.approx((interval.mean, interval.ci), abs=1e-4)
            assert found.p_value == tested.p_value


def test_identical_systems_get_p_of_one(references, perturb):
    score = bleu(perturb(references, 0.3, 1), references)
    baseline, same, perfect = paired_bootstrap([score, score, bleu(references, references)], 99, trials=99)
    assert (baseline.p_value, same.p_value, perfect.p_value) == (None, 1, 0.01)
    assert same.low == baseline.low < score.value < baseline.high == same.high


@pytest.mark.parametrize(("systems", "groups"), [(2, None), (2, np.arange(7)), (3, None), (3, np.arange(7))])
def test_p_is_the_share_of_all_deals_that_differ_as_much_either_way(systems, groups):
    table = np.array([[5, 1, 2], [4, 4, 0], [3, 5, 1], [6, 2, 2], [2, 2, 2], [1, 3, 0], [7, 3, 4]])[
        :, :systems
    ]

    def distance(chosen):
        first = table[range(7), chosen].sum()
        return abs(first - (table.sum() - first) / (systems - 1))

    deals = itertools.product(range(systems), repeat=7)
    exact = np.mean([distance(deal) >= distance([0] * 7) for deal in deals])
    first, *others = map(summed, table.T)
    assert 0.02 < exact < 0.5
    assert randomisation_p_value(first, others, 4000, 1, groups) == pytest.approx(exact, abs=0.015)


def test_captions_of_one_picture_are_one_piece_of_evidence():
    right, wrong = summed([1] * 20), [summed([0] * 20)]
    assert randomisation_p_value(right, wrong, 500, 1, np.arange(20)) == 1 / 501
    assert randomisation_p_value(right, wrong, 500, 1, np.arange(20) // 10) == pytest.approx(0.5, abs=0.07)
    assert randomisation_p_value(right, [right, right], 500, 1, np.arange(20)) == 1


def test_one_sentence_is_no_significant_difference(references):
    worse, perfect = bleu(["", *references[1:]], references), bleu(references, references)
    assert randomisation_p_value(worse, [perfect], 99) == 1


def test_five_percent_of_null_pairs_get_a_star(references, perturb):
    count = len(references)
    both = bleu(perturb(references, 0.3, 1) + perturb(references, 0.3, 2), references * 2)
    draw, stars = np.random.default_rng(0), 0
    for seed in range(600):
        sides = draw.integers(2, size=count)
        one, other = (both.of_sentences(np.arange(count) + count * side) for side in (sides, 1 - sides))
        stars += randomisation_p_value(one, [other], trials=19, seed=seed) <= 0.05
    assert stars / 600 == pytest.approx(0.05, abs=0.025)


def test_scores_of_other_kinds_are_not_compared(references):
    with pytest.raises(ValueError, match="one metric"):
        paired_bootstrap([bleu(references, references), bleu(references, references, lowercase=True)])
