"""Copying the rows of someone's arrays into a feature file, and checking them on the way."""

import hashlib
import logging
import math
from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np

from mmt_plugin.errors import InputError
from mmt_plugin.features.convert.arrays import Array
from mmt_plugin.features.convert.layouts import RowLayout
from mmt_plugin.features.convert.matching import Matching
from mmt_plugin.features.lists import some
from mmt_plugin.features.store import Features, all_finite, describe_fault
from mmt_plugin.features.writer import RowWriter
from mmt_plugin.progress import progress

logger = logging.getLogger(__name__)

BLOCK_BYTES, MAX_BLOCK_BYTES = 16 << 20, 512 << 20


class DifferentRowsError(InputError):
    """Rows that were taken for copies of one picture differ."""


def copy_rows(
    arrays: list[Array], layouts: list[RowLayout], matching: Matching, writer: RowWriter, allow_missing: bool
) -> None:
    """Write each picture's features. Rows of zeros are how other programs leave a picture out."""
    rows = matching.rows.copy()
    for array, layout, copies in zip(arrays, layouts, matching.copies, strict=True):
        with progress(f"Importing {layout.kind}", len(copies)) as advance:
            empty = _copy(array, layout, copies, matching, writer, advance)
        if not empty:
            continue
        rows[np.isin(rows, list(empty.values()))] = -1
        problem = f"{array.label} is all zeros in row {some(list(empty))}"
        if not allow_missing or rows.max() < 0:
            raise InputError(
                f"{problem}, as where a picture was missing or the extraction stopped. Compute them again"
                + (", or give --allow-missing-images to go on without." if rows.max() >= 0 else ".")
            )
        logger.warning("%s. Their lines are marked as having no picture.", problem)
    writer.write_rows(rows)


def _copy(
    array: Array,
    layout: RowLayout,
    copies: list[tuple[int, int]],
    matching: Matching,
    writer: RowWriter,
    advance: Callable[[float], None],
) -> dict[int, int]:
    """Copy each picture's first row, and check that any later one is the same. Returns the pairs of zeros."""
    first_rows: dict[int, int] = {}
    empty: dict[int, int] = {}
    ids, contents = matching.ids or [], []
    for block in _blocks(array, copies):
        start = block[0][0]
        stored = layout.arrange(array.read(start, block[-1][0] + 1))
        for row, picture in block:
            name = f" ({ids[picture]})" if ids else ""
            with np.errstate(over="ignore"):
                values = np.ascontiguousarray(stored[row - start], dtype=np.float16)
            if not all_finite(values):
                raise InputError(
                    f"{array.label}: row {row}{name} holds {describe_fault(stored[row - start])}. "
                    "Compute it again, or scale all features down if they are too large."
                )
            if first_rows.setdefault(picture, row) == row:
                writer.write(layout.kind, picture, values[None])
                if not values.view(np.uint16).max():
                    empty[row] = picture
                elif matching.boxes:
                    contents.append((ids[picture], hashlib.sha256(values.data).digest()))
            elif not _alike(values, writer.read(layout.kind, picture, layout.shape)):
                raise DifferentRowsError(
                    f"{array.label}: rows {first_rows[picture]} and {row} have one name{name} but different "
                    "features, and nothing tells which a line means. Name them in --list once each and in "
                    "their order, or give each a name of its own with --names."
                )
        advance(len(block))
    _check_boxes(array, contents)
    return empty


def _check_boxes(array: Array, contents: list[tuple[str, bytes]]) -> None:
    """Refuse rows that repeat about as often as their names, but in other places. contents: name, digest."""
    different = len(set(contents))
    names, rows = (len({content[side] for content in contents}) for side in (0, 1))
    if 0 < different - names <= 2 * (different - rows):
        raise InputError(
            f"{array.label}: rows with one name differ, while rows with different names are the same, "
            "so the names are not theirs. Give the list that belongs to these rows."
        )


def _blocks(array: Array, copies: list[tuple[int, int]]) -> Iterator[list[tuple[int, int]]]:
    """Runs of rows to read at once. They follow the file's chunks, so that each is unpacked once."""
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    chunks = max(1, BLOCK_BYTES // (row_bytes * array.chunk_rows))
    size = max(1, min(chunks * array.chunk_rows, MAX_BLOCK_BYTES // row_bytes))
    for _, block in groupby(copies, key=lambda copy: copy[0] // size):
        yield list(block)


def _alike(one: Features, other: Features) -> bool:
    """Whether two rows differ only as one picture's do from batch to batch on a GPU."""
    ours, theirs = one.astype(np.float32), other.astype(np.float32)
    return bool(np.linalg.norm(ours - theirs) <= 0.02 * np.linalg.norm(ours))
