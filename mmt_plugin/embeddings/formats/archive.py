"""Opening the files of a zip archive, and finding the table among them."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

from mmt_plugin.embeddings.formats.detect import detect_format
from mmt_plugin.embeddings.formats.text import as_utf8
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, decompressed

MAX_MEMBERS = 1000
LISTED_MEMBERS = 30
_NO_FILE = re.compile(r"/$|(^|/)(__MACOSX/|\.DS_Store$)")


def is_zip(raw: io.BufferedReader) -> bool:
    """Whether a file starts as a zip archive does."""
    return raw.peek(4).startswith((b"PK\x03\x04", b"PK\x05\x06"))


@contextmanager
def open_zip(raw: io.BufferedReader, path: PathLike) -> Iterator[tuple[zipfile.ZipFile, list[str]]]:
    """The archive and the names of its files, without those that macOS adds."""
    if not raw.seekable():
        raise InputError(f"{path}: a zip archive can't be read from a pipe. Give the file itself.")
    try:
        with zipfile.ZipFile(raw) as archive:
            yield archive, [name for name in archive.namelist() if not _NO_FILE.search(name)]
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{path} is a damaged or cut short zip archive ({error}). Download it again."
        ) from None


@contextmanager
def open_zipped(archive: zipfile.ZipFile, member: str, path: PathLike) -> Iterator[BinaryIO]:
    """The content of a file in the archive, which may itself be compressed."""
    try:
        stream = archive.open(member)
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"{path} ({member}) can't be unpacked here: {error}. Unpack it first.") from None
    with stream, decompressed(io.BufferedReader(cast(Any, stream)), f"{path} ({member})") as content:
        yield content


@contextmanager
def open_member(raw: io.BufferedReader, path: str, member: str | None) -> Iterator[tuple[BinaryIO, str]]:
    """The content of `member`, or of the archive's only table, and its name for messages."""
    with open_zip(raw, path) as (archive, names):
        chosen = _only_table(archive, names, path) if member is None else _named(names, member, path)
        with open_zipped(archive, chosen, path) as stream:
            yield stream, f"{path} ({chosen})"


def _named(names: list[str], member: str, path: str) -> str:
    matches = [member] if member in names else [name for name in names if name.endswith("/" + member)]
    if len(matches) != 1:
        raise InputError(f"{path} has no member {member!r}. Give --member one of:{_listing(names)}")
    return matches[0]


def _only_table(archive: zipfile.ZipFile, names: list[str], path: str) -> str:
    if len(names) == 1:
        return names[0]
    if len(names) > MAX_MEMBERS:
        raise InputError(f"{path} holds over {MAX_MEMBERS:,} files. Name the table with --member.")
    tables = [name for name in names if _is_table(archive, name, path)]
    if not tables:
        raise InputError(f"{path} holds no table of word vectors. Check the path.{_listing(names)}")
    if len(tables) > 1:
        raise InputError(
            f"{path} holds {len(tables)} tables. Choose one with `mmt embeddings prepare --member NAME`:"
            + _listing(tables)
        )
    return tables[0]


def _is_table(archive: zipfile.ZipFile, member: str, path: str) -> bool:
    with open_zipped(archive, member, path) as stream:
        try:
            detect_format(as_utf8(stream, member).peek(), member)
        except InputError:
            return False
    return True


def _listing(names: list[str]) -> str:
    more = [f"and {len(names) - LISTED_MEMBERS} more"] if len(names) > LISTED_MEMBERS else []
    return "".join(f"\n  {name}" for name in names[:LISTED_MEMBERS] + more)
