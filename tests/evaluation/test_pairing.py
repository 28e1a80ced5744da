import random

import pytest

from mmt_plugin.evaluation.mismatch import find_problems
from mmt_plugin.evaluation.mismatch.pairing import find_mispairing, is_other_text
from mmt_plugin.files import read_lines

NAMES = ("out", "ref")


def sentences(count, seed, first_letter, space):
    """Text in the script of `first_letter`, made of phrases that recur as in a language."""
    draw = random.Random(0)
    letters = [chr(ord(first_letter) + offset) for offset in range(24)]
    words = ["".join(draw.choices(letters, k=draw.randint(2, 5))) for _ in range(200)]
    phrases = [space.join(draw.choices(words, k=3)) for _ in range(80)]
    draw.seed(seed)
    return [space.join(draw.choices(phrases, k=draw.randint(2, 4))) for _ in range(count)]


@pytest.mark.parametrize("script", [("a", " "), ("а", " "), ("一", ""), ("ก", "")])
def test_lines_out_of_place_in_any_script(script):
    wanted, other = sentences(100, 1, *script), sentences(100, 2, *script)
    said = [line[: len(line) // 2] + wrong[-6:] for line, wrong in zip(wanted, other, strict=True)]
    assert find_mispairing(said, wanted) == []
    wrong = {
        "sentence 2, out is out of step with ref: that sentence belongs to line 1.": ["title", *said[:-1]],
        "belongs to line 2.": [*said[1:], ""],
        "From about sentence 41,": [*said[:40], *said[41:], ""],
        "another order": sorted(said, key=len),
        "another test set": other,
    }
    for message, lines in wrong.items():
        assert message in find_mispairing(lines, wanted, NAMES)[0]


def bad_systems(wanted, other):
    draw, words = random.Random(0), " ".join(wanted).split()
    yield [""] * len(wanted)
    yield [wanted[1]] * len(wanted)
    yield [draw.choice(other[:3]) for _ in wanted]
    yield [line if place % 2 else "" for place, line in enumerate(wanted)]
    yield [" ".join(line.split()[:2] * 20) for line in wanted]
    yield [" ".join(draw.choices(words, k=9)) for _ in wanted]
    yield [
        " ".join(w if draw.random() < 0.1 else draw.choice(words) for w in line.split()) for line in wanted
    ]


@pytest.mark.parametrize("count", [1, 3, 10, 200])
def test_a_bad_system_passes(count):
    wanted = sentences(max(2, count), 1, "a", " ")
    for said in bad_systems(wanted, sentences(3, 2, "a", " ")):
        assert find_mispairing(said[:count], wanted[:count]) == []


def test_printed_references_are_known_through_unknowns_and_subwords():
    wanted = ["A man's T-shirt is in the café.", "Two dogs run.", "A girl sings.", "两个孩子在海边玩。"]
    printed = {
        0: "a man &apos;s <<unk>> is in the <<unk>> .",
        1: "▁two ▁dog s ▁r un",
        2: "a gi@@ rl sing@@ s .",
        3: "两 个 孩子 在 海边 <<unk>> 。",
    }
    assert not is_other_text(printed, wanted)
    assert not is_other_text(
        printed, ["The man's shirt is at a café.", "Two dogs race.", "A girl is singing.", ""]
    )
    assert is_other_text(printed, wanted[1:] + wanted[:1])


def test_multi30k(real_data):
    wanted, other, source = (
        read_lines(real_data / f"multi30k/tok/{split}.lc.norm.tok.{side}")[:300]
        for split, side in (("test_2016_flickr", "de"), ("val", "de"), ("test_2016_flickr", "en"))
    )
    for said in (source, *bad_systems(wanted, other)):
        assert find_problems(said, wanted, NAMES, lowercase=False) == []
    assert "another test set" in find_mispairing(other, wanted)[0]
