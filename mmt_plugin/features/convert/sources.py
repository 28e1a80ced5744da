"""Which arrays of someone's file are features, and what the file says about their rows."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import h5py
import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.features.convert.arrays import Array, stacked_arrays
from mmt_plugin.features.convert.containers import open_arrays
from mmt_plugin.features.lists import bare_name, is_picture_name, picture_name, some
from mmt_plugin.features.origin import Origin
from mmt_plugin.features.sentences import TextRecord
from mmt_plugin.features.store import KINDS, MAX_LINES, MAX_ROW_VALUES, FeatureFile, times
from mmt_plugin.files import PathLike

logger = logging.getLogger(__name__)

KIND_OF_KEY = {"global": "global", "global_feats": "global", "spatial": "spatial", "local_feats": "spatial"}
_NAME_KEY = re.compile(r"ids|names|(image|img|file)_?(id|name|path)s?")


@dataclass(frozen=True)
class FeatureArray:
    """An array with a row for each picture. Only our own files state the last four fields."""

    array: Array
    key: str = ""
    names: list[str] | None = None  # each row's picture
    line_rows: NDArray[np.int64] | None = None  # each line's row, if not its own number
    text: TextRecord = field(default_factory=TextRecord)
    grid: tuple[int, int] | None = None
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        rows, *shape = self.array.shape
        if not 0 < rows <= MAX_LINES or not 0 < math.prod(shape) <= MAX_ROW_VALUES:
            raise InputError(
                f"{self.array.label} is {times(self.array.shape)}. Give 1 to {MAX_LINES:,} pictures "
                f"of 1 to {MAX_ROW_VALUES:,} values each."
            )


@contextmanager
def open_sources(path: PathLike, keys: Sequence[str], listed: Sequence[str]) -> Iterator[list[FeatureArray]]:
    """The features in a file.

    keys: the arrays to take, of which the file may lack some. listed: the wanted pictures, if known.
    """
    with open_arrays(path) as arrays:
        numeric = {key: array for key, array in arrays.items() if array.dtype.kind == "f" and array.shape}
        numeric = numeric or {key: array for key, array in arrays.items() if _is_integer_table(array)}
        tables = [key for key, array in numeric.items() if len(array.shape) > 1]
        chosen = [key for key in keys if key in tables]
        if not chosen and not (keys and len(tables) > 1):
            chosen = [key for key in tables if key in KIND_OF_KEY]
        if not chosen and _has_an_array_for_each_picture(numeric, listed):
            names = [picture_name(key) for key in numeric]
            yield [FeatureArray(stacked_arrays(list(numeric.values()), str(path)), names=names)]
            return
        if not chosen and len(tables) != 1:
            raise _no_choice(path, arrays, tables, keys)
        ours = _our_file(path, arrays)
        yield [_source(path, key, arrays, ours) for key in chosen or tables]


def _is_integer_table(array: Array) -> bool:
    return array.dtype.kind in "iu" and len(array.shape) > 1


def _has_an_array_for_each_picture(arrays: dict[str, Array], listed: Sequence[str]) -> bool:
    keys = [key for key, array in arrays.items() if key and not array.names]
    if keys and all(is_picture_name(picture_name(key)) for key in keys):
        return True
    return not {bare_name(name) for name in listed if name}.isdisjoint(map(bare_name, keys))


def _no_choice(
    path: PathLike, arrays: dict[str, Array], tables: list[str], keys: Sequence[str]
) -> InputError:
    if any(array.dtype.hasobject for array in arrays.values()) and not tables:
        return InputError(
            f"{path} holds pickled Python objects, and loading those runs code. "
            "If you trust it, save its features as a plain array with numpy.save."
        )
    shown = [
        f"`{key}` ({times(array.shape)})" if key else times(array.shape) for key, array in arrays.items()
    ]
    if not tables:
        return InputError(
            f"{path} holds no array of numbers with a row for each picture, but {some(shown) or 'nothing'}. "
            "If its arrays are named after pictures, give --list."
        )
    problem = f"has no array of features named {some(list(keys))}" if keys else "holds several arrays"
    return InputError(
        f"{path} {problem}: {some(shown)}. Choose with --key NAME, or give --list if each is a picture's."
    )


def _our_file(path: PathLike, arrays: dict[str, Array]) -> FeatureFile | None:
    """The file as one of ours, if it has the marks of one: then its lines and origin must carry over."""
    if not any(kind in arrays for kind in KINDS) or not h5py.is_hdf5(path):
        return None
    with h5py.File(path, "r") as file:
        marks = {*file, *file.attrs, *(file["spatial"].attrs if "spatial" in file else ())}
    marked = not marks.isdisjoint({"rows", "lengths", "grid", "format_version", "weights"})
    return FeatureFile(path) if marked else None


def _source(path: PathLike, key: str, arrays: dict[str, Array], ours: FeatureFile | None) -> FeatureArray:
    array = arrays[key]
    if ours is not None and key in KINDS:
        grid = ours.grid if key == "spatial" else None
        text = TextRecord(ours.lengths, ours.sentences)
        return FeatureArray(array, key, ours.ids, ours.rows, text, grid, ours.origin)
    if array.names:
        return FeatureArray(array, key, array.names)
    group = key[: key.rfind("/") + 1]
    beside = {name.removeprefix(group): other for name, other in arrays.items() if name.startswith(group)}
    for name in sorted(beside, key=lambda name: not _NAME_KEY.fullmatch(name)):
        for reading in filter(None, (array, array.turned)):
            if names := _names(beside[name], reading.shape[0], bool(_NAME_KEY.fullmatch(name))):
                return FeatureArray(replace(reading, turned=None), key, names)
    for name in filter(_NAME_KEY.fullmatch, beside):
        logger.warning(
            "%s is not a name for each row of %s, and is left out.", beside[name].label, array.label
        )
    return FeatureArray(array, key)


def _names(array: Array, rows: int, called_names: bool) -> list[str] | None:
    """The names of `rows` rows, if that is what an array holds: by what it is called, or by how they end."""
    if called_names and array.dtype.hasobject:
        raise InputError(
            f"{array.label} is pickled, and loading that runs code. "
            "If you trust the file, save it again with the names as numpy.array(names, dtype=str)."
        )
    if (
        array.shape not in ((rows,), (rows, 1), (1, rows))
        or array.dtype.kind not in "US" + "iuf" * called_names
    ):
        return None
    values = array.read(0, array.shape[0]).ravel().tolist()
    texts = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in values)
    names = [picture_name(text.removesuffix(".0") if array.dtype.kind == "f" else text) for text in texts]
    return names if called_names or all(map(is_picture_name, names)) else None
