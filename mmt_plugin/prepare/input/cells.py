"""From the lines of a CSV or TSV file to its rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mmt_plugin.errors import InputError
from mmt_plugin.features.lists import refuse_control_characters
from mmt_plugin.files import PathLike, read_lines

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon"}

_QUOTED_CELL = re.compile(r'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])')


class Row(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def read_table_lines(path: PathLike) -> list[str]:
    lines = read_lines(path)
    # Excel for the Mac ends lines with a carriage return. Among line feeds, one is a break within a cell.
    lines = lines[0].split("\r") if len(lines) == 1 else [line.replace("\r", " ") for line in lines]
    refuse_control_characters(lines, path)
    return lines


def split_rows(lines: Sequence[str], delimiter: str, path: PathLike, strict: bool = True) -> list[Row]:
    """The rows that are not empty. Unless `strict`, quotes that do not close are let pass."""
    return _tab_rows(lines, path) if delimiter == "\t" else list(_csv_rows(lines, delimiter, path, strict))


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have another."""
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0] if rows else (0, 0)
    return width, len(rows) - count


def _csv_rows(lines: Sequence[str], delimiter: str, path: PathLike, strict: bool) -> Iterator[Row]:
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, strict=strict, skipinitialspace=delimiter != "\t")
    start = 1
    try:
        for cells in reader:
            if (row := Row(start, cells)).filled:
                yield row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a cell starts with a quote that does not end it ({error}). Put the whole "
            'cell in quotes and double those inside, as in """Stop,"" he said.", or use tabs between cells.'
        ) from None


def _tab_rows(lines: Sequence[str], path: PathLike) -> list[Row]:
    """Spreadsheets quote a TSV's cells as in CSV. Other programs quote nothing, so their quotes are text.

    A file is one or the other throughout, and is a spreadsheet's only if it shows signs of that.
    """
    plain = [row for n, line in enumerate(lines, 1) if (row := Row(n, line.split("\t"))).filled]
    parts = _QUOTED_CELL.split("\n".join(lines))
    quoted, rest = parts[1::2], "".join(parts[::2])
    if not quoted or '"' in rest or max(map(len, quoted)) >= csv.field_size_limit():
        return plain
    unquoted = list(_csv_rows(lines, "\t", path, strict=True))
    if (ragged := usual_width(unquoted)[1]) != (ragged_if_plain := usual_width(plain)[1]):
        return unquoted if ragged < ragged_if_plain else plain
    has_doubled_quotes = any('""' in cell or not cell for cell in quoted)
    quotes_all_text = not any(map(str.isalpha, rest))
    quotes_commas = "," not in rest and all("," in cell and "\t" not in cell for cell in quoted)  # as Excel
    return unquoted if has_doubled_quotes or quotes_all_text or quotes_commas else plain
