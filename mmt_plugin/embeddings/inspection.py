"""What a table of vectors is like: its hubs, its isotropy, some words' neighbours, its similarity score."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mmt_plugin.embeddings.formats.base import Matrix
from mmt_plugin.embeddings.measures import geometry
from mmt_plugin.embeddings.measures.neighbors import NeighborSearch
from mmt_plugin.embeddings.measures.similarity import Similarity, correlate, read_pairs
from mmt_plugin.embeddings.reading import Block, open_vectors
from mmt_plugin.embeddings.vocabulary.dictionary import UNKNOWN, read_dictionary
from mmt_plugin.embeddings.vocabulary.lookup import Lookup
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike
from mmt_plugin.overwriting import guard_inputs, protected_files

logger = logging.getLogger(__name__)

DEFAULT_LIMIT = 10_000
MAX_NEIGHBORS = 1000
LISTED_HUBS = 10
LISTED_COMPONENTS = 10


@dataclass(frozen=True)
class Hub:
    word: str
    count: int  # of the words that have it among their nearest


@dataclass(frozen=True)
class Neighbor:
    word: str
    cosine: float


@dataclass(frozen=True)
class Inspection:
    """Figures for `words` of a file's `table_words`. `left_out` more had no vector of their own."""

    file: str
    dim: int
    table_words: int
    words: int
    left_out: int
    neighbors: int
    mean_length: float
    hubness: float
    hubs: list[Hub]
    mean_cosine: float
    isotropy: float
    explained_variance: list[float]  # the share of each of the top components
    neighbors_of: dict[str, list[Neighbor] | None]  # None for a word that the file lacks
    similarity: Similarity | None
    neighbor_counts: np.ndarray  # words
    projection: np.ndarray  # words x 2: the vectors at mean length 1, on the top two components
    inputs: tuple[str, ...]  # the files that were read, which the plot must not replace

    def as_json(self) -> dict[str, Any]:
        """Plain data, without what serves the plot."""
        for_plot = ("neighbor_counts", "projection", "inputs")
        return {name: value for name, value in asdict(self).items() if name not in for_plot}


@guard_inputs()
def inspect_vectors(
    path: PathLike,
    *,
    dictionary: PathLike | None = None,
    limit: int = DEFAULT_LIMIT,
    neighbors: int = 10,
    neighbors_of: Sequence[str] = (),
    similarity: PathLike | None = None,
    format: str = "auto",
    member: str | None = None,
) -> Inspection:
    """Measure the first `limit` words of the file, or of `dictionary`.

    The words of `neighbors_of` and of the `similarity` set are sought in the whole file.
    """
    if not 1 <= neighbors <= MAX_NEIGHBORS or limit < 2:
        raise InputError(f"--neighbors must be from 1 to {MAX_NEIGHBORS:,}, and --limit 2 or more.")
    pairs = [] if similarity is None else read_pairs(similarity)
    wanted = [] if dictionary is None else read_dictionary(dictionary).words[:limit]
    with open_vectors(path, format, member) as table:
        chosen = Lookup(wanted, table.dim)
        asked = Lookup([*neighbors_of, *(word for pair in pairs for word in pair[:2])], table.dim)
        first: list[Block] = []
        for block in table.blocks():
            if (room := limit - asked.table_words) > 0:
                first.append(Block(block.words[:room], block.vectors[:room]))
            asked.add(block)
            if wanted:
                chosen.add(block)
    if wanted:
        words, vectors = (
            [wanted[index] for index in np.flatnonzero(chosen.found)],
            chosen.vectors[chosen.found],
        )
    else:
        words, vectors = [word for b in first for word in b.words], np.concatenate([b.vectors for b in first])
    own = _first_of_equal_rows(vectors)
    if first[0].words[0] == UNKNOWN:  # a prepared file, whose copies of <unk> stand for missing words
        own = own[(vectors[own] != first[0].vectors[0]).any(axis=1)]
        asked.rows[(asked.vectors == first[0].vectors[0]).all(axis=1)] = -1
    left_out, words, vectors = len(words) - len(own), [words[index] for index in own], vectors[own]
    if len(words) < 2:
        raise InputError(
            f"{table.name}: only {len(words)} of the words chosen have vectors of their own, too few to "
            "measure. Check the file, --dict and --limit."
        )
    if neighbors >= len(words):
        neighbors = len(words) - 1
        logger.warning(f"{table.name}: with {len(words)} words, each has only {neighbors} neighbours.")
    counts, axes = geometry.neighbor_counts(vectors, neighbors), geometry.principal_axes([vectors])
    length = geometry.mean_length(vectors)
    projection = vectors @ axes.directions[:2].T / length
    return Inspection(
        file=table.name,
        dim=table.dim,
        table_words=asked.table_words,
        words=len(words),
        left_out=left_out,
        neighbors=neighbors,
        mean_length=length,
        hubness=geometry.hubness(counts),
        hubs=[Hub(words[row], int(counts[row])) for row in np.argsort(-counts, kind="stable")[:LISTED_HUBS]],
        mean_cosine=geometry.mean_cosine(vectors),
        isotropy=geometry.isotropy(vectors),
        explained_variance=(axes.variances[:LISTED_COMPONENTS] / axes.variances.sum()).tolist(),
        neighbors_of={
            word: _nearest(asked.vectors[index], words, vectors, neighbors) if asked.found[index] else None
            for index, word in enumerate(neighbors_of)
        },
        similarity=correlate(pairs, asked) if pairs else None,
        neighbor_counts=counts,
        projection=np.pad(projection, ((0, 0), (0, 2 - projection.shape[1]))),
        inputs=protected_files(),
    )


def _first_of_equal_rows(vectors: Matrix) -> np.ndarray:
    """The rows that are neither zero nor copies of earlier ones: copies would make hubs out of ties."""
    firsts: dict[bytes, int] = {}
    for row in np.flatnonzero(vectors.any(axis=1)).tolist():
        firsts.setdefault(vectors[row].tobytes(), row)
    return np.fromiter(firsts.values(), int)


def _nearest(vector: Matrix, words: list[str], vectors: Matrix, count: int) -> list[Neighbor]:
    same = (vectors == vector).all(axis=1)
    search = NeighborSearch(vector[None], np.array([same.argmax() if same.any() else -1]), count)
    search.add(vectors)
    return [
        Neighbor(words[row], float(cosine))
        for row, cosine in zip(search.rows[0], search.cosines[0], strict=True)
    ]
