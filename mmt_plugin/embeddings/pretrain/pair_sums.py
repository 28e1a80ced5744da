"""Sums by key in bounded memory, returned in a shuffled order that does not depend on that bound.

Sums build up in a hash table. When it may grow no further, its entries are dealt out to files by the leading
bits of each key's rank, and each file is later summed in the same way. So there is no merge sort, and no
separate shuffle: the ranks are pseudo-random.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.compiling import compiled

Entries = NDArray[np.void]
ENTRY = np.dtype([("key", np.uint64), ("value", np.int64)])  # the key 0 marks a free slot

BYTES_PER_SLOT = 40  # the slot itself, and its share of the copies made in growing and sorting
MIN_SLOTS = 1 << 10
MAX_LOAD = 0.6
BITS_PER_LEVEL = 6


@compiled
def _scrambled(key: Any) -> Any:
    """SplitMix64's finaliser: it maps 64-bit numbers one to one."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@compiled
def _ranks(entries: Entries, seed: np.uint64) -> NDArray[np.uint64]:
    salt = _scrambled(seed)
    ranks = np.empty(len(entries), np.uint64)
    for index in range(len(entries)):
        ranks[index] = _scrambled(entries[index]["key"] ^ salt)
    return ranks


@compiled
def _insert(table: Entries, room: int, entries: Entries) -> tuple[int, int]:
    """Add entries until `room` free slots are taken. Returns how many were added, and the room left."""
    for index in range(len(entries)):
        key = entries[index]["key"]
        slot = np.int64(_scrambled(key) % np.uint64(len(table)))
        while table[slot]["key"] != key and table[slot]["key"] != 0:
            slot = slot + 1 if slot + 1 < len(table) else np.int64(0)
        if table[slot]["key"] == 0:
            if room == 0:
                return index, 0
            room -= 1
            table[slot]["key"] = key
        table[slot]["value"] += entries[index]["value"]
    return len(entries), room


@compiled
def _compacted(table: Entries) -> Entries:
    """Move the entries to the table's start, and return that part."""
    used = 0
    for slot in range(len(table)):
        if table[slot]["key"] != 0:
            table[used] = table[slot]
            used += 1
    return table[:used]


class PairSums:
    """Adds up the values of equal keys within about `memory` bytes, spilling to files named after `stem`."""

    def __init__(self, stem: Path, memory: int, seed: int, level: int = 0) -> None:
        self._stem, self._memory, self._seed, self._level = stem, memory, seed, level
        self._max_slots = max(MIN_SLOTS, memory // BYTES_PER_SLOT)
        self._parts: set[int] = set()
        self._room = 0  # free slots that may still be taken
        self.spills = 0
        self._new_table(MIN_SLOTS)

    def add(self, entries: Entries) -> None:
        """Add each entry's value to its key's sum. No key may be 0."""
        while len(entries):
            added, self._room = _insert(self._table, self._room, entries)
            entries = entries[added:]
            if len(entries) and len(self._table) < self._max_slots:
                self._grow()
            elif len(entries):
                self._spill()
                self._new_table(self._max_slots)

    def drain(self) -> Iterator[Entries]:
        """All sums, each key once, in blocks. The order depends on the keys and the seed alone."""
        if not self.spills:
            yield self._take_in_order()
            return
        self._spill()
        for part in sorted(self._parts):
            path = self._path(part)
            sums = PairSums(path, self._memory, self._seed, self._level + 1)
            with open(path, "rb") as stream:
                while block := stream.read(min(1 << 16, self._max_slots // 8) * ENTRY.itemsize):
                    sums.add(np.frombuffer(block, ENTRY).copy())  # a read-only array would compile anew
            path.unlink()
            yield from sums.drain()

    def _new_table(self, slots: int) -> None:
        self._table, self._room = np.zeros(slots, ENTRY), int(slots * MAX_LOAD)

    def _grow(self) -> None:
        entries = _compacted(self._table)
        self._new_table(min(2 * len(self._table), self._max_slots))
        self.add(entries)

    def _take_in_order(self) -> Entries:
        entries = _compacted(self._table)
        del self._table
        return entries[np.argsort(_ranks(entries, np.uint64(self._seed)))]

    def _spill(self) -> None:
        entries = self._take_in_order()
        parts = _ranks(entries, np.uint64(self._seed))
        parts <<= np.uint64(BITS_PER_LEVEL * self._level)  # these bits are the same in all of this level
        parts >>= np.uint64(64 - BITS_PER_LEVEL)
        ends = np.searchsorted(parts, np.arange(1, 1 << BITS_PER_LEVEL, dtype=np.uint64))
        for part, block in enumerate(np.split(entries, ends)):
            if len(block):
                self._parts.add(part)
                with open(self._path(part), "ab") as stream:
                    stream.write(block.data)
        self.spills += 1

    def _path(self, part: int) -> Path:
        return self._stem.with_name(f"{self._stem.name}.{part}")
