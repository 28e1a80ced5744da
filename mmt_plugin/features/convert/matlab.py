"""MATLAB's files, with their axes in the order that MATLAB shows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import as_damage
from mmt_plugin.features.convert.arrays import Array, stacked_arrays, tensor_array
from mmt_plugin.files import PathLike


def is_old_matlab(path: PathLike, start: bytes) -> bool:
    """Whether a file has the header of versions 5 to 7, or can be of version 4, which has none."""
    return start[124:128] in (b"\0\1IM", b"\1\0MI") or (str(path).endswith(".mat") and b"\0" in start[:4])


def load_old_matlab(path: PathLike) -> dict[str, Any]:
    """The variables of a file from before version 7.3. Each has at most 2 GB, and is read whole."""
    from scipy.io import loadmat

    with as_damage(path, Exception):  # Damage shows as errors of many types.
        return loadmat(path, appendmat=False, simplify_cells=True)


def matlab_arrays(value: Any, path: PathLike, name: str = "") -> Iterator[tuple[str, Array]]:
    """The arrays of numbers or names in a variable, as scipy gives it or as it lies in a 7.3 file (HDF5)."""
    if isinstance(value, dict | h5py.Group):
        for key in value if name.count("/") < 8 else ():
            if not key.startswith(("#", "__")):
                yield from matlab_arrays(value[key], path, f"{name}/{key}" if name else key)
    elif (array := _array(value, f"{path} (`{name}`)")) is not None:
        yield name, array


def _array(value: Any, label: str) -> Array | None:
    if not isinstance(value, np.ndarray | h5py.Dataset) or value.size < 2 or value.dtype.kind in "cV":
        return None
    if value.dtype.hasobject:  # a cell array
        cells = [value.file[cell] if isinstance(value, h5py.Dataset) else cell for cell in value[()].flat]
        names = ["".join(_text(cell)) if _is_text(cell) else None for cell in cells]
        if None not in names:
            return tensor_array(np.array(names), label)
        parts = [part for n, cell in enumerate(cells, 1) if (part := _array(cell, f"cell {n} of {label}"))]
        return stacked_arrays(parts, label) if len(parts) == len(cells) else None
    if _is_text(value):
        return tensor_array(np.array(_text(value)), label)
    if value.size == max(value.shape):
        return tensor_array(np.ravel(value[()]), label)

    def read(part: Any) -> NDArray[Any]:
        with as_damage(label, OSError):
            return stored[part].T

    stored = value.T if isinstance(value, np.ndarray) else value  # HDF5 has MATLAB's axes in reverse
    shape, chunks = stored.shape[::-1], getattr(stored, "chunks", None) or (1, stored.shape[-1])
    by_first = Array(label, shape, stored.dtype, lambda *rows: read((..., slice(*rows))), chunks[-1])
    by_last = replace(
        by_first,
        shape=(shape[-1], *shape[:-1]),
        read=lambda *rows: np.moveaxis(read(slice(*rows)), -1, 0),
        chunk_rows=chunks[0],
    )
    return replace(by_first, turned=by_last)


def _is_text(value: Any) -> bool:
    if isinstance(value, h5py.HLObject):
        return value.attrs.get("MATLAB_class") in (b"char", "char")
    return np.asarray(value).dtype.kind == "U"


def _text(value: Any) -> list[str]:
    """The rows of a matrix of characters."""
    if not isinstance(value, h5py.Dataset):
        return np.ravel(value).tolist()
    if "MATLAB_empty" in value.attrs:
        return []
    return [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in value[()].T]
