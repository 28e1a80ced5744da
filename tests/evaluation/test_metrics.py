import math

import numpy as np
import pytest
import sacrebleu

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import Score, bleu, chrf
from mmt_plugin.evaluation.significance import paired_bootstrap


def test_bleu_of_a_worked_example():
    score = bleu(["a b c d x", ""], ["a b c d e", "f"])
    assert score.value == pytest.approx(100 * math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)
    assert score.statistics.tolist() == [[5, 5, 4, 3, 2, 1, 5, 4, 3, 2], [0, 1] + [0] * 8]


def test_more_sentences_than_one_block(references, perturb):
    wanted = references * 9
    said = perturb(wanted, 0.3, 1)
    assert (
        bleu(said, wanted).value == sacrebleu.corpus_bleu(said, [wanted], tokenize="none", force=True).score
    )
    assert chrf(said, wanted).value == sacrebleu.corpus_chrf(said, [wanted]).score


def test_lists_that_do_not_pair_up():
    with pytest.raises(InputError, match="2 translations and 1 references"):
        bleu(["a", "b"], ["a"])
    with pytest.raises(InputError, match="no sentences"):
        chrf([], [])
    with pytest.raises(TypeError):
        bleu("ab", "ab")


def test_identical_systems_get_p_of_one(references, perturb):
    score = bleu(perturb(references, 0.3, 1), references)
    baseline, same, perfect = paired_bootstrap([score, score, bleu(references, references)], 99)
    assert (baseline.p_value, same.p_value, perfect.p_value) == (None, 1, 0.01)
    assert same.low == baseline.low < score.value < baseline.high == same.high


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_p_is_half_of_a_two_sided_one(sign):
    def mean_of(values):
        statistics = np.column_stack([values, np.ones(len(values))])
        return Score("bleu", values.mean(), "", statistics, lambda totals: totals[0] / totals[1])

    # The mean is 1.96 standard errors from 0, where a two-sided test gives 0.05.
    differences = np.tile([-1.0, 1.0], 200) + sign * 1.96 / math.sqrt(400)
    _, estimate = paired_bootstrap([mean_of(np.zeros(400)), mean_of(differences)], 10_000)
    assert estimate.p_value == pytest.approx(0.025, abs=0.007)


def test_scores_of_other_kinds_are_not_compared(references):
    with pytest.raises(ValueError, match="one metric"):
        paired_bootstrap([bleu(references, references), bleu(references, references, lowercase=True)])
