"""Tying a feature file to its split's sentences, however these are tokenised."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.text.subwords import CONTINUES, STARTS, decode_byte_pieces, group_into_words

Numbers = NDArray[np.int64]

UNKNOWN = 0  # the fingerprint of a line with <unk>, which could be any sentence
# Raw text may hold escapes of its own, which Moses's tokeniser then escapes again.
_ESCAPE_OR_NO_LETTER = re.compile(r"&(amp;)*((apos|quot|lt|gt|#124|#91|#93);)?|[\W_]")


def fingerprint(line: str) -> int:
    """The CRC-32 of a line's letters and digits, without case, accents, escapes and subword markers.

    Feature files store it, so it must never change.
    """
    text = "".join(line.split()).replace(STARTS, "").replace(CONTINUES, "")
    if "<unk>" in text:
        return UNKNOWN
    text = unicodedata.normalize("NFKD", decode_byte_pieces(text)).casefold()
    return zlib.crc32(_ESCAPE_OR_NO_LETTER.sub("", text).encode(), 1)


def fingerprints(lines: Iterable[str]) -> Numbers:
    return np.fromiter(map(fingerprint, lines), dtype=np.int64)


class TextRecord(NamedTuple):
    """What a feature file keeps of its N source lines, under these names."""

    lengths: Numbers | None = None
    sentences: Numbers | None = None

    @classmethod
    def of(cls, lines: Sequence[str]) -> "TextRecord":
        return cls(np.array([len(line.split()) for line in lines], dtype=np.int64), fingerprints(lines))


def check_line_count(file: FeatureFile, lines: int, split: str) -> None:
    if file.lines != lines:
        raise InputError(
            f"{file.path} has features for {file.lines} lines, but the split `{split}` has {lines} "
            "lines. Make the file from this split's list of pictures."
        )


def check_sentences(
    file: FeatureFile, source: Sequence[str], split: str, target: Iterable[str] | None = None
) -> None:
    """Refuse a file that was made for other sentences. The lines are raw text or tokens.

    target: the file's own sentences may be on this side, where a pair is used in the other direction.
    """
    check_line_count(file, len(source), split)
    if file.sentences is not None:
        wrong, compared = _differences(file.sentences, source)
        if len(wrong) and target is not None:
            reversed_wrong, reversed_compared = _differences(file.sentences, target)
            if reversed_compared and not len(reversed_wrong):
                return
        if len(wrong):
            raise _other_text(file, split, f"{len(wrong)} sentences differ. Line {wrong[0] + 1} is the first")
        if compared:
            return
    if file.lengths is not None:
        _check_lengths(file, file.lengths, source, split)


def _differences(recorded: Numbers, lines: Iterable[str]) -> tuple[Numbers, int]:
    """The lines that are other sentences, and the number of lines that could be compared."""
    found = fingerprints(lines)
    compared = (found != UNKNOWN) & (recorded != UNKNOWN)
    return np.flatnonzero(compared & (found != recorded)), int(compared.sum())


def _check_lengths(file: FeatureFile, recorded: Numbers, lines: Sequence[str], split: str) -> None:
    """A file that has only lengths counted either these tokens, or the words that they were split from."""
    lengths = np.array([len(line.split()) for line in lines])
    if not len(wrong := np.flatnonzero(recorded != lengths)):
        return
    words = np.array([len(group_into_words(line.split())) for line in lines])
    # An unknown subword has lost its marker, and may count as a word of its own.
    # A file that records sentences serves every tokenisation, even one in which all markers are lost.
    may_be_split = file.sentences is not None or (words < lengths).any()
    spare = np.array([line.count("<unk>") for line in lines]) if may_be_split else 0
    if (np.abs(words - recorded) > spare).any():
        raise _other_text(
            file,
            split,
            f"the lengths of {len(wrong)} lines differ. Line {wrong[0] + 1} has {lengths[wrong[0]]} tokens, "
            f"and the file expects {recorded[wrong[0]]}",
        )


def _other_text(file: FeatureFile, split: str, sign: str) -> InputError:
    return InputError(
        f"{file.path} was made for another split or other text than `{split}`: {sign}. Make it from this "
        "split's pictures. If it does hold them, in this order, `mmt features import FILE --text SOURCE` "
        "writes a copy for this text."
    )
