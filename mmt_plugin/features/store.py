"""Reading feature files. docs/features.md gives the format."""

import math
import os
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import hdf5plugin  # noqa: F401 (importing it gives HDF5 blosc, zstd, lz4 and other filters)
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmt_plugin.errors import InputError, damaged
from mmt_plugin.features.origin import Origin
from mmt_plugin.file_types import START_BYTES, refuse_stand_in
from mmt_plugin.files import PathLike, open_raw

__all__ = ["FORMAT_VERSION", "KINDS", "FeatureFile", "Origin"]

Features = NDArray[np.float16]

FORMAT_VERSION = 1
KINDS = ("global", "spatial")
AXES = {"global": ("pictures", "size"), "spatial": ("pictures", "regions", "channels")}
UNFINISHED = "unfinished"  # the dataset in which an extraction under way counts its pictures
MAX_LINES = 200_000_000
MAX_ROW_VALUES = 1 << 27
_IMPORT = "Convert it with `mmt features import`."


def times(shape: tuple[int, ...]) -> str:
    """A shape as messages write it: 196 x 1024."""
    return " x ".join(map(str, shape)) or "a single number"


def all_finite(values: Features) -> bool:
    """`np.isfinite(values).all()`, many times faster: numpy has no vector code for float16."""
    # NaN and infinity have all exponent bits set, which makes them the largest bit patterns of their sign.
    return bool(
        values.view(np.int16).max(initial=0) < 0x7C00 and values.view(np.uint16).max(initial=0) < 0xFC00
    )


def describe_fault(values: NDArray[Any]) -> str:
    """What keeps these values, as they are stored, from being finite in float16."""
    if np.isnan(values).any():
        return "NaN"
    if np.isinf(values).any():
        return "infinity"
    return f"{values.flat[np.abs(values).argmax()]:g}, which overflows float16 (65504 at most)"


def open_hdf5(path: PathLike) -> h5py.File:
    """Open an HDF5 file for reading."""
    with open_raw(path) as stream:
        start = stream.peek(START_BYTES)
    if not h5py.is_hdf5(path):
        refuse_stand_in(start, path, "a feature file")
        raise InputError(f"{path} is not an HDF5 feature file. {_IMPORT}")
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise InputError(
            f"{path} is damaged, cut short or still being written ({error}). Make or copy it again."
        ) from None


def check_filters(item: Any, path: PathLike) -> None:
    """Refuse a dataset whose compression HDF5 lacks: its own error would read as damage."""
    if not isinstance(item, h5py.Dataset):
        return
    settings = item.id.get_create_plist()
    for index in range(settings.get_nfilters()):
        code, _, _, name = settings.get_filter(index)
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{path} is compressed with the HDF5 filter {_text(name) or code}, which is not installed. "
                "Save it again with gzip, blosc or zstd (`ptrepack --complib zlib` does so for PyTables)."
            )


class FeatureFile:
    """The features of one split: N lines that share P pictures. Rows are read when they are asked for.

    It can be pickled and forked: each process opens the file for itself.

    Attributes:
        kinds: which of "global" and "spatial" it holds.
        lines, pictures: N and P.
        rows: N; each line's picture, or -1 for none.
        lengths: N; each source line's number of tokens, without the end of sentence. None if not recorded.
        sentences: N; each source line's fingerprint (see `sentences.py`). None if not recorded.
        ids: the P pictures' names, or None.
        boxes: whether rows with the same name show different parts of that picture, instead of being copies.
        grid: (H, W) if the regions of `spatial` form a grid, row by row; otherwise None.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._stream: BinaryIO | None = None
        self._hdf5: h5py.File | None = None
        self._process = os.getpid()
        with open_hdf5(path) as file:
            self._stamp = _stamp(os.stat(path))
            try:
                self._describe(file)
            except (OSError, KeyError, RuntimeError) as error:
                for name in ("rows", "lengths", "sentences", "ids"):
                    check_filters(file.get(name), path)
                raise damaged(path, error) from None
        self._checked = {kind: np.zeros(self.pictures, dtype=bool) for kind in self.kinds}

    def shape(self, kind: str) -> tuple[int, ...]:
        """One picture's shape: (D,) for "global" and (L, C) for "spatial"."""
        if kind not in self.kinds:
            raise InputError(
                f"{self.path} has no `{kind}` features, only `{self.kinds[0]}`. "
                f"Make it again with both kinds, or with `mmt features extract --kinds {kind}`."
            )
        return self._shapes[kind]

    def read(self, kind: str, pictures: ArrayLike, out: Features | None = None) -> Features:
        """The features of some pictures: B x D or B x L x C, float16.

        pictures: B rows (not lines: see `rows`) in any order; they may repeat, and -1 gives zeros.
        out: a C-contiguous array of the result's shape and type, to fill instead of a new one.
        """
        wanted: list[int] = np.asarray(pictures, dtype=np.int64).tolist()
        shape = (len(wanted), *self.shape(kind))
        if out is None:
            out = np.empty(shape, dtype=np.float16)
        elif out.shape != shape or out.dtype != np.float16 or not out.flags.c_contiguous:
            raise ValueError(f"out must be a C-contiguous float16 array of {times(shape)}")
        checked = self._checked[kind]
        for picture, target in zip(wanted, out, strict=True):
            if picture == -1:
                target.fill(0)
                continue
            if not 0 <= picture < self.pictures:
                raise IndexError(f"{self.path} has {self.pictures} pictures, so no row {picture}")
            self._read_row(kind, picture, target)
            if not checked[picture]:
                if not all_finite(target):
                    fault = describe_fault(self.stored(kind, picture, picture + 1))
                    raise InputError(
                        f"{self.path}: {self.name_row(picture)} of `{kind}` holds {fault}. "
                        "Make the file again; `mmt features info` lists all such rows."
                    )
                checked[picture] = True
        return out

    def stored(self, kind: str, start: int, stop: int) -> NDArray[np.floating]:
        """A run of rows in the type that they are stored in, unchecked."""
        stream = self._open()
        if self._hdf5 is None:
            # A dataset that links to another file can only be followed from a path.
            self._hdf5 = open_hdf5(stream.name)
        try:
            return self._hdf5[kind][start:stop]
        except OSError as error:
            check_filters(self._hdf5[kind], self.path)
            raise damaged(self.path, f"row {start} of `{kind}` can't be read: {error}") from None

    def name_row(self, picture: int) -> str:
        """A row as messages name it: "row 7 (dog.jpg, line 8)". Rows count from 0, and lines from 1."""
        notes = [self.ids[picture]] if self.ids else []
        notes += [f"line {line + 1}" for line in np.flatnonzero(self.rows == picture)[:1]]
        return f"row {picture} ({', '.join(notes)})" if notes else f"row {picture}"

    def close(self) -> None:
        """Let go of the file. The next read opens it again."""
        for handle in (self._stream, self._hdf5):
            if handle is not None:
                handle.close()
        self._stream = self._hdf5 = None

    def __del__(self) -> None:
        if stream := getattr(self, "_stream", None):
            stream.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_stream": None, "_hdf5": None}

    def _open(self) -> BinaryIO:
        if self._process != os.getpid():
            self.close()
            self._process = os.getpid()
        if self._stream is None:
            stream = open_raw(self._absolute)
            if _stamp(os.fstat(stream.fileno())) != self._stamp:
                stream.close()
                raise InputError(f"{self.path} has changed while in use. Start again.")
            self._stream = stream
        return self._stream

    def _read_row(self, kind: str, picture: int, target: Features) -> None:
        offset = self._offsets[kind]
        if offset is None:
            with np.errstate(over="ignore"):
                target[...] = self.stored(kind, picture, picture + 1)[0]
        elif (
            os.preadv(self._open().fileno(), [target.data], offset + picture * target.nbytes) < target.nbytes
        ):
            raise damaged(self.path, f"it ends at row {picture}")

    def _describe(self, file: h5py.File) -> None:
        self._absolute = self.path.absolute()
        self._check_version(file)
        self.kinds = tuple(kind for kind in KINDS if kind in file)
        if not self.kinds:
            found = ", ".join(f"`{name}`" for name in list(file)[:10]) or "nothing"
            raise InputError(f"{self.path} has neither `global` nor `spatial`; it holds {found}. {_IMPORT}")
        datasets = {kind: self._features(file, kind) for kind in self.kinds}
        self._shapes = {kind: dataset.shape[1:] for kind, dataset in datasets.items()}
        self._offsets = {kind: _plain_offset(dataset, file) for kind, dataset in datasets.items()}
        counts = [len(dataset) for dataset in datasets.values()]
        if counts[0] != counts[-1]:
            raise self._fault(f"`global` has {counts[0]} pictures but `spatial` has {counts[1]}")
        self.pictures: int = counts[0]

        rows = self._integers(file, "rows")
        self.rows: NDArray[np.int64] = np.arange(self.pictures) if rows is None else rows
        self.lines = len(self.rows)
        for line in np.flatnonzero((self.rows < -1) | (self.rows >= self.pictures))[:1]:
            raise self._fault(
                f"`rows` gives line {line + 1} the row {self.rows[line]}, "
                f"but the rows are 0 to {self.pictures - 1}, and -1 for no picture"
            )
        self.lengths, self.sentences = (self._per_line(file, name) for name in ("lengths", "sentences"))
        self.ids = self._ids(file)
        self.boxes = bool(file.attrs.get("boxes"))
        self.grid = self._grid(file)
        self.origin = Origin(
            *(_text(file.attrs.get(key)) for key in ("backbone", "weights", "preprocessing"))
        )

    def _check_version(self, file: h5py.File) -> None:
        version = _text(file.attrs.get("format_version", FORMAT_VERSION)) or ""
        if version.removesuffix(".0") != str(FORMAT_VERSION):
            raise InputError(
                f"{self.path} has format_version {version}, and this release reads {FORMAT_VERSION}. "
                "Upgrade mmt-plugin, or make the file again."
            )
        if UNFINISHED in file:
            raise InputError(f"{self.path} is an unfinished extraction. Run its command again to finish it.")

    def _features(self, file: h5py.File, kind: str) -> h5py.Dataset:
        dataset = file[kind]
        if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind != "f":
            raise self._fault(f"`{kind}` is not an array of floating-point numbers")
        if "MATLAB_class" in dataset.attrs:
            raise InputError(f"{self.path} is a MATLAB file, whose axes are in reverse. {_IMPORT}")
        shape = tuple(dataset.shape or ())
        if len(shape) != len(AXES[kind]):
            raise InputError(
                f"{self.path}: `{kind}` is {times(shape)}, not {' x '.join(AXES[kind])}. {_IMPORT}"
            )
        if 0 in shape:
            raise self._fault(f"`{kind}` is empty ({times(shape)})")
        if shape[0] > MAX_LINES or math.prod(shape[1:]) > MAX_ROW_VALUES:
            raise self._fault(
                f"`{kind}` is {times(shape)}, "
                f"over the limit of {MAX_LINES:,} pictures or {MAX_ROW_VALUES:,} values a picture"
            )
        return dataset

    def _integers(self, file: h5py.File, name: str) -> NDArray[np.int64] | None:
        if name not in file:
            return None
        dataset = file[name]
        if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "iu" or dataset.ndim != 1:
            raise self._fault(f"`{name}` is not a list of whole numbers, one for each line")
        if len(dataset) > MAX_LINES:
            raise self._fault(f"`{name}` is over the limit of {MAX_LINES:,} lines")
        return dataset[()].astype(np.int64)

    def _per_line(self, file: h5py.File, name: str) -> NDArray[np.int64] | None:
        values = self._integers(file, name)
        if values is not None and len(values) != self.lines:
            raise self._fault(f"it has {self.lines} lines but {len(values)} `{name}`")
        return values

    def _ids(self, file: h5py.File) -> list[str] | None:
        if "ids" not in file:
            return None
        if getattr(file["ids"], "shape", None) != (self.pictures,):
            raise self._fault(f"`ids` is not a list of {self.pictures} names, one for each picture")
        return [_text(name) or "" for name in file["ids"][()].tolist()]

    def _grid(self, file: h5py.File) -> tuple[int, int] | None:
        if "spatial" not in self.kinds:
            return None
        stated = file["spatial"].attrs.get("grid", file.attrs.get("grid"))
        if stated is None:
            return None
        grid, regions = np.asarray(stated), self._shapes["spatial"][0]
        if grid.shape != (2,) or grid.dtype.kind not in "iu" or grid.min() < 1 or grid.prod() != regions:
            raise self._fault(f"the `grid` {stated} is not the height and width of its {regions} regions")
        return int(grid[0]), int(grid[1])

    def _fault(self, what: str) -> InputError:
        return InputError(f"{self.path}: {what}. Make it again with `mmt features extract` or `import`.")


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _text(value: Any) -> str | None:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode("utf-8", errors="replace")
    return None if value is None else str(value) or None


def _plain_offset(dataset: h5py.Dataset, file: h5py.File) -> int | None:
    """Where the rows start in the file, if they lie there as a float16 array would in memory."""
    if dataset.dtype != np.float16 or dataset.file.filename != file.filename or not hasattr(os, "preadv"):
        return None
    return dataset.id.get_offset() if dataset.id.get_storage_size() else None
