import json

import pytest

import mmt_plugin
from mmt_plugin.errors import InputError
from mmt_plugin.inference.probe.contrast import contrast
from mmt_plugin.text.subwords import SubwordModel
from tests.inference.checkpoints import edited, rename, with_preprocessing
from tests.toy import COLOURS, write_features

DOUBLY = "doubly_attentive_gru"


def write_set(folder, toy, pictures=()):
    """Each test sentence with its own colour and with the next. Returns the sources and correct lines."""
    sources, correct = [line for line in toy.text("test", "en") for _ in range(2)], []
    for line in toy.text("test", "de"):
        words, _, colour = line.rpartition(" ")
        correct += [line, f"{words} {COLOURS[COLOURS.index(colour) - 1]}"]
    files = {
        "src.en": [line.capitalize() for line in sources],
        "correct.de": [line.title() for line in correct],
        "incorrect.de": [correct[n ^ 1].title() for n in range(len(correct))],
        "img.order": [picture.name for picture in pictures],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines))
    return sources, correct


def test_a_model_that_reads_the_picture_is_right_and_a_text_only_one_gets_50(
    mmt, toy, trained, text_only, tmp_path
):
    write_features(tmp_path / "features.h5", *write_set(tmp_path, toy))
    model = with_preprocessing(trained(DOUBLY), tmp_path / "m.pt")
    flags = ["--image-features", tmp_path / "features.h5", "--output", tmp_path / "out", "--json"]
    found = json.loads(mmt("contrast", tmp_path, "--checkpoint", model, *flags).stdout)
    assert (found["accuracy"], found["lines"], found["ties"]) == (100, 42, 0)
    assert 80 < found["interval"]["low"] < found["interval"]["high"] == 100
    perplexities = [float(line) for line in (tmp_path / "out" / "incorrect.txt").read_text().split()]
    assert perplexities == [2 ** -line["incorrect"] for line in found["scores"]]

    blind = contrast(tmp_path, text_only)
    assert (blind.accuracy, blind.ties) == (50, 0)
    assert blind.scores[::2] == [both[::-1] for both in blind.scores[1::2]]
    first = toy.text("test", "en")[0], toy.text("test", "de")[0]
    assert mmt_plugin.load(text_only).score(*first) == blind.scores[0][0]


def test_words_that_the_model_does_not_know_make_ties(mmt, toy, text_only, tmp_path):
    write_set(tmp_path, toy)
    model = edited(text_only, tmp_path / "m.pt", lambda s: rename(s, "target", {"rot": "x", "blau": "y"}))
    ties = 2 * sum(line.endswith("blau") for line in toy.text("test", "de"))
    result = mmt("contrast", tmp_path, "--checkpoint", model)
    rows = [line.split()[:-3] for line in result.stdout.splitlines()[2:4]]
    assert rows == [
        ["all", "42", f"{50 * (42 - ties) / 42:.1f}"],
        ["without", "ties", f"{42 - ties}", "50.0"],
    ]
    assert f"{ties} lines are ties" in result.stdout
    assert "target tokens: " in result.stderr


def test_each_line_is_scored_with_the_picture_that_img_order_names(pictured, tmp_path):
    (folder := tmp_path / "en-de").mkdir()
    (tmp_path / "images").symlink_to(pictured.toy.folder)
    sources, correct = write_set(folder, pictured.toy, pictured.pictures * 2)
    checkpoint = pictured.checkpoints[DOUBLY]
    scores, model = contrast(tmp_path, checkpoint).scores, mmt_plugin.load(checkpoint)
    alone = [model.score(sources[n], correct[1], image=pictured.pictures[n]) for n in (0, 1)]
    assert [scores[0][1], scores[1][0]] == pytest.approx(alone, abs=1e-4)
    assert abs(alone[0] - alone[1]) > 1e-3

    names = (folder / "img.order").read_text().splitlines()
    lenient = edited(
        checkpoint, tmp_path / "m.pt", lambda s: s["task_state"].update(allow_missing_images=True)
    )
    for message, lines in {
        "line 2: gone.jpg": [names[0], "gone.jpg", *names[2:]],
        "43 lines": ["x", *names],
    }.items():
        (folder / "img.order").write_text("\n".join(lines))
        with pytest.raises(InputError, match=message):
            contrast(folder, lenient)


def test_a_translation_is_tokenised_by_its_own_language_and_split(trained, tmp_path):
    def in_pieces(state):
        state["task_state"]["target_language"] = "fr"
        rename(state, "target", {"hund": "l&apos;", "hier": "do@@", "rot": "g"})

    codes = SubwordModel(
        "subword_nmt", b"#version: 0.2\nd o\nl &\nl& a\np o\nl&a po\nl&apo s\nl&apos ;</w>\n"
    )
    path = edited(trained("nmt_gru"), tmp_path / "m.pt", in_pieces)
    model = mmt_plugin.load(with_preprocessing(path, path, target_language="fr", subwords=codes))
    expected = mmt_plugin.load(trained("nmt_gru"), pretokenized=True).score("a", "hund hier rot")
    assert model.score("A", "L'dog") == expected


def test_bad_pairs_are_refused(text_only):
    model = mmt_plugin.load(text_only, pretokenized=True)
    with pytest.raises(InputError, match="source of line 2 is empty"):
        model.score_all(["a", " "], [["hund"], ["hund"]])
    with pytest.raises(InputError, match="target of line 2 is over the limit of 1,023 tokens"):
        model.score_all(["a", "a"], [["hund", ""], ["hund " * 1024]])
    with pytest.raises(TypeError, match="a list of translations for each"):
        model.score_all(["a dog"], ["hund"])
