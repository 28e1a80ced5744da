"""Which row of someone's array belongs to which line of a split."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.features.convert.sources import FeatureArray
from mmt_plugin.features.lists import (
    BLANK_LINE,
    bare_name,
    loosely,
    number_pictures,
    settle_faults,
    without_suffix,
)
from mmt_plugin.files import PathLike


@dataclass(frozen=True)
class Matching:
    rows: NDArray[np.int32]  # each line's picture; -1 for none
    ids: list[str] | None  # each picture's name
    copies: list[list[tuple[int, int]]]  # for each source, its (row, picture) pairs in rising order
    own_rows: list[list[int]] | None = None  # for each source, each line's own row, if the order tells it

    @property
    def pictures(self) -> int:
        return int(self.rows.max()) + 1

    @cached_property
    def boxes(self) -> bool:
        """Whether several pictures have one name."""
        return len(set(self.ids or ())) < len(self.ids or ())

    def by_boxes(self) -> "Matching":
        """The same lines, where rows of one name are different parts of a picture: each keeps its own row."""
        assert self.own_rows and self.ids
        apart = _numbered(self.own_rows, list(zip(*self.own_rows, strict=True)), self.rows >= 0)
        names = dict(zip(apart.rows.tolist(), self.rows.tolist(), strict=True))
        return replace(apart, ids=[self.ids[names[picture]] for picture in range(apart.pictures)])


def match_lines(
    sources: list[FeatureArray], listed: list[str] | None, picture_list: PathLike | None, allow_missing: bool
) -> Matching:
    """Pair rows with lines: by name if the sources name their rows, and otherwise by position.

    listed: each line's picture name, as read from `picture_list`. Without it the lines are the source's own.
    """
    named = [source for source in sources if source.names is not None]
    if listed is None:
        own = [_line_names(source) for source in named]
        if not own:
            return _by_position(sources, None)
        if len(own) == 1 or own[0] == own[1]:
            return _by_position(sources, own[0])
        raise InputError(
            f"{named[0].array.label} and {named[1].array.label} do not name the same pictures in the same "
            "order. Give the split's pictures in --list."
        )
    if named:
        return _by_name(sources, named[0], listed, str(picture_list), allow_missing)
    for source in sources:
        if (count := len(_line_rows(source))) != len(listed):
            raise InputError(
                f"{picture_list} has {len(listed):,} lines, but {source.array.label} has {count:,} rows, "
                "without names. Give the list that belongs to it; to select, repeat or reorder rows, "
                "give that list in --names and the split's in --list."
            )
    settle_faults(listed, {"": BLANK_LINE}, f"{picture_list} have no picture", allow_missing)
    return _by_position(sources, listed)


def _line_rows(source: FeatureArray) -> list[int]:
    return list(range(source.array.shape[0])) if source.line_rows is None else source.line_rows.tolist()


def _line_names(source: FeatureArray) -> list[str]:
    names = source.names or []
    if "" in names:
        raise InputError(
            f"{source.array.label}: row {names.index('')} has a blank name. Correct it with --names."
        )
    return [names[row] if row >= 0 else "" for row in _line_rows(source)]


def _by_position(sources: list[FeatureArray], names: list[str] | None) -> Matching:
    tables = [_line_rows(source) for source in sources]
    if len(tables[0]) != len(tables[-1]):
        raise InputError(
            f"{sources[0].array.label} has {len(tables[0]):,} lines, but {sources[-1].array.label} has "
            f"{len(tables[-1]):,}. Give the features of one split."
        )
    lines = list(zip(*tables, strict=True))
    present = [min(line) >= 0 and bool(not names or names[index]) for index, line in enumerate(lines)]
    if not any(present):
        raise InputError(f"No line of {sources[0].array.label} has a picture. Give other features.")
    if not names:
        return _numbered(tables, lines, present)
    names = [without_suffix(name) for name in names]
    ids = list(dict.fromkeys(compress(names, present)))
    return replace(_numbered(tables, names, present), ids=ids, own_rows=tables)


def _numbered(tables: list[list[int]], keys: Sequence[Hashable], present: Iterable[bool]) -> Matching:
    """Lines with the same key share a picture. tables: for each source, each line's row."""
    rows, _ = number_pictures(key if there else None for key, there in zip(keys, present, strict=True))
    copies = [
        sorted({(row, picture) for row, picture in zip(table, rows.tolist(), strict=True) if picture >= 0})
        for table in tables
    ]
    return Matching(rows, None, copies)


def _by_name(
    sources: list[FeatureArray],
    named: FeatureArray,
    listed: list[str],
    picture_list: str,
    allow_missing: bool,
) -> Matching:
    faults = {"": BLANK_LINE}
    found = []
    for source in sources:
        if source.names is None and source.array.shape[0] != named.array.shape[0]:
            raise InputError(
                f"{source.array.label} has {source.array.shape[0]:,} rows without names, but "
                f"{named.array.label} has {named.array.shape[0]:,}. Give features of the same pictures."
            )
        found.append(_look_up(listed, source.names or named.names or [], source.array.label, faults))
    if all(name in faults for name in listed):
        raise InputError(
            f"No picture of {picture_list} (such as {next(filter(None, listed))}) is in {named.array.label}, "
            f"whose first is {(named.names or [''])[0]}. Give the right list, or name the rows with --names."
        )
    settle_faults(listed, faults, f"{picture_list} have no features", allow_missing)
    # Two spellings of a name are one picture, so a picture is known by the name that its rows bear.
    row_names = sources[0].names or named.names or []
    keys = {name: without_suffix(row_names[rows[0]]) for name, rows in found[0].items() if name not in faults}
    rows, pictures = number_pictures(map(keys.get, listed))
    numbers = {name: picture for name, picture in zip(listed, rows.tolist(), strict=True) if picture >= 0}
    spellings = {key: without_suffix(name) for name, key in reversed(keys.items())}
    copies = [
        sorted({(row, picture) for name, picture in numbers.items() for row in rows_of[name]})
        for rows_of in found
    ]
    own = [_own_rows([None if name in faults else rows_of[name] for name in listed]) for rows_of in found]
    return Matching(rows, [spellings[key] for key in pictures], copies, own if all(own) else None)


def _own_rows(lines: list[list[int] | None]) -> list[int]:
    """Each line's own row of those that bear its name, or -1. Empty unless that is beyond doubt.

    It is if no name has two rows, or if the lines name all their rows once each, in the rows' order.
    """
    named = [rows for rows in lines if rows]
    own = [rows[0] for rows in named]
    if any(rows[1:2] for rows in named):
        in_order = sorted(
            (row, first) for first, rows in dict(zip(own, named, strict=True)).items() for row in rows
        )
        if [first for _, first in in_order] != own:
            return []
        own = [row for row, _ in in_order]
    left = iter(own)
    return [next(left) if rows else -1 for rows in lines]


def _look_up(listed: list[str], names: list[str], label: str, faults: dict[str, str]) -> dict[str, list[int]]:
    """The rows that bear each listed name. The reason for a name that has none is added to `faults`."""
    exact, loose = defaultdict(list), defaultdict(list)
    for row, name in enumerate(names):
        exact[name].append(row)
    for name in exact:
        loose[bare_name(name)].append(name)
    found = {}
    for name in dict.fromkeys(filter(None, listed)):
        if name in exact:
            found[name] = exact[name]
            continue
        near = [other for other in loose[bare_name(name)] if _same_place(other, name)]
        matches = [other for other in near if without_suffix(other) == without_suffix(name)] or near
        if len({*map(without_suffix, matches)}) == 1:
            found[name] = sorted(row for match in matches for row in exact[match])
        else:
            faults[name] = f"could be {' or '.join(matches[:5])}" if matches else f"not in {label}"
    return found


def _same_place(one: str, other: str) -> bool:
    """Whether one name's folders end the other's: train/1.jpg may be data/train/1.jpg, but not val/1.jpg."""
    ours, theirs = (
        loosely(name).replace("\\", "/").removeprefix("./").split("/")[:-1] for name in (one, other)
    )
    return all(a == b for a, b in zip(reversed(ours), reversed(theirs), strict=False))
