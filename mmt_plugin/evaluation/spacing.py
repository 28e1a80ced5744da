"""Where a text has its spaces: between words or not, and around punctuation or not. For any script."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import regex

from mmt_plugin.text.escapes import unescape_moses

# Letters between which Unicode allows a line break without a space: Han, kana, Thai, Khmer and the like.
UNSPACED_LETTER = r"(?=[\p{L}\p{M}])[\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{Tibetan}]"
_UNSPACED = regex.compile(UNSPACED_LETTER)
_WIDEST_MEAN_WORD = 8
_CLOSING = regex.compile(r"(?<=[\p{L}\p{M}])(?P<gap>\s*)(?P<mark>\p{Terminal_Punctuation})(?!\w)")


def written_without_spaces(lines: Sequence[str]) -> bool:
    """Whether words are not separated by spaces, as in raw Chinese or Thai. False once it is segmented."""
    tokens = [token for line in lines for token in line.split()]
    runs = [token for token in tokens if _UNSPACED.search(token)]
    width = sum(1 + (unicodedata.east_asian_width(letter) == "W") for run in runs for letter in run)
    return 3 * width > sum(map(len, tokens)) and width > _WIDEST_MEAN_WORD * len(runs)


def is_tokenised(lines: Sequence[str]) -> bool:
    """Whether spaces part all words and punctuation. Raw French spaces its `?`, but not its `.`."""
    marks = count_gaps(lines, _CLOSING).values()
    if written_without_spaces(lines) or any(
        gaps[False] > max(gaps[True], len(lines) / 100) for gaps in marks
    ):
        return False
    return bool(marks) or all(line == line.lower() for line in lines)


def count_gaps(lines: Sequence[str], pattern: "regex.Pattern[str]") -> dict[str, Counter[bool]]:
    """For each `mark` that the pattern finds, how many lines have it with a `gap` and how many without."""
    counts: dict[str, Counter[bool]] = defaultdict(Counter)
    for line in map(unescape_moses, lines):
        for mark, gap in {(found["mark"], bool(found["gap"])) for found in pattern.finditer(line)}:
            counts[mark][gap] += 1
    return counts
