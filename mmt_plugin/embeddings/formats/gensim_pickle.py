"""What gensim's `save` writes. Loading it runs code from the file, so it is never chosen by itself."""

import glob
import os
from collections.abc import Iterator, Sequence

import numpy as np

from mmt_plugin.embeddings.formats.base import BLOCK_BYTES, Matrix, RawBlock, Reader
from mmt_plugin.errors import InputError
from mmt_plugin.overwriting import protect


def read_gensim(path: str) -> Reader:
    """Open saved KeyedVectors, or those of a Word2Vec or FastText model, with the .npy files beside them."""
    from gensim.models import KeyedVectors

    protect(*glob.glob(f"{glob.escape(path)}.*.np[yz]"))
    try:
        # An absolute path, as gensim would take some relative ones for web addresses.
        saved = KeyedVectors.load(os.path.abspath(path))
        table = getattr(saved, "wv", saved)
        words, matrix = [str(key).encode("utf-8", "replace") for key in table.index_to_key], table.vectors
    except Exception as error:  # a pickle can raise anything
        raise InputError(
            f"{path}: gensim can't load word vectors from it ({type(error).__name__}: {error}). Keep its "
            "name and the .npy files beside it as gensim saved them; for other formats leave out --format."
        ) from None

    def subwords(unknown: Sequence[str]) -> Matrix:
        return np.array([table.get_vector(word) for word in unknown], np.float32).reshape(-1, matrix.shape[1])

    def blocks() -> Iterator[RawBlock]:
        step = BLOCK_BYTES // (4 * matrix.shape[1])
        for first in range(0, len(words), step):
            block = words[first : first + step]
            yield block, np.asarray(matrix[first : first + len(block)], np.float32)

    return Reader(matrix.shape[1], blocks(), subwords=subwords if getattr(table, "bucket", 0) else None)
