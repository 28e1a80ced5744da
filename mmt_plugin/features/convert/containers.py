"""Opening other people's files, known by their content: numpy, HDF5, MATLAB, torch and safetensors."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError, as_damage, damaged
from mmt_plugin.features.convert.arrays import (
    NPY_MAGIC,
    Array,
    npy_array,
    stacked,
    stacked_arrays,
    tensor_array,
)
from mmt_plugin.features.convert.matlab import is_old_matlab, load_old_matlab, matlab_arrays
from mmt_plugin.features.store import check_filters, open_hdf5
from mmt_plugin.features.tensors import is_safetensors, load_tensors
from mmt_plugin.file_types import START_BYTES, Archive, is_zip, open_zip, refuse_stand_in
from mmt_plugin.files import PathLike, decompressed, open_raw
from mmt_plugin.overwriting import protect

_OLD_TORCH_MAGIC = b"\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"
_FILE_NAME = re.compile(r"([^.].*)(\.(?:npy(?:\.\w+)?|npz|h5|hdf5|mat|pth?|safetensors))", re.IGNORECASE)


@contextmanager
def open_arrays(path: PathLike) -> Iterator[dict[str, Array]]:
    """The arrays in a file, or in a folder with a file for each picture, by name. A lone array's is ""."""
    if os.path.isdir(path):
        yield _folder_arrays(Path(path))
        return
    with open_raw(path) as raw, ExitStack() as stack:
        if not os.path.isfile(path):
            raise InputError(f"{path} is a pipe or a device. Save the features to a file, and give that.")
        stream = stack.enter_context(decompressed(raw, path))
        start = stream.read(START_BYTES)
        stream.seek(0)
        if start.startswith(NPY_MAGIC):
            yield {"": npy_array(stream, str(path), os.path.getsize(path) if stream is raw else None)}
            if stream is not raw:
                _read_to_checksum(stream)
        elif stream is not raw:
            raise InputError(f"{path} is compressed, and holds no .npy array. Unpack it first.")
        elif is_zip(start):
            yield stack.enter_context(_zip_arrays(stack.enter_context(open_zip(raw, path))))
        elif is_safetensors(start) or _OLD_TORCH_MAGIC in start[:32]:
            yield dict(_tensor_arrays(load_tensors(path), path))
        elif h5py.is_hdf5(path):
            yield _hdf5_arrays(stack.enter_context(open_hdf5(path)), path, start.startswith(b"MATLAB"))
        elif is_old_matlab(path, start):
            yield dict(matlab_arrays(load_old_matlab(path), path))
        else:
            refuse_stand_in(start, path, "the features")
            what = (
                "a Python pickle, and loading one runs code. If you trust it, save its array"
                if start.startswith(b"\x80")
                else "not a .npy, .npz, HDF5, MATLAB, torch or safetensors file. Save the features"
            )
            raise InputError(f"{path} is {what} with numpy.save.")


def _label(path: PathLike, name: str) -> str:
    return f"{path} (`{name}`)" if name else str(path)


def _folder_files(folder: PathLike) -> dict[str, Path]:
    """Each picture's file in a folder, by the picture's name: all of the most common type of feature file."""
    matches = [match for path in sorted(Path(folder).glob("*")) if (match := _FILE_NAME.fullmatch(path.name))]
    types = Counter(match[2].lower() for match in matches)
    usual = max(types, key=lambda end: (types[end], end == ".npy"), default=None)
    return {match[1]: Path(folder, match[0]) for match in matches if match[2].lower() == usual}


def _folder_arrays(folder: Path) -> dict[str, Array]:
    """For each array of the first file, that array of all files."""

    @contextmanager
    def open_part(key: str, index: int) -> Iterator[Array]:
        with open_arrays(paths[index]) as arrays:
            if len(arrays) == len(first) == 1:  # which may be named after its picture
                (key,) = arrays
            if key not in arrays:
                raise InputError(f"{paths[index]} has no `{key}`, as {paths[0]} has. Make it again.")
            yield arrays[key]

    files = _folder_files(folder)
    if not (paths := list(files.values())):
        raise InputError(f"{folder} is a folder without feature files. Give the file that holds them.")
    protect(*paths)
    with open_arrays(paths[0]) as first:
        return {
            key: replace(
                stacked(array, len(paths), partial(open_part, key), _label(folder, key)), names=list(files)
            )
            for key, array in first.items()
            if array.shape
        }


@contextmanager
def _zip_arrays(archive: Archive) -> Iterator[dict[str, Array]]:
    def read(member: str, start: int, stop: int) -> NDArray[Any]:
        # The member in use stays open, so that a compressed one is read on from where it was.
        if member not in in_use:
            finish_member()
            stream = archive.open(member)
            in_use[member] = stream, npy_array(stream, arrays[member.removesuffix(".npy")].label)
        return in_use[member][1].read(start, stop)

    def finish_member() -> None:
        while in_use:
            with in_use.popitem()[1][0] as stream:
                _read_to_checksum(stream)

    in_use: dict[str, tuple[IO[bytes], Array]] = {}
    arrays: dict[str, Array] = {}
    for member in archive.names:
        if member.endswith("/data.pkl"):
            arrays |= _tensor_arrays(load_tensors(archive.path), archive.path)
        elif member.endswith(".npy"):
            name = member.removesuffix(".npy")
            with archive.open(member) as stream:
                arrays[name] = replace(
                    npy_array(stream, _label(archive.path, name)), read=partial(read, member)
                )
    yield arrays
    finish_member()


def _read_to_checksum(stream: IO[bytes]) -> None:
    while stream.read(1 << 20):
        pass


def _hdf5_arrays(file: h5py.File, path: PathLike, from_matlab: bool) -> dict[str, Array]:
    def read(name: str, start: int, stop: int) -> NDArray[Any]:
        try:
            dataset = file[name]
            is_text = h5py.check_string_dtype(dataset.dtype)
            return dataset[start:stop].astype(bytes) if is_text else dataset[start:stop]
        except OSError as error:
            check_filters(file[name], path)
            raise damaged(path, error) from None

    def collect(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            dtype = np.dtype(bytes) if h5py.check_string_dtype(item.dtype) else item.dtype
            chunk_rows = item.chunks[0] if item.chunks else 1
            arrays[name] = Array(_label(path, name), item.shape, dtype, partial(read, name), chunk_rows)

    arrays: dict[str, Array] = {}
    with as_damage(path, OSError, KeyError, RuntimeError):
        if from_matlab or any(
            "MATLAB_class" in getattr(file.get(name), "attrs", ()) for name in islice(file, 3)
        ):
            return dict(matlab_arrays(file, path))
        file.visititems(collect)
        for name in set(file) - set(arrays):  # links, which a visit does not follow
            collect(name, file.get(name))
    return arrays


def _tensor_arrays(value: Any, path: PathLike, name: str = "") -> Iterator[tuple[str, Array]]:
    label = _label(path, name)
    if isinstance(value, dict):
        for key, item in value.items() if name.count("/") < 8 else ():
            yield from _tensor_arrays(item, path, f"{name}/{key}" if name else str(key))
    elif getattr(value, "shape", None):
        yield name, tensor_array(value, label)
    elif isinstance(value, list | tuple) and value:
        if all(isinstance(item, str | int) for item in value):
            yield name, tensor_array(np.array(value), label)
        elif all(getattr(item, "shape", None) for item in value):
            parts = [tensor_array(item, f"item {index} of {label}") for index, item in enumerate(value)]
            yield name, stacked_arrays(parts, label)
