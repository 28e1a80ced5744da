"""Arrays on disk whose rows are read a few at a time."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mmt_plugin.errors import InputError, as_damage, damaged
from mmt_plugin.features.store import times

NPY_MAGIC = b"\x93NUMPY"
MAX_UNSTREAMED_BYTES = 1 << 30


@dataclass(frozen=True)
class Array:
    """An array in someone's file. `label` is how messages name it."""

    label: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], NDArray[Any]]  # the rows from start to stop; fastest in rising order
    chunk_rows: int = 1  # how many rows are compressed together
    names: list[str] | None = None  # each row's picture, if each comes from a file of its own
    turned: "Array | None" = None  # the same with its last axis first, if the pictures may lie along that


def npy_array(stream: IO[bytes], label: str, size: int | None = None) -> Array:
    """The array in a `.npy` stream, which must stay open. size: its bytes, if it is a plain file."""
    with as_damage(label, Exception):  # The header is Python syntax, which fails in many ways.
        version = npy.read_magic(stream)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, by_columns, dtype = read_header(stream)
    offset, row_bytes = stream.tell(), math.prod(shape[1:]) * dtype.itemsize
    total_bytes = math.prod(shape) * dtype.itemsize
    cut_short = damaged(label, f"it should be {times(shape)}")
    if size is not None and not dtype.hasobject and size < offset + total_bytes:
        raise cut_short

    def values(start: int, count: int) -> NDArray[Any]:
        stream.seek(offset + start)
        data = stream.read(count)
        if len(data) < count:
            raise cut_short
        return np.frombuffer(data, dtype)

    def read_by_rows(start: int, stop: int) -> NDArray[Any]:
        return values(start * row_bytes, (stop - start) * row_bytes).reshape(stop - start, *shape[1:])

    def read_by_columns(start: int, stop: int) -> NDArray[Any]:
        if size is not None:
            return np.array(np.memmap(stream, dtype, "r", offset, shape, order="F")[start:stop])
        if total_bytes > MAX_UNSTREAMED_BYTES:
            raise InputError(f"{label} is in Fortran order and over 1 GB. Unpack it to a plain .npy file.")
        return values(0, total_bytes).reshape(shape, order="F")[start:stop]

    if by_columns and len(shape) > 1:
        return Array(label, shape, dtype, read_by_columns, chunk_rows=shape[0])
    return Array(label, shape, dtype, read_by_rows)


def tensor_array(tensor: Any, label: str) -> Array:
    """A torch tensor or a numpy array."""
    if isinstance(tensor, np.ndarray):
        return Array(label, tensor.shape, tensor.dtype, lambda start, stop: tensor[start:stop])

    def convert(part: Any) -> NDArray[Any]:
        part = part.detach().to_dense()
        # numpy lacks bfloat16 and the 8-bit types.
        return (part.float() if part.is_floating_point() and part.element_size() < 4 else part).numpy()

    dtype = convert(tensor.new_zeros(1)).dtype
    return Array(label, tuple(tensor.shape), dtype, lambda start, stop: convert(tensor[start:stop]))


def stacked(
    first: Array, count: int, open_part: Callable[[int], AbstractContextManager[Array]], label: str
) -> Array:
    """One array whose rows are `count` parts like the first, each a picture's, and opened only to be read.

    A leading batch axis of 1 is dropped.
    """
    shape = first.shape[1:] if len(first.shape) > 1 and first.shape[0] == 1 else first.shape

    def read_part(index: int) -> NDArray[Any]:
        with open_part(index) as part:
            if part.shape != first.shape:
                raise InputError(
                    f"{part.label} is {times(part.shape)}, but {first.label} is {times(first.shape)}. "
                    "All pictures need the same shape: pad or cut their regions to one number."
                )
            return part.read(0, part.shape[0]).reshape(shape)

    return Array(label, (count, *shape), first.dtype, lambda *rows: np.stack([*map(read_part, range(*rows))]))


def stacked_arrays(parts: Sequence[Array], label: str) -> Array:
    """`stacked` for parts that are all open."""
    return stacked(parts[0], len(parts), lambda index: nullcontext(parts[index]), label)
