"""Finding words' vectors in one pass over a table, in memory that follows the words and not the table."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from mmt_plugin.embeddings.formats.base import Matrix
from mmt_plugin.embeddings.reading import Block
from mmt_plugin.embeddings.vocabulary.dictionary import Dictionary
from mmt_plugin.embeddings.vocabulary.pieces import spellings
from mmt_plugin.text.escapes import unescape_moses

# How a word was found, from the best way to the worst.
EXACT, NORMALIZED, OTHER_CASE, MISSING = range(4)

CASE_FIRST_SHARE = 0.1  # of the tokens, which would otherwise get a later spelling than the table's first
STRAY_CAPITALS_SHARE = 0.01  # of the tokens; lower-cased text may hold placeholders such as URL


class _Match(NamedTuple):
    spelling: str
    way: int
    row: int
    vector: Matrix


def plain_spelling(word: str) -> str:
    """A word with Moses escapes undone and Unicode composed."""
    return unicodedata.normalize("NFC", unescape_moses(word))


def _caseless(word: str) -> str:
    # Not casefold(), which would merge "maße" and "masse".
    return unicodedata.normalize("NFC", word).lower()


class Lookup:
    """The best row so far for each of some words, as a table's blocks go by.

    A word is sought as it is, then in its plain spelling, then in any letter case, where the table's first
    match wins. `settle_case` can then let the first match win even over an exact one. "" is never found.
    """

    def __init__(self, words: Sequence[str], dim: int) -> None:
        self.words = words
        self.vectors = np.zeros((len(words), dim), np.float32)
        self.rows = np.full(len(words), -1)  # among the table's distinct words; -1 for none
        self.ways = np.full(len(words), MISSING)
        self.table_words = 0
        self._sum = np.zeros(dim)
        self._outdone: dict[int, _Match] = {}  # first matches that a better one has replaced
        self._spellings = [""] * len(words)
        self._plain = [plain_spelling(word) for word in words]
        self._seekers: dict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(words):
            for key in {_caseless(word), _caseless(self._plain[index])} - {""}:
                self._seekers[key].append(index)

    @classmethod
    def of(cls, dictionary: Dictionary, blocks: Iterable[Block]) -> "Lookup":
        """Look through a whole table for a dictionary's words or subword pieces."""
        blocks = iter(blocks)
        first = next(blocks)
        lookup = cls(spellings(dictionary.words, first.words), first.vectors.shape[1])
        for block in chain([first], blocks):
            lookup.add(block)
        return lookup

    @property
    def found(self) -> np.ndarray:
        """For each word, whether it has a row."""
        return self.rows >= 0

    def add(self, block: Block) -> None:
        """Look through the table's next block."""
        for offset, key in enumerate(map(_caseless, block.words)):
            if key in self._seekers:
                for index in self._seekers[key]:
                    self._offer(index, block, offset)
        self._sum += block.vectors.sum(axis=0, dtype=np.float64)
        self.table_words += len(block.words)

    def settle_case(self, dictionary: Dictionary, case: str = "auto", tables: int = 1) -> str | None:
        """Apply `--case` once the table is read. If `auto` takes the first spellings, return the reason.

        tables: how many there are for this dictionary, each for its own language's part of the tokens.
        """
        reason = self._reason_for_first(dictionary, CASE_FIRST_SHARE / tables) if case == "auto" else None
        if case == "first" or reason:
            for index, match in self._outdone.items():
                self._take(index, match)
        return reason

    def mean_of_rest(self) -> Matrix:
        """The mean of the table's words that no word took, or of all of them if none is left."""
        rows, takers = np.unique(self.rows, return_index=True)
        takers = takers[rows >= 0]
        if len(takers) == self.table_words:
            return (self._sum / self.table_words).astype(np.float32)
        rest = self._sum - self.vectors[takers].sum(axis=0, dtype=np.float64)
        return (rest / (self.table_words - len(takers))).astype(np.float32)

    def _reason_for_first(self, dictionary: Dictionary, least_share: float) -> str | None:
        """Lower-cased text should not take the rarer spellings of a cased table: `mann` is a typing error."""
        counts = np.array(dictionary.counts or [1] * len(self.words), float)
        shares = counts / counts.sum()
        rarer = [
            index
            for index, first in self._outdone.items()
            if first.way == OTHER_CASE and (first.vector != self.vectors[index]).any()
        ]
        capitals = shares[[word != word.lower() for word in self.words]].sum()
        if shares[rarer].sum() < least_share or capitals >= STRAY_CAPITALS_SHARE:
            return None
        example = max(rarer, key=lambda index: shares[index])
        return (
            f"The dictionary is lower-cased, and for {shares[rarer].sum():.0%} of its "
            f"{'tokens' if dictionary.counts else 'words'} the table has an earlier, and so probably "
            f"commoner, spelling ({self._outdone[example].spelling!r} before {self.words[example]!r}). "
            "Those are taken, as with --case first; `prepare --case exact` takes the exact ones."
        )

    def _offer(self, index: int, block: Block, offset: int) -> None:
        spelling = block.words[offset]
        if spelling == self.words[index]:
            way = EXACT
        elif unicodedata.normalize("NFC", spelling) == self._plain[index]:
            way = NORMALIZED
        else:
            way = OTHER_CASE
        if way >= self.ways[index]:
            return
        if self.ways[index] != MISSING and index not in self._outdone:
            self._outdone[index] = _Match(
                self._spellings[index], self.ways[index], self.rows[index], self.vectors[index].copy()
            )
        self._take(index, _Match(spelling, way, self.table_words + offset, block.vectors[offset]))

    def _take(self, index: int, match: _Match) -> None:
        self._spellings[index], self.ways[index], self.rows[index], self.vectors[index] = match
