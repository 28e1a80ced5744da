"""No output ever replaces an input.

Nobody lists the inputs. Within `guard_inputs`, `files.open_raw` reports each file that is read and
`files.atomic_path` each that is written, and whichever comes second is refused. Files are compared by
device and inode, so links and other spellings of a path make no difference.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from mmt_plugin.errors import InputError

_Path = str | os.PathLike[str]
_Identity = tuple[int, int]


@dataclass
class _Job:
    inputs: dict[_Identity, str] = field(default_factory=dict)
    outputs: dict[_Identity, _Path] = field(default_factory=dict)


_job: ContextVar[_Job | None] = ContextVar("job", default=None)


@contextmanager
def guard_inputs() -> Iterator[None]:
    """Treat a block, or a decorated function, as one job. One within another is a part of it."""
    token = _job.set(_job.get() or _Job())
    try:
        yield
    finally:
        _job.reset(token)


def protect(*paths: _Path | None) -> None:
    """Count files among the job's inputs. Only those that it names but may never open need this call."""
    job = _job.get() or _Job()
    for path in filter(None, paths):
        if identity := _identity(path):
            job.inputs[identity] = os.path.realpath(path)
            # Once an output is written, the number of the file that it replaced is free for another.
            if identity in job.outputs and _identity(job.outputs[identity]) == identity:
                raise _would_be_lost(job.outputs[identity])


def unprotect(path: _Path) -> None:
    """Let the job renew a record of its own that it has read."""
    if (job := _job.get()) and (identity := _identity(path)):
        job.inputs.pop(identity, None)


def protected_files() -> tuple[str, ...]:
    """The job's inputs so far, for a result that is written later to `protect` again."""
    return tuple((_job.get() or _Job()).inputs.values())


def reserve_outputs(*paths: _Path | None) -> None:
    """Name outputs before the slow work, so that a clash is refused at once and not when they are written."""
    job, places = _job.get() or _Job(), set()
    for path in filter(None, paths):
        if os.path.isdir(path):
            raise InputError(f"{path} is a folder. Give the name of the file to write.")
        identity = _identity(path)
        if identity in job.inputs or os.path.realpath(path) in places:
            raise _would_be_lost(path)
        places.add(os.path.realpath(path))
        if identity:
            job.outputs[identity] = path


def _identity(path: _Path) -> _Identity | None:
    """None for what can't be lost: a device, a pipe or no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _would_be_lost(path: _Path) -> InputError:
    return InputError(f"{path} is also an input or another output, and would be lost. Give it another name.")
