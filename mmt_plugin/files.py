"""Reading files as users save them, and writing files whole or not at all."""

import errno
import hashlib
import io
import json
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import webencodings
from backports.zstd import ZstdError
from isal.igzip_lib import IsalError
from xopen import xopen

from mmt_plugin.errors import InputError, damaged
from mmt_plugin.overwriting import protect, reserve_outputs
from mmt_plugin.scratch import scratch_folder

PathLike = str | os.PathLike[str]

MAX_LINE_BYTES = 64 << 20
READ_BYTES = 1 << 20

_DAMAGE: Any = (EOFError, OSError, zlib.error, IsalError, lzma.LZMAError, ZstdError)


def open_raw(path: PathLike) -> io.BufferedReader:
    """Open a file's bytes as they are on disk."""
    protect(path)
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Give a file in it.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None


def require_file(path: PathLike) -> None:
    """Refuse a path that names no file, before slow work. A pipe is not opened: it can be read only once."""
    if not os.path.exists(path) or os.path.isdir(path):
        open_raw(path).close()


def require_folder(path: PathLike) -> None:
    """Refuse a path that names no folder."""
    if not os.path.isdir(path):
        raise InputError(f"{path}: no such folder. Check the path.")


@contextmanager
def decompressed(raw: io.BufferedReader, name: PathLike) -> Iterator[BinaryIO]:
    """The content of `raw`, with gzip, bzip2, xz or Zstandard (known by their first bytes) undone."""
    # xopen would believe the name, but browsers unpack a download and leave its .gz on.
    raw.raw.name = None  # type: ignore[attr-defined]
    try:
        yield xopen(raw, "rb", threads=0)
    except _DAMAGE as error:
        # gzip and bz2 report damage as an OSError without a number; one with a number is the system's.
        if getattr(error, "errno", None) is not None:
            raise
        raise damaged(name, error) from None


@contextmanager
def open_binary(path: PathLike) -> Iterator[BinaryIO]:
    """Open a plain or compressed file for reading bytes."""
    with open_raw(path) as raw, decompressed(raw, path) as stream:
        yield stream


def decode_text(stream: BinaryIO, name: PathLike) -> Iterator[str]:
    """The text of UTF-8, or of UTF-16 with a BOM, in pieces of any length and without the BOM."""
    line = 1
    try:
        blocks = iter(lambda: stream.read(READ_BYTES), b"")
        for text in webencodings.iter_decode(blocks, "utf-8", errors="strict")[0]:
            yield text
            line += text.count("\n")
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding).count("\n")
        raise InputError(
            f"{name}, line {line}: the byte {error.object[error.start]:#04x} is not "
            f"{error.encoding.upper()}. Save the file as UTF-8."
        ) from None


def decode_lines(stream: BinaryIO, name: PathLike) -> Iterator[str]:
    """Each line of `decode_text`, without its LF or CRLF.

    Only a line feed ends a line: sentences hold form feeds and Unicode separators.
    """
    count, rest = 0, ""
    for text in decode_text(stream, name):
        if count == 0 and "\0" in text.partition("\n")[0]:
            raise InputError(f"{name}, line 1: a zero byte (NUL) is not text. Save the file as UTF-8.")
        *lines, rest = (rest + text).split("\n")
        yield from (line.removesuffix("\r") for line in lines)
        count += len(lines)
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{name}, line {count + 1}: over {MAX_LINE_BYTES >> 20} MB long. Is it a text file?"
            )
    if rest:
        yield rest.removesuffix("\r")


def iter_lines(path: PathLike) -> Iterator[str]:
    """Each line of a plain or compressed text file, blank ones too."""
    with open_binary(path) as stream:
        yield from decode_lines(stream, path)


def read_lines(path: PathLike, expected: int | None = None) -> list[str]:
    """All lines of a text file. Blank lines at its end are dropped, but not below `expected` lines.

    A blank last line is an editor's habit or an empty sentence: only the count of a parallel file can tell.
    """
    lines = list(iter_lines(path))
    while len(lines) > (expected or 0) and not lines[-1].strip():
        lines.pop()
    return lines


def read_json(path: PathLike) -> Any:
    """The value in a JSON file."""
    try:
        return json.loads("\n".join(iter_lines(path)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Correct it.") from None


def sha256_of(path: PathLike) -> str:
    """The checksum of a file's bytes."""
    digest = hashlib.sha256()
    with open_raw(path) as stream:
        while block := stream.read(READ_BYTES):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary path beside `path` that takes its place if the block succeeds, and is removed if not."""
    reserve_outputs(path)
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # /dev/stdout or a pipe, which must never be replaced
        return
    target = Path(os.path.realpath(path))
    with ExitStack() as stack:
        with creating(path):
            temporary = stack.enter_context(scratch_folder(target.parent)) / target.name
            temporary.touch()
        with filling(path):
            yield temporary
            with open(temporary, "rb") as written:
                os.fsync(written.fileno())
            os.replace(temporary, target)


@contextmanager
def creating(name: PathLike) -> Iterator[None]:
    """Around the making of a file or folder: a place that the system refuses is an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{name} can't be written: {error.strerror}. Choose another place.") from None


@contextmanager
def filling(name: PathLike, fix: str = "Free some space and run again.") -> Iterator[None]:
    """Around the writing of a file or folder: a full disk is an InputError."""
    try:
        yield
    except Exception as error:
        if reason := full_disk(error):
            raise InputError(f"{name} can't be written: {reason}. {fix}") from None
        raise


def full_disk(error: BaseException | None) -> str | None:
    """The system's words, if a lack of space led to this error. torch and h5py raise their own after it."""
    while error is not None and not isinstance(error, InputError):
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return os.strerror(error.errno)
        error = error.__context__
    return None


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(text.encode("utf-8"))


def write_json(path: PathLike, value: Any) -> None:
    """Write JSON, whole or not at all."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
