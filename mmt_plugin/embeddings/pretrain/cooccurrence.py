"""GloVe's counts: two words that stand d apart, within a window on one line, add 1/d to their pair."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.compiling import compiled
from mmt_plugin.embeddings.pretrain.corpus import Corpus
from mmt_plugin.embeddings.pretrain.pair_sums import ENTRY, Entries, PairSums
from mmt_plugin.progress import progress

logger = logging.getLogger(__name__)

Pairs = NDArray[np.void]
# The counts are symmetric, so only first <= second is stored.
PAIR = np.dtype([("first", np.int32), ("second", np.int32), ("count", np.float32)])

# Counts are summed as whole numbers of 1/UNIT, so the order of adding can't change them.
# 1 to 16 divide it, and a count of 4e11 still fits.
UNIT = 720_720 * 32
LINE_END = -1
BLOCK_ENTRIES = 1 << 17


@dataclass(frozen=True)
class Cooccurrences:
    """A file of `PAIR` records in shuffled order."""

    path: Path
    pairs: int
    spills: int  # how often the counts outgrew their memory

    def blocks(self, size: int) -> Iterator[Pairs]:
        """All pairs, `size` at a time."""
        with open(self.path, "rb") as stream:
            while len(block := np.fromfile(stream, PAIR, size)):
                yield block


def count_cooccurrences(corpus: Corpus, window: int, memory: int, seed: int, folder: Path) -> Cooccurrences:
    """Count into a file in `folder`, within about `memory` bytes. The file is the same for any `memory`.

    Words are numbered as in `corpus.counts`. Rarer words are taken out before distances are measured.
    """
    sums = PairSums(folder / "spilled", memory, seed)
    with progress("Counting pairs of words", sum(corpus.counts.values())) as advance:
        for ids in _id_blocks(corpus, max(1, BLOCK_ENTRIES // window)):
            entries = np.empty(len(ids) * window, ENTRY)
            sums.add(entries[: _window_entries(ids, window, entries)])
            advance(int(np.count_nonzero(ids != LINE_END)))
    path, pairs, spills = folder / "pairs", 0, sums.spills
    if spills:
        logger.info(f"The counts outgrew --memory {spills:,} times, and went to disk.")
    with progress("Summing and shuffling pairs") as advance, open(path, "wb") as stream:
        for entries in sums.drain():
            for start in range(0, len(entries), BLOCK_ENTRIES):
                stream.write(_as_pairs(entries[start : start + BLOCK_ENTRIES]).data)
            pairs += len(entries)
            advance(len(entries))
    return Cooccurrences(path, pairs, spills)


def _id_blocks(corpus: Corpus, size: int) -> Iterator[NDArray[np.int32]]:
    """Whole lines as word numbers, each followed by LINE_END, in blocks of about `size`."""
    number_of = {word: number for number, word in enumerate(corpus.counts)}.get
    ids: list[int] = []
    for sentence in corpus.sentences():
        ids += [number for number in map(number_of, sentence) if number is not None]
        ids.append(LINE_END)
        if len(ids) >= size:
            yield np.array(ids, np.int32)
            ids = []
    yield np.array(ids, np.int32)


@compiled
def _window_entries(ids: NDArray[np.int32], window: int, entries: Entries) -> int:
    """Write an entry for each word and each word before it in its window. Returns their number."""
    used = line_start = 0
    for position in range(len(ids)):
        if ids[position] == LINE_END:
            line_start = position + 1
            continue
        for distance in range(1, min(window, position - line_start) + 1):
            word, other = np.int64(ids[position]), np.int64(ids[position - distance])
            weight = (UNIT + distance // 2) // distance
            entries[used]["key"] = (min(word, other) + 1) << 32 | max(word, other)
            # Each of the two is the other's context, and for equal words both counts fall in one cell.
            entries[used]["value"] = 2 * weight if word == other else weight
            used += 1
    return used


def _as_pairs(entries: Entries) -> Pairs:
    pairs = np.empty(len(entries), PAIR)
    pairs["first"] = (entries["key"] >> 32) - 1
    pairs["second"] = entries["key"] & 0xFFFFFFFF
    pairs["count"] = entries["value"] / UNIT
    return pairs
