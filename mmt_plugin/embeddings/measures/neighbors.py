"""Exact nearest neighbours by cosine, in tiles, so that memory grows with the words and not their square."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.embeddings.formats.base import Matrix

Indices = NDArray[np.int64]

QUERY_TILE = 1024
CANDIDATE_TILE = 4096


def lengths(vectors: Matrix) -> NDArray[np.float64]:
    """The length of each row, summed in float64 so that no square overflows."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


def unit_rows(vectors: Matrix) -> Matrix:
    """Each row at length 1; rows of zeros stay so."""
    divisors = lengths(vectors)
    divisors[divisors == 0] = 1
    return np.divide(vectors, divisors[:, None], out=np.empty(vectors.shape, np.float32), casting="same_kind")


class NeighborSearch:
    """Each query's `count` nearest among the candidates so far, nearest first; of equals, the earliest.

    queries: queries x dim. own_rows: each query's own number among the candidates, which is left out;
    -1 for none. `rows` and `cosines` are queries x count.
    """

    def __init__(self, queries: Matrix, own_rows: Indices, count: int) -> None:
        self.rows = np.full((len(queries), count), -1)
        self.cosines = np.full((len(queries), count), -np.inf, np.float32)
        self.candidates = 0
        self._queries, self._own_rows = unit_rows(queries), own_rows

    def add(self, candidates: Matrix, advance: Callable[[float], None] = lambda _: None) -> None:
        """Compare all queries with the next candidates (any number x dim), reporting how many are done."""
        for start in range(0, len(candidates), CANDIDATE_TILE):
            tile = unit_rows(candidates[start : start + CANDIDATE_TILE])
            for first in range(0, len(self._queries), QUERY_TILE):
                self._compare(slice(first, first + QUERY_TILE), tile)
            self.candidates += len(tile)
            advance(len(tile))

    def _compare(self, queries: slice, tile: Matrix) -> None:
        cosines = self._queries[queries] @ tile.T
        own = self._own_rows[queries] - self.candidates
        inside = (own >= 0) & (own < len(tile))
        cosines[inside, own[inside]] = -np.inf
        # Few candidates beat a query's worst neighbour so far, and picking them out is cheaper than sorting.
        count, bar = self.rows.shape[1], self.cosines[queries, -1:]
        if np.isinf(bar).any() and len(tile) > count:
            bar = np.nextafter(np.partition(cosines, -count)[:, -count, None], np.float32(-np.inf))
        query, candidate = np.divmod(np.flatnonzero(cosines > bar), len(tile))
        owners = np.concatenate([np.arange(len(cosines)).repeat(count), query])
        all_cosines = np.concatenate([self.cosines[queries].ravel(), cosines[query, candidate]])
        all_rows = np.concatenate([self.rows[queries].ravel(), candidate + self.candidates])
        order = np.lexsort((-all_cosines, owners))
        best = order[owners[order].searchsorted(np.arange(len(cosines)))[:, None] + np.arange(count)]
        self.cosines[queries], self.rows[queries] = all_cosines[best], all_rows[best]
