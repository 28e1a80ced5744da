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
    "x": ("x",),
    "y": ("y",),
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
        names, positions = [_plain(cell) for cell in cells], {}
        for role in _NAMES:
            for name in self._names(role):
                if name in names:
                    positions[role] = names.index(name)
                    break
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

    def of_header(self, header: Row, place: str) -> Positions:
        """place: the header's, for messages."""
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
        return positions | given if len(self.given) == len(names) else positions

    def without_header(self, rows: Sequence[Row], place: str) -> Positions:
        """place: the first row's, for messages."""
        first, header = rows[0].cells, f"{self.source_language}, {self.target_language} and image"
        fix = (
            f"Name them {header} in a header, or give their order in --columns, such as image,source,target."
        )
        if all(map(_is_header_cell, first[:2])) or (not self.given and _stands_out(rows)):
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


def _is_header_cell(cell: str) -> bool:
    """Such as "French", "fr" or "Source text"."""
    words = re.findall(r"[^\W_]+", cell.lower())
    return bool(words) and all(word in _HEADER_WORDS or word in _LANGUAGES for word in words)


def _stands_out(rows: Sequence[Row]) -> bool:
    """Whether the first row is of single words, above rows of sentences."""
    single_words = [all(re.fullmatch(r"[\w\"()-]*", cell.strip()) for cell in row.cells[:2]) for row in rows]
    return single_words[0] and len(rows) > 1 and sum(single_words[1:]) <= len(rows) // 10
