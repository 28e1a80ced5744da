import importlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

QUICKSTART = Path(__file__).parent.parent.parent / "examples/quickstart"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(QUICKSTART)
    return importlib.import_module


@pytest.fixture
def shown_colour(load, tmp_path):
    """Write a small corpus. The function gives the colour that a caption's thing has in a picture."""
    corpus = load("make_corpus")
    corpus.write_corpus(tmp_path, {"test": 9}, pairs=6)

    def colour(english, name):
        flying = any(word in english for word in ("balloon", "kite", "plane"))
        box = (0, 0, 256, 128) if flying else (0, 128, 256, 256)
        half = Image.open(tmp_path / "pictures" / name).crop(box)
        _, pixel = min(half.getcolors())  # the rarer of the two: the other is the background
        [found] = [word for word, rgb in corpus.COLOURS.items() if pixel == pytest.approx(rgb, abs=10)]
        return found

    return colour


def test_the_colour_is_that_of_the_named_thing_and_can_not_be_guessed(load, shown_colour, tmp_path):
    counts = Counter()
    for line in (tmp_path / "test.tsv").read_text("utf-8").splitlines()[1:]:
        english, german, name = line.split("\t")
        [colour] = load("print_results").colours_in(german)
        assert colour == shown_colour(english, name)
        counts[colour] += 1
    assert list(counts.values()) == [9] * 6


def test_the_lines_of_a_contrastive_pair_differ_in_the_colour_that_they_show(shown_colour, tmp_path):
    files = ("src.en", "correct.de", "incorrect.de", "img.order")
    columns = [(tmp_path / "contrast" / name).read_text("utf-8").splitlines() for name in files]
    lines = list(zip(*columns, strict=True))
    assert len(lines) == 12
    for number, (english, correct, incorrect, name) in enumerate(lines):
        assert lines[number ^ 1][:3] == (english, incorrect, correct)
        assert set(correct.split()) - set(incorrect.split()) == {shown_colour(english, name)}


def test_only_the_right_colour_alone_counts(load):
    translations = ["ein weißes zelt", "ein grünes auto", "ein weißes grünes auto", "", "ein auto"]
    assert load("print_results").colour_accuracy(translations, ["ein weißes auto ."] * 5) == 0.2


def test_a_folder_of_the_users_is_not_emptied(tmp_path, monkeypatch):
    monkeypatch.setenv("MMT_VENV", sys.prefix)
    (tmp_path / "data-bin").mkdir()
    result = subprocess.run([QUICKSTART / "run.sh", tmp_path], capture_output=True, text=True)
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["data-bin"])
    assert "Give a new or empty folder" in result.stderr
