import zlib

import h5py
import numpy as np
import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.features.sentences import TextRecord, check_sentences, fingerprint
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.text.moses import WordTokenizer

RAW = ["A dog's ball.", "Two cats sleep.", "Red sky"]


@pytest.fixture
def file_with(tmp_path):
    def write(**record):
        with h5py.File(tmp_path / "f.h5", "w") as file:
            file.update({"global": np.ones((3, 2)), **record})
        return FeatureFile(tmp_path / "f.h5")

    return write


@pytest.mark.parametrize(
    "line",
    [
        "Joe's Café, 2 €.",
        "joe &apos;s cafe\u0301 , 2 € .",
        "jo@@ e &ap@@ os;@@ s ca@@ fé , 2 € .",
        "▁Jo e ' s ▁Caf <0xC3> <0xA9> , ▁2 ▁ <0xE2> <0x82> <0xAC> .",
    ],
)
def test_the_stored_fingerprint_is_the_same_for_every_tokenisation(line):
    assert fingerprint(line) == zlib.crc32(b"joescafe2", 1)


def test_moses_changes_no_fingerprint():
    tokenize = WordTokenizer("de")
    for line in ["AT&amp;T &quot;x&quot; <b> [1|2] &'", "„İst“ ΟΔΟΣ… 5\xa0ºC – nº 3 ´s `a` Maß", "@@ a@@b"]:
        assert fingerprint(" ".join(tokenize(line))) == fingerprint(line)


def test_other_sentences_of_the_same_lengths_are_refused(file_with):
    file = file_with(**TextRecord.of(RAW)._asdict())
    check_sentences(file, ["a dog &apos;s ball .", "two <unk> sleep .", "r@@ ed sky"], "test")
    check_sentences(file, ["x", "y", "z"], "test", target=RAW)
    check_sentences(file, [f"<unk> <unk> {line}" for line in RAW], "test")  # subwords whose markers are lost
    with pytest.raises(InputError, match=r"2 sentences differ\. Line 1"):
        check_sentences(file, [RAW[1], RAW[0], RAW[2]], "test", target=["<unk>"] * 3)


def test_a_file_with_only_lengths_serves_the_subwords_of_its_words(file_with):
    file = file_with(lengths=[3, 1, 2])
    check_sentences(file, ["a do@@ g runs", "<unk> at", "red sky"], "test")
    for other in (["a do@@ g", "c@@ at", "red sky"], ["a dog runs", "<unk> cat", "red sky"]):
        with pytest.raises(InputError, match=r"Line [12] has"):
            check_sentences(file, other, "test")
