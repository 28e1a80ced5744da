"""Temporary folders that the next run removes if their own run was killed."""

import logging
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PATTERN = f".mmt-{'[0-9a-f]' * 12}.tmp"
_NO_LOCK = (OSError, NotImplementedError)  # it is held, or the file system has no locks

# Importing fairseq-fixed sets the root logger to DEBUG, at which each lock logs four lines.
logging.getLogger("filelock").setLevel(logging.INFO)


@contextmanager
def scratch_folder(parent: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden folder in `parent` for the length of the block. Those of dead runs are removed first.

    A run locks its folder before it makes it, and the system frees the lock when the run dies. So a
    folder whose lock can be taken belongs to nobody.
    """
    os.makedirs(parent, exist_ok=True)
    for other in list(Path(parent).glob(_PATTERN)):
        with suppress(*_NO_LOCK), _lock(other):
            _remove(other)
    folder = Path(parent, f".mmt-{secrets.token_hex(6)}.tmp").absolute()
    with ExitStack() as stack:
        with suppress(*_NO_LOCK):
            stack.enter_context(_lock(folder))
        stack.callback(_remove, folder)
        folder.mkdir(0o700)
        yield folder


def _lock(folder: Path) -> FileLock:
    return FileLock(f"{folder}.lock", timeout=0)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        os.unlink(f"{folder}.lock")
