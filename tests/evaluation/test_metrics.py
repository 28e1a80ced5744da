import itertools
import math
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import sacrebleu

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.comparison import compare_systems
from mmt_plugin.evaluation.metrics import bleu, chrf
from mmt_plugin.evaluation.significance import paired_bootstrap, randomisation_p_value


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
    baseline, same, perfect = paired_bootstrap([score, score, bleu(references, references)], 99, trials=99)
    assert (baseline.p_value, same.p_value, perfect.p_value) == (None, 1, 0.01)
    assert same.low == baseline.low < score.value < baseline.high == same.high


def test_p_is_the_share_of_all_swaps_that_differ_as_much_either_way(references, perturb):
    wanted = references[:7]
    systems = perturb(wanted, 0.2, 1), perturb(wanted, 0.4, 2)

    def gap(sides):
        first, second = ([systems[side ^ flip][i] for i, side in enumerate(sides)] for flip in (0, 1))
        return abs(bleu(first, wanted).value - bleu(second, wanted).value)

    gaps = np.array([gap(sides) for sides in itertools.product((0, 1), repeat=7)])
    a, b = (bleu(system, wanted) for system in systems)
    assert randomisation_p_value(a, b) == randomisation_p_value(b, a)
    assert randomisation_p_value(a, b) == pytest.approx(np.mean(gaps >= gaps[0]), abs=0.015)


def test_one_sentence_is_no_significant_difference(references):
    assert randomisation_p_value(bleu(["", *references[1:]], references), bleu(references, references)) == 1


def test_five_percent_of_null_pairs_get_a_star(references, perturb):
    scores = [bleu(perturb(references, 0.3, seed), references) for seed in (1, 2)]
    both, draw, stars = np.stack([score.statistics for score in scores]), np.random.default_rng(0), 0
    for seed in range(600):
        sides = draw.integers(2, size=len(references))
        pair = [
            replace(scores[0], statistics=both[side, np.arange(len(side))]) for side in (sides, 1 - sides)
        ]
        stars += randomisation_p_value(*pair, trials=59, seed=seed) <= 0.05
    assert stars / 600 == pytest.approx(0.05, abs=0.025)


def test_raw_references_get_sacrebleus_tokeniser():
    said, wanted = ["Ein Hund läuft, und ein Mann."], ["Ein Hund läuft, und ein Mann sitzt."]
    expected = sacrebleu.corpus_bleu(said, [wanted]).score
    assert bleu(said, wanted).value == compare_systems({"a": said}, wanted).systems[0].scores["bleu"].value
    assert bleu(said, wanted).value == expected != bleu(said, wanted, tokenize="none").value


@pytest.mark.parametrize(
    "line", ["zwei männer überqueren die straße", "यह \u095bरूर एक नाव है", "두 아이가 해변에서 놀고 있다"]
)
def test_a_letter_has_one_spelling(line):
    other = unicodedata.normalize("NFD", line)
    assert other != line
    for sides in (([other], [line]), ([line], [other])):
        assert (bleu(*sides).value, chrf(*sides).value) == pytest.approx((100, 100))


def test_scores_of_other_kinds_are_not_compared(references):
    with pytest.raises(ValueError, match="one metric"):
        paired_bootstrap([bleu(references, references), bleu(references, references, lowercase=True)])
