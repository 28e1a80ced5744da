"""The two debiasing methods. Each is fitted on one matrix, or on blocks of rows read one after another."""

from collections.abc import Iterable

import numpy as np

from mmt_plugin.embeddings.formats.base import Matrix
from mmt_plugin.embeddings.measures.geometry import CHUNK_ROWS, principal_axes
from mmt_plugin.embeddings.measures.neighbors import Indices, NeighborSearch
from mmt_plugin.errors import InputError
from mmt_plugin.progress import progress

PRUNE_EVERY_ROWS = 32_768


def all_but_the_top(vectors: Matrix, fit_on: Matrix | Iterable[Matrix], components: int = 3) -> Matrix:
    """Remove the mean and the strongest directions of `fit_on` (Mu and Viswanath 2018).

    vectors: words x dim; fit_on: any number of words x dim. Returns words x dim.
    """
    axes = principal_axes([fit_on] if isinstance(fit_on, np.ndarray) else fit_on)
    # Directions with less variance than this hold only float32's rounding errors.
    spanned = int((axes.variances > 1e-12 * (axes.variances[0] + axes.mean @ axes.mean)).sum())
    if components >= spanned:
        fix = f"Give --components {spanned - 1} or less" if spanned else "Give more words"
        raise InputError(
            f"--components {components} would leave nothing: the {axes.count:,} vectors to fit on span only "
            f"{spanned} dimensions. {fix}, or --debias none."
        )
    top = axes.directions[:components]
    result = np.empty(vectors.shape, np.float32)
    for start in range(0, len(vectors), CHUNK_ROWS):
        centred = vectors[start : start + CHUNK_ROWS] - axes.mean
        result[start : start + CHUNK_ROWS] = centred - centred @ top.T @ top
    return result


def localized_centering(
    vectors: Matrix, fit_on: Matrix | Iterable[Matrix], own_rows: Indices, neighbors: int = 10
) -> Matrix:
    """Subtract from each vector the mean of its nearest rows of `fit_on`, by cosine (Hara et al. 2015).

    vectors: words x dim; fit_on: any number of words x dim; own_rows: each word's row in `fit_on`, which is
    not its own neighbour, or -1 for a word that is not there. Returns words x dim.
    """
    search = NeighborSearch(vectors, own_rows, neighbors)
    if isinstance(fit_on, np.ndarray):
        with progress("Finding neighbours", len(fit_on)) as advance:
            search.add(fit_on, advance)
        kept = [(np.arange(len(fit_on)), fit_on)]
    else:
        kept = _search_blocks(search, fit_on)
    if neighbors >= search.candidates:
        raise InputError(
            f"--neighbors {neighbors} needs {neighbors + 1} words to fit on, but there are "
            f"{search.candidates}. Give fewer --neighbors, or --debias none."
        )
    result = vectors.copy()
    for rows, candidates in kept:
        for column in search.rows.T:
            words = np.flatnonzero((column >= rows[0]) & (column <= rows[-1]))
            result[words] -= candidates[rows.searchsorted(column[words])] / neighbors
    return result


def _search_blocks(search: NeighborSearch, blocks: Iterable[Matrix]) -> list[tuple[Indices, Matrix]]:
    """Run the search, keeping the numbers and vectors of only those rows that are some word's neighbours."""
    kept: list[tuple[Indices, Matrix]] = []
    unpruned = 0
    for block in blocks:
        kept.append((search.candidates + np.arange(len(block)), block))
        search.add(block)
        unpruned += len(block)
        if unpruned >= PRUNE_EVERY_ROWS:
            needed = np.zeros(search.candidates, bool)
            needed[search.rows[search.rows >= 0]] = True
            for index, (rows, candidates) in enumerate(kept):
                kept[index] = rows[needed[rows]], candidates[needed[rows]]
            kept, unpruned = [pair for pair in kept if len(pair[0])], 0
    return kept
