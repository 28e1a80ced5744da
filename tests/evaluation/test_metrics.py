import math
import unicodedata

import pytest
import sacrebleu

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.comparison import compare_systems
from mmt_plugin.evaluation.metrics import Chrf, bleu, chrf


def test_bleu_of_a_worked_example():
    score = bleu(["a b c d x", ""], ["a b c d e", "f"])
    assert score.value == pytest.approx(100 * math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)
    assert score.statistics.tolist() == [[5, 5, 4, 3, 2, 1, 5, 4, 3, 2], [0, 1] + [0] * 8]


def test_more_sentences_than_one_block(references, perturb):
    wanted = [f"{line} {copy}" for line in references for copy in range(9)]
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


def test_systems_that_share_sentences_get_their_own_scores(references, perturb):
    first = perturb(references, 0.3, 1)
    systems = [first, first[:30] + references[30:], first[::-1]]
    found = [score.value for score in Chrf().score_all(systems, references)]
    assert found == [sacrebleu.corpus_chrf(said, [references]).score for said in systems]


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
