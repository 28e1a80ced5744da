"""The words that need vectors: a fairseq dictionary or a plain word list."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, iter_lines

UNKNOWN = "<unk>"
MAX_SPACES_IN_WORD = 8

_FILLER = re.compile(r"madeupword\d{4,}")
_COUNTED = re.compile(r"(.*[^ \t])[ \t]+([-+]?[0-9]{1,18})(?: #fairseq:overwrite)?", re.DOTALL)
_SCORED = re.compile(r"([^\t]+)\t-[0-9.e+-]+")  # a line of a SentencePiece vocabulary


@dataclass(frozen=True)
class Dictionary:
    """Distinct words in their file's order, and how often each occurs where that is known."""

    words: list[str]
    counts: list[int] | None = None

    @classmethod
    def of(cls, entries: Iterable[tuple[str, int]]) -> "Dictionary":
        """Leave out `<unk>` and fillers, and join repeats. A negative count stands for an unknown one."""
        counts: dict[str, int] = {}
        for word, count in entries:
            if word != UNKNOWN and not is_filler(word):
                counts[word] = counts.get(word, 0) + max(count, 0)
        return cls(list(counts), list(counts.values()) if any(counts.values()) else None)


def is_filler(word: str) -> bool:
    """Whether fairseq added this word only to round up a dictionary's size."""
    return bool(_FILLER.fullmatch(word))


def read_dictionary(path: PathLike) -> Dictionary:
    """Read `word count` lines or one word a line, leaving out `<unk>`, fillers and repeats."""
    lines = []
    # fairseq takes a lone carriage return for a line's end too.
    for number, text in enumerate((part for whole in iter_lines(path) for part in whole.split("\r")), 1):
        line = text.strip(" \t")
        if len(re.findall("[ \t]+", line[:1000])) > MAX_SPACES_IN_WORD:
            raise InputError(
                f"{path}, line {number}: this is a sentence or a vector, not a dictionary's entry. "
                "Give the dict.LANG.txt that fairseq-preprocess wrote, or one word a line."
            )
        if line:
            lines.append((number, line))
    if sum(bool(_SCORED.fullmatch(line)) for _, line in lines) * 2 > len(lines):
        lines = [(number, line.partition("\t")[0]) for number, line in lines]
    counted = sum(bool(_COUNTED.fullmatch(line)) for _, line in lines) * 2 > len(lines)
    dictionary = Dictionary.of(
        _entry(line, f"{path}, line {number}") if counted else (line, 0) for number, line in lines
    )
    if not dictionary.words:
        raise InputError(f"{path} holds no words. Give a fairseq dictionary, or one word a line.")
    return dictionary


def _entry(line: str, place: str) -> tuple[str, int]:
    match = _COUNTED.fullmatch(line)
    if not match:
        raise InputError(
            f"{place}: expected a word and its count, as on the other lines, but found {line[:60]!r}. "
            "Correct that line."
        )
    return match[1], int(match[2])
