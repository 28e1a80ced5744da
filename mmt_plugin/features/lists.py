"""A split's lines: the list that names each one's picture, and the source text beside it."""

import logging
import os
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.features.regions import split_region
from mmt_plugin.features.sentences import TextRecord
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


def read_split(path: PathLike, text: PathLike | None) -> tuple[list[str], TextRecord]:
    """Each line's picture name, and the record of the source text if that is given."""
    if text is None:
        return read_names(path), TextRecord()
    sentences = list(iter_lines(text))
    names = read_names(path, expected=count_written(sentences))
    return names, fit_text(sentences, text, len(names), path)


def count_written(lines: Sequence[str]) -> int:
    """The number of lines without the blank ones at the end."""
    return next((count for count in range(len(lines), 0, -1) if lines[count - 1].strip()), 0)


def fit_text(sentences: list[str], text: PathLike, lines: int, other: PathLike) -> TextRecord:
    """The record of the sentences of `text` for the `lines` lines of `other`. Blank ones may be left over."""
    if not count_written(sentences) <= lines <= len(sentences):
        refuse_control_characters(sentences, text)
        raise InputError(
            f"{text} has {len(sentences):,} lines, but {other} has {lines:,}. "
            "Give the source text of the same split: one sentence for each picture."
        )
    return TextRecord.of(sentences[:lines])


def number_pictures(lines: Iterable[Picture | None]) -> tuple[NDArray[np.int32], list[Picture]]:
    """Each line's row (-1 for None), and the different pictures in the order of their first lines."""
    seen: dict[Picture, int] = {}
    rows = [-1 if picture is None else seen.setdefault(picture, len(seen)) for picture in lines]
    return np.array(rows, dtype=np.int32), list(seen)


def settle_faults(
    names: list[str], reasons: dict[str, str], what: str, allow_missing: bool, numbers: Sequence[int] = ()
) -> None:
    """Refuse the lines whose name has a reason against it, all in one message; or warn of them.

    what: the end of the sentence "3 of the 20 lines of ...". numbers: the lines', if not 1, 2, 3...
    """
    numbered = list(zip(numbers or range(1, len(names) + 1), names, strict=True))
    lines = sum(name in reasons for name in names)
    if not lines:
        return
    summary = f"{lines:,} of the {len(names):,} lines of {what}"
    if not allow_missing or lines == len(names):
        fix = (
            "" if lines == len(names) else ", or give --allow-missing-images to go on without their pictures"
        )
        raise InputError(f"{summary}:\n{_list_faults(numbered, reasons, lines)}\nFix them{fix}.")
    listing = _list_faults(numbered, reasons, MAX_LISTED_IN_WARNING)
    logger.warning("%s, and are marked as having no picture:\n%s", summary, listing)


def _list_faults(numbered: list[tuple[int, str]], reasons: dict[str, str], limit: int) -> str:
    places: dict[str, list[int]] = {}
    for number, name in numbered:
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
