"""A split's lines: the list that names each one's picture, and the source text beside it."""

import logging
import os
import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.features.regions import split_region
from mmt_plugin.files import PathLike, iter_lines, read_lines

logger = logging.getLogger(__name__)

Picture = TypeVar("Picture", bound=Hashable)

EXTENSIONS = tuple(
    ".jpg .jpeg .jpe .jfif .png .webp .avif .heic .heif .hif .tif .tiff .bmp .gif .ppm .pgm .pbm .jp2".split()
)
MAX_LISTED_IN_WARNING = 20
BLANK_LINE = "blank, so it names no picture"
_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, EXTENSIONS))})#[^/\\.]*$", re.IGNORECASE)


def picture_name(cell: str) -> str:
    """A name without the spaces around it and a spreadsheet's quotes."""
    name = cell.strip()
    if len(name) > 1 and name[0] == name[-1] == '"':
        name = name[1:-1].strip()
    return name


def without_suffix(name: str) -> str:
    """`name.jpg` for `name.jpg#367178`. A region stays, and any other `#` is part of the name."""
    file, region = split_region(name)
    return _SUFFIX.sub(r"\1", file) + region


def is_picture_name(name: str) -> bool:
    """Whether a name ends as a picture's does."""
    return without_suffix(split_region(name)[0]).lower().endswith(EXTENSIONS)


def loosely(name: str) -> str:
    """A name without the differences that copying between systems makes: case, and composed accents."""
    return unicodedata.normalize("NFC", name).lower()


def bare_name(name: str) -> str:
    """A name without folders, case, a picture's extension and its suffix: "Val/12.JPG#3" gives "12"."""
    file, region = split_region(name)
    base = loosely(without_suffix(file)).replace("\\", "/").rpartition("/")[2]
    stem, extension = os.path.splitext(base)
    return (stem if extension in EXTENSIONS else base) + region


def read_names(path: PathLike, expected: int | None = None) -> list[str]:
    """Each line's picture name; "" for a blank line. Blank lines at the end count only up to `expected`."""
    lines = read_lines(path, expected)
    refuse_control_characters(lines, path)
    names = [_listed_name(line) for line in lines]
    if not any(names):
        raise InputError(f"{path} names no picture. Write one picture's name on each line.")
    return names


def _listed_name(line: str) -> str:
    """The whole line, or the only one of its columns that is a picture's name."""
    named = [name for name in map(picture_name, line.split("\t")) if is_picture_name(name)]
    return named[0] if len(named) == 1 else picture_name(line)


def refuse_control_characters(lines: list[str], name: PathLike, first: int = 1) -> None:
    """Refuse a lone carriage return, which ends a line for some programs and not for others, and a NUL."""
    for number, line in enumerate(lines, first):
        if "\r" in line.rstrip() or "\0" in line:
            raise InputError(
                f"{name}, line {number}: a carriage return or a NUL inside the line. "
                "Save the file as UTF-8, with LF or CRLF at the ends of lines."
            )


def count_tokens(text: PathLike) -> list[int]:
    """Each line's number of tokens, as fairseq splits them. Blank lines at the end are kept."""
    return [len(line.split()) for line in iter_lines(text)]


def read_split(path: PathLike, text: PathLike | None) -> tuple[list[str], NDArray[np.int32] | None]:
    """The picture name and, given the source text, the number of tokens of each line."""
    if text is None:
        return read_names(path), None
    counts = count_tokens(text)
    names = read_names(path, expected=len(np.trim_zeros(counts, "b")))
    return names, fit_lengths(counts, text, len(names), path)


def fit_lengths(counts: list[int], text: PathLike, lines: int, other: PathLike) -> NDArray[np.int32]:
    """The token counts of `text` for the `lines` lines of `other`; only blank lines may be left over."""
    if len(counts) < lines or any(counts[lines:]):
        refuse_control_characters(read_lines(text), text)
        raise InputError(
            f"{text} has {len(counts):,} lines, but {other} has {lines:,}. "
            "Give the source text of the same split: one sentence for each picture."
        )
    return np.array(counts[:lines], dtype=np.int32)


def number_pictures(lines: Iterable[Picture | None]) -> tuple[NDArray[np.int32], list[Picture]]:
    """Each line's row (-1 for None), and the different pictures in the order of their first lines."""
    seen: dict[Picture, int] = {}
    rows = [-1 if picture is None else seen.setdefault(picture, len(seen)) for picture in lines]
    return np.array(rows, dtype=np.int32), list(seen)


def settle_faults(names: list[str], reasons: dict[str, str], what: str, allow_missing: bool) -> None:
    """Refuse the lines whose name has a reason against it, all in one message; or warn of them.

    what: the end of the sentence "3 of the 20 lines of ...".
    """
    lines = sum(name in reasons for name in names)
    if not lines:
        return
    summary = f"{lines:,} of the {len(names):,} lines of {what}"
    if not allow_missing or lines == len(names):
        cure = (
            "" if lines == len(names) else ", or give --allow-missing-images to go on without their pictures"
        )
        raise InputError(f"{summary}:\n{_list_faults(names, reasons, lines)}\nMend them{cure}.")
    listing = _list_faults(names, reasons, MAX_LISTED_IN_WARNING)
    logger.warning("%s, and are marked as having no picture:\n%s", summary, listing)


def _list_faults(names: list[str], reasons: dict[str, str], limit: int) -> str:
    places: dict[str, list[int]] = {}
    for number, name in enumerate(names, 1):
        if name in reasons:
            places.setdefault(name, []).append(number)
    entries = [
        f"  line{'s' * (len(numbers) > 1)} {some(numbers)}: {name + ': ' if name else ''}{reasons[name]}"
        for name, numbers in list(places.items())[:limit]
    ]
    if len(places) > limit:
        entries.append(f"  and {len(places) - limit:,} more")
    return "\n".join(entries)


def some(items: list[int] | list[str], limit: int = 10) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more
