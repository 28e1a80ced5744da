"""The splits that --train, --valid and --test name, each from a table or from files with a prefix."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.features.lists import count_written, read_names, refuse_control_characters
from mmt_plugin.files import PathLike, iter_lines
from mmt_plugin.prepare.input.columns import Columns
from mmt_plugin.prepare.input.table import read_table

_NAMED = re.compile(r"([^/=]*)=(.+)", re.DOTALL)
_COMPRESSED = ("", ".gz", ".bz2", ".xz", ".zst")


@dataclass(frozen=True)
class Split:
    """N lines of raw text, each with single spaces between its words.

    role: "train", "valid" or "test". pictures: their names; "" is none.
    listed_in, numbers: the file that names the pictures, and each line's number in it.
    """

    name: str
    role: str
    source: list[str]
    target: list[str] | None
    pictures: list[str] | None
    listed_in: Path
    numbers: Sequence[int]

    @property
    def sides(self) -> list[list[str]]:
        return [self.source] if self.target is None else [self.source, self.target]

    @property
    def feature_file(self) -> str:
        return f"{self.name}.features.h5"

    def prefixes(self, languages: Sequence[str]) -> list[str]:
        """Those of its binarised files, one for each side that it has."""
        return [f"{self.name}.{'-'.join(languages)}.{language}" for language in languages[: len(self.sides)]]


def read_splits(given: dict[str, Sequence[PathLike]], columns: Columns, with_pictures: bool) -> list[Split]:
    """given: each role's `FILE` or `NAME=FILE` values."""
    places: dict[str, tuple[str, str, Path]] = {}
    for role, values in given.items():
        for number, value in enumerate(values):
            name, path = _name_and_path(role, number, os.fspath(value))
            if name.lower() in places:
                raise InputError(
                    f"Two splits are named {name}. Give each further one a name: --{role} NAME={path}."
                )
            places[name.lower()] = name, role, Path(path).expanduser()
    return [
        _from_table(name, role, path, columns, with_pictures)
        if path.exists() and not path.is_dir() and not _side(path, columns.source_language)
        else _from_prefix(name, role, path, columns, with_pictures)
        for name, role, path in places.values()
    ]


def _name_and_path(role: str, number: int, value: str) -> tuple[str, str]:
    named = None if os.path.exists(value) else _NAMED.fullmatch(value)
    # fairseq trains on train, train1, train2... together.
    usual = f"train{number or ''}" if role == "train" else role
    name, path = named.groups() if named else (usual, value)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name):
        raise InputError(f"--{role} {value}: a split's name may hold only letters, digits, _ and -.")
    if name != usual and (role == "train" or re.fullmatch(r"(train|valid)\d*", name)):
        raise InputError(
            f"--{role} {value}: fairseq trains on the splits train, train1, ... and validates on valid, "
            f"valid1, ... {'Leave the name out' if role == 'train' else 'Choose another name'}."
        )
    return name, path


def _from_table(name: str, role: str, path: Path, columns: Columns, with_pictures: bool) -> Split:
    numbers, cells = read_table(path, columns)
    source, target = _spaced(cells["source"]), _spaced(cells.get("target", ()))
    if not any(target) and role != "test":
        raise InputError(
            f"{path} has no translations, and only a test set may lack them. Put them in a column named "
            f"{columns.target_language} or target."
        )
    for number, has_source, has_target in zip(
        numbers, source, target if any(target) else source, strict=True
    ):
        if not (has_source and has_target):
            raise _half_a_pair(path, number, "target" if has_source else "source")
    if with_pictures and not any(cells.get("image", ())):
        raise InputError(f"{path} names no pictures. Put their names in a column named image.")
    return Split(name, role, source, target if any(target) else None, cells.get("image"), path, numbers)


def _from_prefix(name: str, role: str, prefix: Path, columns: Columns, with_pictures: bool) -> Split:
    languages = columns.source_language, columns.target_language
    source_path, target_path, listed_in = (_side(prefix, ending) for ending in (*languages, "images"))
    if not source_path:
        raise InputError(
            f"--{role} {prefix}: there is no such table, and no {prefix}.{languages[0]}. Check the path."
        )
    if not target_path and role != "test":
        raise InputError(f"{prefix}.{languages[1]}: no such file. Only a test set may lack its translations.")
    if not listed_in and with_pictures:
        raise InputError(f"{prefix}.images: no such file. Write each line's picture name in it.")
    source = _read_sentences(source_path)
    if not source:
        raise InputError(f"{source_path} holds no sentences. Write one on each line.")
    target = _read_sentences(target_path) if target_path else None
    pictures = read_names(listed_in, expected=len(source)) if listed_in else None
    for path, lines in ((target_path, target), (listed_in, pictures)):
        if lines is not None and len(lines) != len(source):
            raise InputError(
                f"{source_path} has {len(source):,} lines, but {path} has {len(lines):,}. Line i of each "
                "file must be of the same pair: find the line that is missing or broken in two."
            )
    for number, (has_source, has_target) in enumerate(zip(source, target or source, strict=True), 1):
        if bool(has_source) != bool(has_target):
            lacking = (target_path, "target") if has_source else (source_path, "source")
            raise _half_a_pair(lacking[0], number, lacking[1])
    return Split(name, role, source, target, pictures, listed_in or source_path, range(1, len(source) + 1))


def _side(prefix: Path, ending: str) -> Path | None:
    return next(filter(Path.is_file, (Path(f"{prefix}.{ending}{packed}") for packed in _COMPRESSED)), None)


def _read_sentences(path: Path) -> list[str]:
    lines = list(iter_lines(path))
    refuse_control_characters(lines, path)
    return _spaced(lines[: count_written(lines)])


def _spaced(lines: Sequence[str]) -> list[str]:
    return [" ".join(line.split()) for line in lines]


def _half_a_pair(path: Path | None, line: int, side: str) -> InputError:
    return InputError(
        f"{path}, line {line}: the {side} sentence is missing. Add it, or delete the whole pair."
    )
