"""How much of a dictionary a table covers."""

import logging
from dataclasses import dataclass

import numpy as np

from mmt_plugin.embeddings.settings import PrepareSettings
from mmt_plugin.embeddings.vocabulary.dictionary import Dictionary
from mmt_plugin.embeddings.vocabulary.pieces import whole_words
from mmt_plugin.errors import InputError

logger = logging.getLogger(__name__)

# On Multi30k, tables of the right language cover 99% of the tokens, and those of another 18% to 66%.
MIN_COVERAGE = PrepareSettings.min_coverage
LISTED_MISSES = 20


@dataclass(frozen=True)
class Miss:
    word: str
    count: int | None


@dataclass(frozen=True)
class Coverage:
    """Shares are from 0 to 1. The figures for tokens are None for a word list without counts.

    `whole_word_coverage` is `token_coverage` without the missed pieces that are only parts of words.
    """

    words: int
    words_found: int
    word_coverage: float
    tokens: int | None
    tokens_found: int | None
    token_coverage: float | None
    whole_word_coverage: float | None
    most_frequent_misses: list[Miss]

    def __str__(self) -> str:
        text = f"{self.words_found:,} of {self.words:,} words ({self.word_coverage:.1%})"
        if self.token_coverage is not None:
            text += f", {self.tokens_found:,} of {self.tokens:,} tokens ({self.token_coverage:.1%})"
        if self.whole_word_coverage != self.token_coverage:
            text += f"; {self.whole_word_coverage:.1%} of the tokens without the parts of words"
        return text


def check_any_found(dictionary: Dictionary, found: np.ndarray, table_name: str, dictionary_name: str) -> None:
    """Refuse a table with none of the words. found: one truth value for each of the dictionary's words."""
    if not found.any():
        raise InputError(
            f"{table_name} has none of the {len(found):,} words of {dictionary_name} (such as "
            f"{', '.join(repr(word[:40]) for word in dictionary.words[:3])}). "
            "Give vectors of the same language."
        )


def check_coverage(
    dictionary: Dictionary, found: np.ndarray, table_name: str, dictionary_name: str, minimum: float
) -> Coverage:
    """Measure the coverage, and refuse a table with none of the words or under `minimum` of the tokens.

    Parts of words, which no table of words has, do not count against it.
    """
    check_any_found(dictionary, found, table_name, dictionary_name)
    words, counts = dictionary.words, dictionary.counts
    missing = np.flatnonzero(~found).tolist()
    tokens = tokens_found = token_coverage = whole_word_coverage = None
    if counts and sum(counts):
        missing.sort(key=lambda index: -counts[index])
        tokens = sum(counts)
        tokens_found = tokens - sum(counts[index] for index in missing)
        token_coverage = tokens_found / tokens
        whole = whole_words(words)
        missed = [index for index in missing if whole[index]]
        whole_word_coverage = tokens_found / max(1, tokens_found + sum(counts[index] for index in missed))
        shortfall = f"{table_name} covers only {whole_word_coverage:.1%} of the tokens of {dictionary_name}"
        shortfall += " (parts of words aside)" * (len(missed) < len(missing))
        if whole_word_coverage < minimum:
            raise InputError(
                f"{shortfall}, and misses {words[(missed or missing)[0]][:40]!r}, for example. The languages "
                "may be swapped, or the text tokenised in another way. Give other vectors or, if these are "
                "meant, run `mmt embeddings prepare` with --min-coverage 0. For a joined dictionary, give "
                "it --vectors once for each language."
            )
        if whole_word_coverage < MIN_COVERAGE:
            logger.warning(f"{shortfall}.")
    words_found = len(words) - len(missing)
    return Coverage(
        words=len(words),
        words_found=words_found,
        word_coverage=words_found / len(words),
        tokens=tokens,
        tokens_found=tokens_found,
        token_coverage=token_coverage,
        whole_word_coverage=whole_word_coverage,
        most_frequent_misses=[
            Miss(words[index], counts[index] if counts else None) for index in missing[:LISTED_MISSES]
        ],
    )
