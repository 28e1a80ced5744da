"""Telling by a file's first bytes that it is not what was asked for, and opening zip archives."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from mmt_plugin.errors import InputError, as_damage
from mmt_plugin.files import PathLike

START_BYTES = 1024  # enough to tell any of these types

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_TAR = rb"(?s).{257}ustar[\0 ]"
# What a download or a clone leaves in place of a file: the pattern at its start, its name, and the fix.
_STAND_INS = (
    (rb"\Z", "empty", "Download or write it again."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`."),
    (rb"[./]*(\.git/)?annex/objects/", "a git-annex pointer", "Fetch the file with `git annex get`."),
    (rb"(?is)\s*(<.*)?<(!doctype )?html", "a web page", "Download the file itself from its direct link."),
    (_TAR, "a tar archive", "Unpack it first."),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", "Unpack it first."),
)
_NO_FILE = re.compile(r"/$|(^|/)(__MACOSX/|\.DS_Store$)")


def refuse_stand_in(start: bytes, name: PathLike, wanted: str) -> None:
    """Refuse a pointer, a web page or an archive by name. start: the first bytes, once unpacked."""
    for pattern, what, fix in _STAND_INS:
        if re.match(pattern, start[:START_BYTES]):
            raise InputError(f"{name} is {what}, not {wanted}. {fix}")


def is_zip(start: bytes) -> bool:
    return start.startswith(_ZIP)


def is_tar(start: bytes) -> bool:
    return bool(re.match(_TAR, start))


class Archive:
    """An open zip archive. `names` are its files, without folders and without those that macOS adds."""

    def __init__(self, archive: zipfile.ZipFile, path: PathLike) -> None:
        self._archive, self.path = archive, path
        self.names = [name for name in archive.namelist() if not _NO_FILE.search(name)]

    def label(self, member: str) -> str:
        """A member as messages name it."""
        return f"{self.path} ({member})"

    def open(self, member: str) -> io.BufferedReader:
        """A member's bytes."""
        try:
            return io.BufferedReader(self._archive.open(member))  # type: ignore[arg-type]
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(
                f"{self.label(member)} can't be unpacked here: {error}. Unpack it first."
            ) from None


@contextmanager
def open_zip(raw: IO[bytes], path: PathLike) -> Iterator[Archive]:
    """The zip archive in an open file. Damage that shows while a member is read is reported too."""
    if not raw.seekable():
        raise InputError(f"{path}: a zip archive can't be read from a pipe. Give the file itself.")
    with (
        as_damage(path, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
        zipfile.ZipFile(raw) as archive,
    ):
        yield Archive(archive, path)
