"""The shape of a set of vectors: principal directions, hubness and isotropy."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.embeddings.formats.base import Matrix
from mmt_plugin.embeddings.measures.neighbors import NeighborSearch, lengths, unit_rows
from mmt_plugin.progress import progress

CHUNK_ROWS = 4096  # at a time in float64


@dataclass(frozen=True)
class PrincipalAxes:
    """The mean (dim) of `count` vectors and their directions (dim x dim, rows), by falling variance."""

    count: int
    mean: NDArray[np.float64]
    directions: NDArray[np.float64]
    variances: NDArray[np.float64]


def principal_axes(blocks: Iterable[Matrix]) -> PrincipalAxes:
    """Principal component analysis in one pass over blocks of any number of rows x dim."""
    count, origin, total, products = 0, np.zeros(0), np.zeros(0), np.zeros(0)
    for block in blocks:
        for start in range(0, len(block), CHUNK_ROWS):
            chunk = block[start : start + CHUNK_ROWS].astype(np.float64)
            if not count:
                # Sums around a point near the mean lose no precision when that mean is large.
                origin = chunk.mean(axis=0)
                total, products = np.zeros_like(origin), np.zeros((len(origin), len(origin)))
            chunk -= origin
            count += len(chunk)
            total += chunk.sum(axis=0)
            products += chunk.T @ chunk
    offset = total / count
    variances, directions = np.linalg.eigh(products / count - np.outer(offset, offset))
    return PrincipalAxes(count, origin + offset, directions.T[::-1], variances[::-1].clip(min=0))


def reduce_dimensions(vectors: Matrix, fit_on: Matrix, dim: int) -> Matrix:
    """The coordinates along the top `dim` principal directions of `fit_on`: words x D -> words x dim.

    The mean is not subtracted, as that would debias vectors that are meant to stay as they are.
    """
    top = principal_axes([fit_on]).directions[:dim]
    # An eigenvector's sign is arbitrary, and would differ between machines.
    signs = np.sign(top[np.arange(dim), np.abs(top).argmax(axis=1)])
    top = top * signs[:, None]
    chunks = (vectors[start : start + CHUNK_ROWS] for start in range(0, len(vectors), CHUNK_ROWS))
    return np.concatenate([(chunk @ top.T).astype(np.float32) for chunk in chunks])


def mean_length(vectors: Matrix) -> float:
    """The mean Euclidean length of the rows."""
    return float(lengths(vectors).mean())


def neighbor_counts(vectors: Matrix, neighbors: int = 10) -> NDArray[np.int64]:
    """For each row, how many other rows have it among their nearest by cosine."""
    search = NeighborSearch(vectors, np.arange(len(vectors)), neighbors)
    with progress("Finding neighbours", len(vectors)) as advance:
        search.add(vectors, advance)
    return np.bincount(search.rows.ravel(), minlength=len(vectors))


def hubness(counts: NDArray[np.int64]) -> float:
    """The skewness of `neighbor_counts` (Radovanović et al. 2010): 0 without hubs, higher with them."""
    deviations = counts - counts.mean()
    return float((deviations**3).mean() / deviations.std() ** 3) if deviations.any() else 0.0


def mean_cosine(vectors: Matrix) -> float:
    """The mean cosine over all pairs of different rows."""
    units = unit_rows(vectors)
    total = units.sum(axis=0, dtype=np.float64)
    return float((total @ total - (lengths(units) ** 2).sum()) / (len(units) * (len(units) - 1)))


def isotropy(vectors: Matrix) -> float:
    """min Z / max Z, where Z(c) = sum_w exp(c . w) (Mu and Viswanath 2018): 1 if no direction is preferred.

    c runs over the eigenvectors of W^T W with both signs, as an eigenvector's sign is arbitrary. The vectors
    are first scaled to mean length 1; otherwise the figure would mostly measure their length.
    """
    scaled = vectors.astype(np.float64) / mean_length(vectors)
    projections = scaled @ np.linalg.eigh(scaled.T @ scaled)[1]
    log_sums = np.concatenate([np.logaddexp.reduce(projections), np.logaddexp.reduce(-projections)])
    return float(np.exp(log_sums.min() - log_sums.max()))
