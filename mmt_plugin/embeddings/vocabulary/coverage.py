"""How much of a dictionary a table covers."""

import logging
from dataclasses import dataclass

import numpy as np

from mmt_plugin.embeddings.settings import PrepareSettings
from mmt_plugin.embeddings.vocabulary.dictionary import Dictionary, subword_pieces
from mmt_plugin.errors import InputError

logger = logging.getLogger(__name__)

# On Multi30k, tables of the right language cover 99% of the tokens, and those of another 18% to 66%.
MIN_COVERAGE = PrepareSettings.min_coverage
LISTED_MISSES = 20

_USUAL_CAUSES = "The languages may be swapped, or the text tokenised in another way"


@dataclass(frozen=True)
class Miss:
    word: str
    count: int | None


@dataclass(frozen=True)
class Coverage:
    """Shares are from 0 to 1. The figures for tokens are None for a word list without counts."""

    words: int
    words_found: int
    word_coverage: float
    tokens: int | None
    tokens_found: int | None
    token_coverage: float | None
    most_frequent_misses: list[Miss]

    def __str__(self) -> str:
        text = f"{self.words_found:,} of {self.words:,} words ({self.word_coverage:.1%})"
        if self.token_coverage is not None:
            text += f", {self.tokens_found:,} of {self.tokens:,} tokens ({self.token_coverage:.1%})"
        return text


def check_coverage(
    dictionary: Dictionary, found: np.ndarray, table_name: str, dictionary_name: str, minimum: float
) -> Coverage:
    """Measure the coverage, and refuse a table with none of the words or under `minimum` of the tokens.

    found: one truth value for each of the dictionary's words.
    """
    words, counts = dictionary.words, dictionary.counts
    missing = np.flatnonzero(~found).tolist()
    if len(missing) == len(words):
        raise InputError(
            f"{table_name} has none of the {len(words):,} words of {dictionary_name} (such as "
            f"{', '.join(repr(word[:40]) for word in words[:3])}). Give vectors of the same language."
        )
    tokens = tokens_found = token_coverage = None
    if counts and sum(counts):
        missing.sort(key=lambda index: -counts[index])
        tokens = sum(counts)
        tokens_found = tokens - sum(counts[index] for index in missing)
        token_coverage = tokens_found / tokens
    misses = [Miss(words[index], counts[index] if counts else None) for index in missing[:LISTED_MISSES]]
    words_found = len(words) - len(missing)
    coverage = Coverage(
        len(words), words_found, words_found / len(words), tokens, tokens_found, token_coverage, misses
    )
    pieces = set(subword_pieces(words))
    missed = [words[index] for index in missing if words[index] in pieces]
    if token_coverage is not None and token_coverage < minimum:
        cause = "The dictionary holds subwords, which a table of words lacks" if missed else _USUAL_CAUSES
        raise InputError(
            f"{table_name} covers only {token_coverage:.1%} of the tokens of {dictionary_name}, and misses "
            f"{misses[0].word[:40]!r}, for example. {cause}. Give other vectors or, if these are meant, "
            "run `mmt embeddings prepare` with --min-coverage 0."
        )
    if missed:
        logger.warning(
            f"{dictionary_name} holds subword (BPE) pieces, and {table_name} misses {len(missed):,} of those "
            f"{len(pieces):,}, such as {missed[0]!r}. They get no vector of their own, and a piece without a "
            "mark gets that of a whole word spelt like it. Pretrain on text cut into the same pieces "
            "(mmt embeddings train), or use a dictionary of words."
        )
    elif token_coverage is not None and token_coverage < MIN_COVERAGE:
        logger.warning(f"{table_name} covers only {token_coverage:.1%} of the tokens of {dictionary_name}.")
    return coverage
