"""Noticing that translations and references were not prepared alike, which spoils every score.

Each test looks at how text is written and not at what it says, so a bad system passes them all.
"""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import composed
from mmt_plugin.evaluation.mismatch.garbling import find_garbling
from mmt_plugin.evaluation.mismatch.pairing import SPECIAL_TOKEN, find_mispairing, words_of
from mmt_plugin.evaluation.spacing import UNSPACED_LETTER, count_gaps, is_tokenised, written_without_spaces
from mmt_plugin.text.subwords import STARTS

logger = logging.getLogger(__name__)

_BPE_MARK = re.compile(r"[^\s@]@@(?:\s|$)")
_ESCAPE = re.compile(r"&(?:apos|quot|amp|lt|gt|#91|#93|#124);")
_UNESCAPED = re.compile(r"['\"&]")
_LEADING_NUMBER = re.compile(r"(?:[A-Z]-)?[-\d][\d.]*(?=[\s,;:)]|$)")
_MARKS_BESIDE_LETTERS = (
    regex.compile(r"(?<=[\p{L}\p{M}])(?P<gap>\s*)(?P<mark>\p{P})"),
    regex.compile(r"(?P<mark>\p{P})(?P<gap>\s*)(?=\p{L})"),
)
_SPACED_LETTERS = regex.compile(rf"{UNSPACED_LETTER} {UNSPACED_LETTER}")
_TOKENISE_ALIKE = "Use files that are tokenised alike, or detokenise both."
_SAMPLED_LINES = 20_000


@dataclass(frozen=True)
class _Habit:
    """A way of writing and its opposite.

    A text keeps to one if `share` of its lines show it, and nine times as many as show the other.
    """

    shows: Callable[[str], object]
    shows_opposite: Callable[[str], object]
    share: float
    difference: str
    fix: str


_CASE_FIX = "Use files that are cased alike, or give --lowercase."
_CASING = (
    _Habit(
        lambda line: line != line.lower(),
        str.islower,
        0.5,
        "{one} has capital letters and {other} is in lower case",
        _CASE_FIX,
    ),
    _Habit(
        lambda line: line[:1].isupper(),
        lambda line: line[:1].islower(),
        0.5,
        "{one} starts its sentences with a capital and {other} does not",
        _CASE_FIX,
    ),
)
_SPELLING = (
    _Habit(
        lambda line: len(_SPACED_LETTERS.findall(line)) > 1 and not written_without_spaces([line]),
        lambda line: written_without_spaces([line]),
        0.5,
        "{one} is segmented into words and {other} is not",
        _TOKENISE_ALIKE,
    ),
    _Habit(
        re.compile(r" @-@ ").search,
        re.compile(r"\w-\w").search,
        0.0,
        "{one} has hyphens split off as @-@ and {other} has whole words",
        "Join them, or use files that are tokenised alike.",
    ),
    _Habit(
        _ESCAPE.search,
        lambda line: _UNESCAPED.search(line) and not _ESCAPE.search(line),
        0.0,
        "{one} has Moses escapes such as &apos; and {other} has the characters themselves",
        "Undo the escapes, or use files that are escaped alike.",
    ),
    _Habit(
        re.compile(r'"[^"]*(?:[,;]|"").*"').fullmatch,
        lambda line: "," in line and not line.startswith('"'),
        0.02,
        "{one} has the quotation marks of a CSV file around its lines and {other} does not",
        "Save it as plain text.",
    ),
)


def find_mismatches(
    hypotheses: Sequence[str],
    references: Sequence[str],
    names: tuple[str, str] = ("the translation", "the reference"),
    lowercase: bool = False,
) -> list[str]:
    """A sentence, with its fix, for each plain difference in how two texts are written.

    The two texts need not be parallel. Casing is not compared if both are to be lower-cased.
    """
    sides = [
        [SPECIAL_TOKEN.sub("0", line).strip() for line in composed(lines[:_SAMPLED_LINES])]
        for lines in (hypotheses, references)
    ]
    # These two spoil the text so much that other differences would follow from them.
    if found := _extra_columns(sides, names) or _garbling(sides, names):
        return found
    found = _subword_marks(sides, names)
    # A system that repeats a few words has no capitals either, and casing is not what spoils its score.
    said, wanted = (set(words_of(" ".join(lines))) for lines in sides)
    if not lowercase and len(said & wanted) >= 0.2 * len(wanted):
        found += _differences(_CASING, sides, names)[:1]
    return found + _punctuation(sides, names) + _differences(_SPELLING, sides, names)


def find_problems(
    hypotheses: Sequence[str], references: Sequence[str], names: tuple[str, str], lowercase: bool
) -> list[str]:
    """Why a score of these parallel texts would mislead, if it would."""
    mismatches = find_mismatches(hypotheses, references, names, lowercase)
    return mismatches or find_mispairing(hypotheses, references, names)


def refuse(problems: Sequence[str], force: bool) -> None:
    """Raise InputError with the problems that there are, or with `force` only log them."""
    distinct = list(dict.fromkeys(problems))
    if distinct and not force:
        advice = "Such scores would mislead. --force gives them all the same."
        raise InputError("\n".join([*distinct, advice]))
    for problem in distinct:
        logger.warning("%s", problem)


def _extra_columns(sides: Sequence[Sequence[str]], names: tuple[str, str]) -> list[str]:
    numbers = [{found[0] for line in lines if (found := _LEADING_NUMBER.match(line))} for lines in sides]
    return [
        f"{name} has another column beside its sentences, such as the scores that `cut -f2-` leaves, or line "
        "numbers. Give the sentences alone, or fairseq's output as it is."
        for lines, name, own, other in zip(sides, names, numbers, numbers[::-1], strict=True)
        if 2 * sum("\t" in line for line in lines) > len(lines)
        or len(own) > max(1, len(lines) / 2, 2 * len(other))
    ]


def _garbling(sides: Sequence[Sequence[str]], names: tuple[str, str]) -> list[str]:
    for one, other in ((0, 1), (1, 0)):
        if found := find_garbling(sides[one], sides[other]):
            return [
                f"{names[one]} has {found[0]!r} where {names[other]} has {found[1]!r}, so its letters were "
                "garbled by a wrong encoding or a console. Write it again as UTF-8."
            ]
    return []


def _punctuation(sides: Sequence[Sequence[str]], names: tuple[str, str]) -> list[str]:
    """A mark that one text mostly sets off with a space, and the other mostly does not."""
    # Between two raw texts, or two tokenised ones, a rare mark's spacing is the writer's style.
    share = 0.25 if is_tokenised(sides[0]) == is_tokenised(sides[1]) else 0.02
    for pattern in _MARKS_BESIDE_LETTERS:
        counts = [count_gaps(lines, pattern) for lines in sides]
        for one, other in ((0, 1), (1, 0)):
            for mark, spaced in counts[one].items():
                joined = counts[other][mark]
                common = (
                    min(spaced[True] / len(sides[one]), joined[False] / max(1, len(sides[other]))) >= share
                )
                if common and spaced[True] / spaced.total() - joined[True] / joined.total() > 0.5:
                    return [
                        f"{names[one]} is tokenised and {names[other]} is not: only the first has a space "
                        f"between words and {mark!r}. {_TOKENISE_ALIKE}"
                    ]
    return []


def _subword_marks(sides: Sequence[Sequence[str]], names: tuple[str, str]) -> list[str]:
    found = []
    for lines, name in zip(sides, names, strict=True):
        marked = _numbers_of(lines, lambda line: STARTS in line or _BPE_MARK.search(line))
        # With many merges few lines have a mark, but a real text may hold a stray one too.
        if marked and len(marked) >= 0.005 * len(lines):
            found.append(
                f"{name} has subword markers, @@ or {STARTS} (sentence {marked[0]}). "
                "Give --remove-bpe, with no value."
            )
    return found


def _differences(
    habits: Sequence[_Habit], sides: Sequence[Sequence[str]], names: tuple[str, str]
) -> list[str]:
    found = []
    for habit in habits:
        ways = [_way_of(habit, lines) for lines in sides]
        for one, other in ((0, 1), (1, 0)):
            if (ways[one][0], ways[other][0]) == ("habit", "opposite"):
                shown = f"{names[one]} (see sentence {ways[one][1]})"
                found.append(f"{habit.difference.format(one=shown, other=names[other])}. {habit.fix}")
    return found


def _way_of(habit: _Habit, lines: Sequence[str]) -> tuple[str | None, int]:
    """Whether the text plainly keeps to the "habit" or its "opposite", and the first line that shows it."""
    shown, opposed = _numbers_of(lines, habit.shows), _numbers_of(lines, habit.shows_opposite)
    written = sum(1 for line in lines if line)
    # In a long text one or two lines may be a slip.
    least = max(1, min(3, written / 100), habit.share * written)
    for way, numbers, others in (("habit", shown, opposed), ("opposite", opposed, shown)):
        if len(numbers) >= max(least, 9 * len(others)):
            return way, numbers[0]
    return None, 0


def _numbers_of(lines: Sequence[str], test: Callable[[str], object]) -> list[int]:
    return [number for number, line in enumerate(lines, 1) if test(line)]
