"""A TSV or CSV file with a row for each sentence pair."""

import logging
import re
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.prepare.input.cells import DELIMITERS, Row, read_table_lines, split_rows, usual_width
from mmt_plugin.prepare.input.columns import BOX, Columns, Positions

logger = logging.getLogger(__name__)

SAMPLED_LINES = 200
MAX_ROWS_ABOVE_HEADER = 30
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_table(path: Path, columns: Columns) -> tuple[list[int], dict[str, list[str]]]:
    """Each row's line in the file, and the columns that it has of "source", "target" and "image"."""
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save its sheet as CSV UTF-8, and give that file.")
    lines = read_table_lines(path)
    delimiter = _find_delimiter(lines[:SAMPLED_LINES], columns, path)
    rows = split_rows(lines, delimiter, path)
    _, header = columns.find_header(rows[:MAX_ROWS_ABOVE_HEADER])
    if header:
        rows = _below(header, rows, path)
    if not rows:
        raise InputError(f"{path} holds no sentences. Write one pair in each row.")
    place = f"{path}, line {(header or rows[0]).line}"
    if header:
        positions = columns.of_header(header, rows[:SAMPLED_LINES], place)
        _check_widths(header, rows, delimiter, path)
    else:
        _check_widths(None, rows, delimiter, path)
        positions = columns.without_header(rows[:SAMPLED_LINES], place)
    if "source" not in positions:
        raise InputError(f"{place}: no column is named {columns.source_language} or source. Name one so.")
    # Two stray quotes make one cell of the rows between them.
    if spanning := [row.line for row in rows if any("\n" in cell for cell in row.cells)]:
        logger.warning(
            f"{path}: {len(spanning):,} rows, the first at line {spanning[0]}, have line breaks within "
            "quotes. These are read as spaces."
        )
    cells: dict[str, list[str]] = {
        role: [row.cells[positions[role]] for row in rows]
        for role in ("source", "target")
        if role in positions
    }
    if "image" in positions:
        cells["image"] = [_picture(row, positions, path) for row in rows]
    return [row.line for row in rows], cells


def has_header(path: Path, columns: Columns) -> bool:
    """Whether this is a .tsv or .csv file in which a row names the source and another column."""
    if not path.is_file() or not {".tsv", ".csv"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    lines = read_table_lines(path)[:MAX_ROWS_ABOVE_HEADER]
    rows = (row for delimiter in DELIMITERS for row in split_rows(lines, delimiter, path, strict=False))
    return any(columns.named_in(row.cells).keys() > {"source"} for row in rows)


def _find_delimiter(lines: list[str], columns: Columns, path: Path) -> str:
    """That with which a header names the most columns, or else that with which the rows are alike."""
    readings = {delimiter: split_rows(lines, delimiter, path, strict=False) for delimiter in DELIMITERS}
    named = {d: columns.find_header(rows[:MAX_ROWS_ABOVE_HEADER]) for d, rows in readings.items()}
    endings = {suffix.lower() for suffix in path.suffixes}
    # A single column shows no delimiter, but a CSV file still has its quotes.
    unseen = (
        min(",;", key=lambda d: sum(len(row.cells) for row in readings[d])) if ".csv" in endings else "\t"
    )
    if headers := {d: (count, len(header.cells)) for d, (count, header) in named.items() if header}:
        return max(headers, key=lambda delimiter: (*headers[delimiter], delimiter == unseen))
    if endings & {f".{columns.source_language.lower()}"} and not endings & {".csv", ".tsv"}:
        return "\t"  # plain sentences, which may all hold a comma
    ragged = {}
    for delimiter, rows in readings.items():
        width, others = usual_width(rows)
        if width > 1 and 2 * others <= len(rows):
            ragged[delimiter] = others, width != len(columns.given)
    if "\t" in ragged or not ragged:
        return "\t" if ragged else unseen
    if ragged.get(",") == ragged.get(";"):
        raise InputError(
            f"{path}, line {readings[','][0].line}: the cells may be separated by commas or by semicolons. "
            "Add a header that names the columns."
        )
    return min(ragged, key=ragged.__getitem__)


def _below(header: Row, rows: list[Row], path: Path) -> list[Row]:
    """The rows under the header. What is above it must not be a pair, and it must not come again."""
    index = rows.index(header)
    for row in rows[:index]:
        if row.filled >= max(2, header.filled):
            raise InputError(
                f"{path}, line {row.line}: this looks like a sentence pair, but the header is below it, at "
                f"line {header.line}. Move it under the header, or delete it."
            )
    if index:
        logger.info(
            f"{path}: the header is at line {header.line}, and the text above it is taken as a title."
        )
    for row in rows[index + 1 :]:
        if row.cells == header.cells and header.filled > 1:
            raise InputError(f"{path}, line {row.line}: the header comes again. Delete this line.")
    return rows[index + 1 :]


def _check_widths(header: Row | None, rows: list[Row], delimiter: str, path: Path) -> None:
    """A row with another number of cells may have them in the wrong columns, even if the last is empty."""
    width, ragged = usual_width(rows)
    if header:
        # Every row may end with a delimiter that the header lacks, or the other way round.
        shared = min(width, len(header.cells))
        if ragged or any(cell.strip() for row in (header, *rows) for cell in row.cells[shared:]):
            width = len(header.cells)
    for row in rows:
        if len(row.cells) != width:
            name = DELIMITERS[delimiter]
            too_many = "Replace any tab in a sentence" if name == "tab" else f"Quote any cell with a {name}"
            fix = too_many if len(row.cells) > width else f"Separate the cells by {name}s, empty ones too"
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} cell{'s' * (len(row.cells) > 1)}, but "
                f"{'the header has' if header else 'other rows have'} {width}. {fix}."
                + " A title needs a header below it."
                * (not header and row is rows[0])
            )


def _picture(row: Row, positions: Positions, path: Path) -> str:
    """A row's picture name, with its box as a region."""
    name = row.cells[positions["image"]].strip()
    box = [row.cells[positions[role]].strip() for role in BOX if role in positions]
    if not name or not any(box):
        return name
    # 1,024 may group thousands, and so may 1.024 among whole numbers. 10,5 has a decimal comma.
    grouped = "." in "".join(box) and all(re.fullmatch(r"[0-9]+|[1-9]\.[0-9]{3}", number) for number in box)
    if grouped or not all(re.fullmatch(r"-?[0-9]+(\.[0-9]+|,[0-9]{1,2})?", number) for number in box):
        raise InputError(
            f"{path}, line {row.line}: the box is {', '.join(map(repr, box))}. Give x, y, width and height "
            "as plain numbers of pixels, or leave all four empty for the whole picture."
        )
    return f"{name}#xywh={','.join(number.replace(',', '.') for number in box)}"
