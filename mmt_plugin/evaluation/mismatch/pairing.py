"""Noticing that translations are not on the lines of their references.

However bad a system is, it does not translate the neighbouring sentence better than its own, and it does not
write varied, natural text that has nothing to do with the source.
"""

import functools
import html
import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

import numpy as np
import regex

from mmt_plugin.evaluation.spacing import UNSPACED_LETTER
from mmt_plugin.text.subwords import CONTINUES

SPECIAL_TOKEN = regex.compile(r"<<?(?:unk|UNK|pad|/?s|mask)>>?|\[UNK\]|\bUNK\b|\bUNKNOWNTOKENIN(?:HYP|REF)\b")
_WORD = regex.compile(rf"{UNSPACED_LETTER}|(?:(?!{UNSPACED_LETTER})\w)+")
_SAMPLED_LINES = 2000
_SHIFTS = (1, -1, 2, -2, 3, -3)
_DRAWS = 8


def find_mispairing(
    hypotheses: Sequence[str],
    references: Sequence[str],
    names: tuple[str, str] = ("the translation", "the reference"),
) -> list[str]:
    """A message if the lines of two parallel texts are plainly shifted, reordered or of different sets."""
    count = len(references)
    places = range(0, count, max(1, math.ceil(count / _SAMPLED_LINES)))
    grams = functools.cache(_letter_trigrams)

    def similarity(lines: Sequence[str], partner: Callable[[int], int]) -> np.ndarray:
        return np.array([_dice(grams(lines[i]), grams(references[partner(i) % count])) for i in places])

    if count < 3:
        return []
    random = np.random.default_rng(0)

    def stranger(place: int) -> int:
        return place + int(random.integers(1, count))

    own = similarity(hypotheses, lambda place: place)
    noise = max(0.1, math.sqrt(2) * similarity(references, stranger).std())
    for shift in _SHIFTS:
        gains = (similarity(hypotheses, shift.__add__) - own) / noise
        # Page's CUSUM: the evidence grows only along a stretch of lines that fit better when shifted.
        evidence = list(accumulate(np.clip(gains, -3, 3) - 0.75, lambda a, b: max(0, a + b), initial=0))
        if max(evidence) > min(12, 1.4 * count):
            end = int(np.argmax(evidence))
            start = max(index for index in range(end) if not evidence[index])
            line = max(places[start], -shift) + 1
            return [
                f"From about sentence {line:,}, {names[0]} is out of step with {names[1]}: that sentence "
                f"belongs to line {line + shift:,}. Remove the title or extra line, or add the missing one."
            ]
    wins = np.mean([np.sign(own - similarity(hypotheses, stranger)) for _ in range(_DRAWS)])
    # Under chance, `wins` is 0 with a standard error of about 0.6 / sqrt(lines).
    if wins < min(0.4, 2 / math.sqrt(len(places))) and _read_alike(hypotheses, references, places):
        return [
            f"The sentences of {names[0]} fit their lines in {names[1]} no better than any others, so they "
            "are in another order or of another test set. fairseq-generate prints sentences out of order: "
            "give its output as it is, without grep, sort or cut. Check the split too."
        ]
    return []


def is_other_text(targets: Mapping[int, str], references: Sequence[str]) -> bool:
    """Whether a split's binarised targets, by line, are neither these references nor paraphrases of them."""
    own, chance = [], []
    for number, text in list(targets.items())[:_SAMPLED_LINES]:
        if grams := _letter_trigrams(text):
            other = references[(number + len(references) // 2) % len(references)]
            own.append(len(grams & _letter_trigrams(references[number])) / len(grams))
            chance.append(len(grams & _letter_trigrams(other)) / len(grams) if len(references) > 1 else 0)
    return bool(own) and bool(np.mean(own) < min(0.95, 0.25 + 0.75 * np.mean(chance)))


def find_other_text(targets: Sequence[str], references: Sequence[str], names: tuple[str, str]) -> list[str]:
    """A message if the references are plainly not those of the split with this target side, line by line."""
    if is_other_text(dict(enumerate(targets)), references):
        return [
            f"{names[1]} holds other sentences than {names[0]}. "
            "Check the split, the language and the order of the lines."
        ]
    return find_mispairing(targets, references, names)


def words_of(line: str) -> list[str]:
    """The words, or letters where there are no spaces, whatever the casing, tokenising and escapes."""
    text = html.unescape(SPECIAL_TOKEN.sub(" ", line).replace(f"{CONTINUES} ", ""))
    return _WORD.findall(unicodedata.normalize("NFC", text).lower())


def _letter_trigrams(line: str) -> frozenset[str]:
    parts = ["".join(words_of(part)) for part in SPECIAL_TOKEN.split(line)]
    return frozenset(part[start : start + 3] for part in parts for start in range(len(part) - 2))


def _read_alike(hypotheses: Sequence[str], references: Sequence[str], places: range) -> bool:
    """Whether the translations, in any order, are varied and share phrases with the references."""

    def phrases(lines: Sequence[str], chosen: range) -> frozenset[tuple[str, ...]]:
        sentences = (words_of(lines[place]) for place in chosen)
        return frozenset(
            phrase for words in sentences for phrase in zip(words, words[1:], words[2:], strict=False)
        )

    said, wanted = phrases(hypotheses, places), phrases(references, places)
    half, other_half = phrases(references, places[::2]), phrases(references, places[1::2])
    usual, shared = len(half & other_half) / max(1, len(half)), len(said & wanted)
    # On Multi30k another split shares over 0.7 times the usual, and words drawn at random under 0.1 times.
    variety = 1 / 3 if len(places) >= 100 else 0.7  # in few lines a weak system can look like chance
    return len(said) > min(500, variety * len(wanted)) and shared >= max(4, 0.25 * usual * len(said))


def _dice(first: frozenset, second: frozenset) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)
