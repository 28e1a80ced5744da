"""Writing word2vec text, which fairseq, gensim and this package all read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import orjson
from numpy.typing import ArrayLike
from xopen import xopen

from mmt_plugin.files import PathLike, atomic_path


def write_vectors(path: PathLike, words: Sequence[str], matrix: ArrayLike) -> None:
    """Write a `count dim` line and a line for each word, whole or not at all. matrix: words x dim."""
    with vector_output(path) as stream:
        dump_vectors(stream, words, matrix)


@contextmanager
def vector_output(path: PathLike) -> Iterator[BinaryIO]:
    """A stream that becomes `path` if the block succeeds. A name in .gz, .bz2, .xz or .zst compresses it."""
    # Without threads, gzip's header holds no name or time, so runs give equal bytes.
    with atomic_path(path) as temporary, xopen(temporary, "wb", compresslevel=3, threads=0) as stream:
        yield stream


def dump_vectors(stream: BinaryIO, words: Sequence[str], matrix: ArrayLike) -> None:
    """Write word2vec text to a stream, each number in the fewest digits that give back the same float32."""
    matrix = np.asarray(matrix)
    if matrix.ndim != 2 or len(matrix) != len(words):
        raise ValueError(f"{len(words)} words need a matrix with as many rows, not one of {matrix.shape}")
    stream.write(b"%d %d\n" % matrix.shape)
    for word, row in zip(words, matrix, strict=True):
        # Python's own formatting is slower, and has no shortest form for a float32.
        numbers = orjson.dumps(np.ascontiguousarray(row, np.float32), option=orjson.OPT_SERIALIZE_NUMPY)
        if b"n" in numbers:  # JSON's null
            raise ValueError(f"the vector of {word!r} holds NaN or infinity")
        if "\n" in word:
            raise ValueError(f"the word {word!r} holds a line feed")
        fields = (numbers[1:-1] + b",").replace(b".0,", b",").replace(b",", b" ")
        stream.write(b"%s %s\n" % (word.encode("utf-8"), fields[:-1]))
