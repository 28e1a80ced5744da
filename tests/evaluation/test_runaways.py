import json

import pytest
from sacrebleu import corpus_bleu

from mmt_plugin.evaluation.runaways import find_runaways


def words(count):
    return " ".join(["hund"] * count)


def test_the_bound_is_twice_the_longest_reference_plus_30():
    said = [words(40), words(41), words(41), words(31), ""]
    first = [words(5), words(5), words(5), "", words(90)]
    second = ["", "", words(6), "", ""]
    assert find_runaways(said, first) == [1, 2, 3]
    assert find_runaways(said, first, second) == [1, 3]


def test_score_warns_and_still_counts_every_sentence(mmt, write, references, perturb):
    sound = perturb(references, 0.2, 1)
    looping = [words(200) if place in (6, 20) else line for place, line in enumerate(sound)]
    files = write("sound", sound), write("looping", looping), "--reference", write("ref", references)
    result = mmt("score", *files, "--no-meteor", "--json", "--trials", 1, "--resamples", 1)

    def bleu(places):
        said, wanted = ([lines[place] for place in places] for lines in (looping, references))
        return corpus_bleu(said, [wanted], tokenize="none").score

    (warning,) = result.stderr.splitlines()
    assert warning.startswith("Warning: looping has runaway") and "2 of 61, such as sentence 7." in warning
    assert f"score {bleu(set(range(61)) - {6, 20}):.2f} BLEU" in warning
    assert json.loads(result.stdout)["systems"][1]["bleu"] == pytest.approx(bleu(range(61)))


def test_no_other_score_is_given_where_all_run_away(mmt, write):
    result = mmt("score", write("out", [words(200)]), "--reference", write("ref", [words(9)]), "--no-meteor")
    assert result.exit_code == 0 and "1 of 1" in result.stderr and "others" not in result.stderr
