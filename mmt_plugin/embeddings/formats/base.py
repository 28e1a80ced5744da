"""What every format's reader gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
RawBlock = tuple[list[bytes], Matrix]  # undecoded words and their rows

BLOCK_BYTES = 4 << 20
HEAD_BYTES = 1 << 20  # what a reader may peek at


@dataclass(frozen=True)
class Reader:
    """An open table. Its rows are read only when `blocks` is iterated; `VectorTable` checks them."""

    dim: int
    blocks: Iterator[RawBlock]
    promised: int | None = None  # the number of rows in its header
    # Words to words x dim, from character n-grams; a word too short to have one gets zeros.
    subwords: Callable[[Sequence[str]], Matrix] | None = None


def decode_word(word: bytes) -> str:
    """A word as text. The word2vec program cuts long words, even in the middle of a character."""
    return word.decode("utf-8", "backslashreplace")


def quoted(word: bytes) -> str:
    """The start of a word, for a message."""
    return repr(decode_word(word[:40]))
