"""The error that users see as one message, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Something that the user gave is wrong. The message names the file, the place and the fix."""


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote in a message."""
    return str(error).strip().partition("\n")[0].partition(". ")[0][:200].rstrip(".:") or type(error).__name__


def damaged(name: object, sign: object) -> InputError:
    """The error for a file of the right type that is not whole. sign: how that showed."""
    return InputError(f"{name} is damaged or cut short ({sign}). Download or copy it again.")


@contextmanager
def as_damage(name: object, *errors: type[Exception]) -> Iterator[None]:
    """Take a library's `errors`, raised while it reads a file, for damage to that file."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise damaged(name, error) from None
