"""A model's first embeddings, from the file in --encoder-embed-path or --decoder-embed-path."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from mmt_plugin.embeddings.formats.base import Matrix
from mmt_plugin.embeddings.measures.geometry import mean_length
from mmt_plugin.embeddings.prepare import PrepareSettings, scale_vectors
from mmt_plugin.embeddings.reading import Block, open_vectors
from mmt_plugin.embeddings.vocabulary.coverage import MIN_COVERAGE, check_coverage
from mmt_plugin.embeddings.vocabulary.dictionary import UNKNOWN, Dictionary
from mmt_plugin.embeddings.vocabulary.lookup import Lookup
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike

logger = logging.getLogger(__name__)

# Mean lengths. Long vectors saturate the tied softmax, and the first updates wipe out very short ones.
SOUND_LENGTHS = (0.1, 4.0)

_DICTIONARY = "the model's dictionary"


def initial_vectors(path: PathLike, words: Sequence[str], counts: Sequence[int], dim: int) -> Matrix:
    """Vectors for `<unk>` (row 0) and a dictionary's words: (1 + words) x dim. Fillers get row 0 too.

    words: a fairseq dictionary without its four special symbols; counts: how often each word occurs.
    A prepared file, which is known by its first word `<unk>`, is taken as it is. Any other table gives
    what `mmt embeddings prepare --debias none` would.
    """
    dictionary = Dictionary.of(zip(words, map(int, counts), strict=True))
    with open_vectors(path) as table:
        if table.dim != dim:
            fix = (
                f"Reduce them with `mmt embeddings prepare --dim {dim}`" if table.dim > dim else "Use others"
            )
            raise InputError(
                f"{table.name} holds vectors of {table.dim} dimensions, but the model's embeddings have "
                f"{dim}. {fix}, or set --encoder-embed-dim or --decoder-embed-dim to {table.dim}."
            )
        blocks = table.blocks()
        first = next(blocks)
        if first.words[0] == UNKNOWN:
            vectors = _prepared_vectors(chain([first], blocks), dictionary, dim, table.name)
        else:
            vectors = _published_vectors(chain([first], blocks), dictionary, table.name)
    rows = {word: row for row, word in enumerate(dictionary.words, 1)}
    return vectors[[0, *(rows.get(word, 0) for word in words)]]


def _published_vectors(blocks: Iterable[Block], dictionary: Dictionary, name: str) -> Matrix:
    lookup = Lookup.of(dictionary, blocks)
    if reason := lookup.settle_case(dictionary):
        logger.info(f"{name}: {reason}")
    found = lookup.found
    coverage = check_coverage(dictionary, found, name, _DICTIONARY, MIN_COVERAGE)
    distinct = np.concatenate([lookup.vectors[found], lookup.mean_of_rest()[None]])
    length = mean_length(distinct[:-1])
    scale_vectors(distinct, coverage.words_found, PrepareSettings.norm, name)
    logger.info(f"{name} covers {coverage}; its vectors are scaled from a mean length of {length:.3g} to 1")
    return distinct[[-1, *np.where(found, found.cumsum() - 1, -1)]]


def _prepared_vectors(blocks: Iterable[Block], dictionary: Dictionary, dim: int, name: str) -> Matrix:
    rows = {word: row for row, word in enumerate([UNKNOWN, *dictionary.words])}
    vectors = np.empty((len(rows), dim), np.float32)
    for block in blocks:
        for word, vector in zip(block.words, block.vectors, strict=True):
            if word not in rows:
                raise _for_other_words(name, f"it has {word[:40]!r}, which {_DICTIONARY} lacks")
            vectors[rows.pop(word)] = vector
    if rows:
        raise _for_other_words(name, f"it lacks {next(iter(rows))[:40]!r}, a word of {_DICTIONARY}")
    own = (vectors[1:] != vectors[0]).any(axis=1)  # words that its table lacked are copies of <unk>
    found = own if own.any() else ~own
    coverage = check_coverage(dictionary, found, name, _DICTIONARY, minimum=0)
    length = mean_length(vectors[1:][found])
    logger.info(f"{name} covers {coverage}; the mean length of its vectors is {length:.3g}")
    if not SOUND_LENGTHS[0] <= length <= SOUND_LENGTHS[1]:
        logger.warning(
            f"{name}: the vectors' mean length is {length:.3g}, a scale likely to spoil training. "
            "Run `mmt embeddings prepare` without --norm, which scales them to length 1."
        )
    return vectors


def _for_other_words(name: str, difference: str) -> InputError:
    return InputError(
        f"{name} starts with {UNKNOWN} as a prepared file does, but is for another dictionary: {difference}. "
        "Check that --encoder-embed-path and --decoder-embed-path are not swapped, or run "
        "`mmt embeddings prepare` on the original table with this data's dict.LANG.txt."
    )
