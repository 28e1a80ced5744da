"""Which of a table's columns holds what: by its header, by --columns, or by their usual order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mmt_plugin.errors import InputError
from mmt_plugin.features.lists import is_picture_name
from mmt_plugin.prepare.input.cells import Row
from mmt_plugin.settings import suggestion
from mmt_plugin.text.languages import base_language

Positions = dict[str, int]  # each role's column

USUAL_ORDER = ("source", "target", "image")
BOX = ("x", "y", "width", "height")
IGNORED = "-"

# Each role's names in a header. Of several that a header has, the first here wins.
_NAMES = {
    "source": ("source", "src"),
    "target": ("target", "tgt", "trg"),
    "image": ("image", "images", "picture", "pictures", "img", "photo", "image_name", "image_file"),
    "x": ("x", "left"),
    "y": ("y", "top"),
    "width": ("width", "w"),
    "height": ("height", "h"),
}
_FURTHER_IMAGE_NAMES = ("image_path", "filename", "file_name", "file", "image_id")
_LANGUAGES = dict(
    pair.split(":")
    for pair in "ar:arabic bn:bengali cs:czech de:german en:english es:spanish fr:french ha:hausa hi:hindi "
    "it:italian ja:japanese ko:korean ml:malayalam nl:dutch or:odia pl:polish pt:portuguese ru:russian "
    "tr:turkish uk:ukrainian zh:chinese".split()
)
_HEADER_WORDS = {*_NAMES["source"], *_NAMES["target"], *_LANGUAGES.values()} | set(
    "text sentence caption translation reference".split()
)


@dataclass(frozen=True)
class Columns:
    """given: the names in --columns, or none."""

    source_language: str
    target_language: str
    given: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = [name for role in _NAMES for name in self._names(role)]
        for name in self.given:
            if name != IGNORED and _plain(name) not in known:
                raise InputError(
                    f"--columns names {name!r}. {suggestion(name, [*USUAL_ORDER, *BOX])} "
                    f"Write {IGNORED} for a column to ignore."
                )
        positions = self.named_in(self.given)
        if self.given and "source" not in positions:
            raise InputError("--columns names no source. Give the order, such as image,source,target.")
        if len(positions) < len(self.given) - self.given.count(IGNORED):
            raise InputError(
                "--columns must name each column once, and a box by all of image,x,y,width,height."
            )

    def named_in(self, cells: Sequence[str]) -> Positions:
        """The columns that a row would name if it were the header."""
        positions = self._all_named_in(cells)
        has_box = positions.keys() >= {"image", *BOX}
        return {role: column for role, column in positions.items() if has_box or role not in BOX}

    def find_header(self, rows: Sequence[Row]) -> tuple[int, Row | None]:
        """The row that names the most of source, target and picture, after their number."""
        best: tuple[int, Row | None] = (0, None)
        for index, row in enumerate(rows):
            roles = self.named_in(row.cells).keys() & set(USUAL_ORDER)
            # Among sentence pairs, one cell that says "target" is a caption.
            among_pairs = len(roles) == 1 and any(above.filled > 1 for above in rows[:index])
            if roles - {"image"} and len(roles) > best[0] and not among_pairs:
                best = len(roles), row
        return best

    def of_header(self, header: Row, rows: Sequence[Row], place: str) -> Positions:
        """rows: some of those below it. place: the header's, for messages."""
        positions, names = self.named_in(header.cells), [_plain(cell) for cell in header.cells]
        for column in positions.values():
            if names.count(names[column]) > 1:
                raise InputError(f"{place}: two columns are named {header.cells[column]!r}. Rename one.")
        given = self.named_in(self.given)
        if any(
            (role == other) != (column == elsewhere)
            for role, column in positions.items()
            for other, elsewhere in given.items()
        ):
            raise InputError(f"{place}: the header gives another order than --columns. Leave that flag out.")
        if len(self.given) == len(names):
            return positions | given
        ignore = f"To ignore a column, give all in --columns, with {IGNORED} for that one."
        box = self._all_named_in(header.cells).keys() & set(BOX)
        if "image" in positions and 1 < len(box) < len(BOX) and box & {"x", "y"}:
            raise InputError(f"{place}: a box needs all of the columns {', '.join(BOX)}. {ignore}")
        for column in () if "target" in positions else set(range(len(names))) - set(positions.values()):
            cells = [cell.strip() for row in rows for cell in row.cells[column : column + 1]]
            if 2 * sum(" " in cell and any(map(str.isalpha, cell)) for cell in cells) > len(rows):
                raise InputError(
                    f"{place}: no column is named {self.target_language} or target, and "
                    f"{header.cells[column]!r} holds sentences. Rename it if they are the translations. "
                    f"{ignore}"
                )
        return positions

    def without_header(self, rows: Sequence[Row], place: str) -> Positions:
        """place: the first row's, for messages."""
        first, header = rows[0].cells, f"{self.source_language}, {self.target_language} and image"
        fix = (
            f"Name them {header} in a header, or give their order in --columns, such as image,source,target."
        )
        order = self.named_in(self.given or USUAL_ORDER)
        sides = [order[role] for role in USUAL_ORDER[:2] if role in order]
        if self._begins_with_header([[row.cells[at] for at in sides if at < len(row.cells)] for row in rows]):
            raise InputError(
                f"{place}: {', '.join(map(repr, first[:5]))} looks like a header, but names no column that "
                f"is needed. Name the columns {header}. If it is a sentence, put such a header above it."
            )
        if self.given and len(first) != len(self.given):
            raise InputError(
                f"{place}: {len(first)} cells, but --columns names {len(self.given)}. Name them all, with "
                f"{IGNORED} for a column to ignore."
            )
        if self.given:
            return self.named_in(self.given)
        columns = [
            [row.cells[column] for row in rows if any(map(str.strip, row.cells[column : column + 1]))]
            for column in range(len(first))
        ]
        for column, cells in enumerate(columns):
            pictures = sum(is_picture_name(cell.strip()) for cell in cells)
            words = sum(any(map(str.isalpha, cell)) for cell in cells) - pictures
            fitting = words if column < 2 else pictures if column == 2 else 0
            if cells and 2 * fitting < len(cells):
                raise InputError(
                    f"{place}: there is no header, and the columns are not source, target and picture in "
                    f"this order: column {column + 1} holds {cells[0][:60]!r}. {fix}"
                )
        return dict(zip(USUAL_ORDER, range(len(first)), strict=False))

    def _all_named_in(self, cells: Sequence[str]) -> Positions:
        names = [_plain(cell) for cell in cells]
        found = {role: [names.index(name) for name in self._names(role) if name in names] for role in _NAMES}
        return {role: columns[0] for role, columns in found.items() if columns}

    def _begins_with_header(self, pairs: Sequence[Sequence[str]]) -> bool:
        """Such as "French", "Source text" or "German version", or single words above rows of sentences."""
        words = [set(re.findall(r"[^\W_]+", cell.lower())) for cell in pairs[0]]
        usual = all(cell and cell <= _HEADER_WORDS | _LANGUAGES.keys() for cell in words)
        named = [
            len(cell) <= 3 and cell & set(self._names(role))
            for cell, role in zip(words, USUAL_ORDER, strict=False)
        ]
        single = [all(re.fullmatch(r"[\w\"()-]*", cell.strip()) for cell in pair) for pair in pairs]
        stands_out = single[0] and len(pairs) > 1 and sum(single[1:]) <= len(pairs) // 10
        return bool(words) and (usual or stands_out or (len(named) == 2 and all(named)))

    def _names(self, role: str) -> tuple[str, ...]:
        if role == "image":
            return (*_NAMES[role], *_FURTHER_IMAGE_NAMES)
        if role in BOX:
            return _NAMES[role]
        own, other = self.source_language, self.target_language
        own, other = (own, other) if role == "source" else (other, own)
        base = base_language(own)
        looser = (base, _LANGUAGES.get(base, base)) if base != base_language(other) else ()
        return (_plain(own), *looser, *_NAMES[role])


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().removeprefix("#").strip().lower())
