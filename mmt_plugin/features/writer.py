"""Writing feature files, whole or not at all.

HDF5 only lays the file out. The rows are then written straight to their places, so a killed process can't
damage the file's structure, and an extraction can go on from its last count.
"""

import fcntl
import hashlib
import logging
import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.features.origin import Origin
from mmt_plugin.features.sentences import TextRecord
from mmt_plugin.features.store import FORMAT_VERSION, UNFINISHED, Features
from mmt_plugin.files import PathLike, atomic_path, creating, filling
from mmt_plugin.overwriting import reserve_outputs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Contents:
    """All that a feature file holds but the features themselves. `FeatureFile` explains the fields."""

    pictures: int
    shapes: Mapping[str, tuple[int, ...]]  # one picture's, for each kind
    rows: NDArray[np.int32]
    ids: list[str] | None = None
    text: TextRecord = field(default_factory=TextRecord)
    grid: tuple[int, int] | None = None
    origin: Origin = field(default_factory=Origin)
    boxes: bool = False


class RowWriter:
    """Puts features into a file that has been laid out. `done` pictures are in it from an earlier run."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self._descriptor = descriptor
        with h5py.File(path, "r", locking=False) as file:
            self._offsets = {name: dataset.id.get_offset() for name, dataset in file.items()}
            self.done = int(file[UNFINISHED][0]) if UNFINISHED in file else 0

    def write(self, kind: str, start: int, values: Features) -> None:
        """Store B x D or B x L x C values as the rows from `start` on."""
        self._put(np.ascontiguousarray(values, dtype="<f2"), self._offsets[kind] + start * values[0].nbytes)

    def read(self, kind: str, picture: int, shape: tuple[int, ...]) -> Features:
        """A row that has been written."""
        size = 2 * math.prod(shape)
        data = os.pread(self._descriptor, size, self._offsets[kind] + picture * size)
        return np.frombuffer(data, dtype="<f2").reshape(shape)

    def write_rows(self, rows: NDArray[np.int32]) -> None:
        """Replace each line's picture."""
        self._put(rows.astype("<i4"), self._offsets["rows"])

    def mark_done(self, pictures: int) -> None:
        """Record that the first `pictures` rows are on the disk, for a later run to go on from."""
        os.fsync(self._descriptor)
        self._put(np.array([pictures], dtype="<i8"), self._offsets[UNFINISHED])
        self.done = pictures

    def _put(self, values: NDArray[np.generic], offset: int) -> None:
        left = values.reshape(-1).view(np.uint8)
        while len(left):
            written = os.pwrite(self._descriptor, left.data, offset)
            left, offset = left[written:], offset + written


def check_output(output: PathLike) -> None:
    """Refuse an output that is no ordinary file, or that is one of the inputs."""
    if os.path.exists(output) and not os.path.isfile(output):
        raise InputError(f"{output} is a folder or a device. Give the name of the file to write.")
    reserve_outputs(output, f"{os.path.realpath(output)}.partial")


@contextmanager
def write_features(path: PathLike, contents: Contents) -> Iterator[RowWriter]:
    """Write a feature file, which appears at `path` when the block ends well."""
    with atomic_path(path) as temporary, open(temporary, "r+b") as stream:
        _lay_out(temporary, contents)
        _add_text(temporary, contents)
        yield RowWriter(temporary, stream.fileno())


@contextmanager
def write_features_resumably(path: PathLike, contents: Contents, sources: bytes) -> Iterator[RowWriter]:
    """Like `write_features`, but what `mark_done` has recorded is kept in `path`.partial after a failure.

    A later call goes on from there if it has the same contents and `sources`, a digest of the pictures.
    """
    target = Path(os.path.realpath(path))
    partial = target.with_name(target.name + ".partial")
    described = repr((sorted(contents.shapes.items()), contents.ids, contents.origin)).encode()
    fingerprint = hashlib.sha256(described + contents.rows.tobytes() + sources).hexdigest()
    with filling(path), _locked(partial, path) as descriptor:
        writer = None
        try:
            if _fingerprint_of(partial) != fingerprint:
                if partial.stat().st_size:
                    logger.warning("%s is from other pictures, weights or kinds: starting again.", partial)
                os.ftruncate(descriptor, 0)
                _lay_out(partial, contents, fingerprint)
            writer = RowWriter(partial, descriptor)
            yield writer
            writer.mark_done(contents.pictures)
            _add_text(partial, contents)
            with h5py.File(partial, "r+", locking=False) as file:
                del file[UNFINISHED]
            os.fsync(descriptor)
            os.replace(partial, target)
        except BaseException:
            if writer is not None and writer.done:
                logger.info("%s keeps %d pictures: run the same command to go on.", partial, writer.done)
            elif writer is not None or _fingerprint_of(partial) != fingerprint:
                partial.unlink(missing_ok=True)
            raise


@contextmanager
def _locked(partial: Path, output: PathLike) -> Iterator[int]:
    with creating(output):
        partial.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(partial, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process is writing {output}. Wait for it, or stop it.") from None
        except OSError:
            pass  # Some clusters' file systems have no locks.
        yield descriptor
    finally:
        os.close(descriptor)


def _fingerprint_of(partial: Path) -> str | None:
    try:
        with h5py.File(partial, "r", locking=False) as file:
            return str(file[UNFINISHED].attrs["fingerprint"])
    except (OSError, KeyError, RuntimeError):
        return None


def _lay_out(path: Path, contents: Contents, fingerprint: str | None = None) -> None:
    features = 2 * contents.pictures * sum(math.prod(shape) for shape in contents.shapes.values())
    names = sum(len(name.encode(errors="replace")) + 48 for name in contents.ids or ())
    needed, free = features + names + 12 * len(contents.rows) + (1 << 16), shutil.disk_usage(path).free
    # HDF5 does not recover from a failed write, so whatever would stop one is found beforehand.
    if needed > free:
        raise InputError(
            f"The features need {needed / 1e6:,.0f} MB, but {path.parent} has {free / 1e6:,.0f} MB free. "
            "Free some space, or give an --output on another disk."
        )
    os.truncate(path, needed)  # fails where a file may not be this large
    with h5py.File(path, "w", locking=False) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs.update({key: value for key, value in asdict(contents.origin).items() if value})
        file["rows"] = contents.rows.astype("<i4")
        if contents.ids is not None:
            ids = [name.replace("\0", "?").encode(errors="replace") for name in contents.ids]
            file.create_dataset("ids", data=ids, dtype=h5py.string_dtype())
        if contents.boxes:
            file.attrs["boxes"] = True
        if fingerprint is not None:
            file.create_dataset(UNFINISHED, data=[0], dtype="<i8").attrs["fingerprint"] = fingerprint
        for kind, shape in contents.shapes.items():
            # The first write gives a dataset its place in the file.
            file.create_dataset(kind, (contents.pictures, *shape), dtype="<f2")[-1] = 0
        if contents.grid is not None and "spatial" in file:
            file["spatial"].attrs["grid"] = contents.grid


def _add_text(path: Path, contents: Contents) -> None:
    with h5py.File(path, "r+", locking=False) as file:
        for (name, values), stored_as in zip(contents.text._asdict().items(), ("<i4", "<u4"), strict=True):
            file.pop(name, None)
            if values is not None:
                file[name] = values.astype(stored_as)
