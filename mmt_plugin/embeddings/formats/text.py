"""Tables in text: word2vec and fastText `.vec` with a `count dim` line, GloVe without one."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, BinaryIO, cast

import numpy as np

from mmt_plugin.embeddings.formats.base import BLOCK_BYTES, HEAD_BYTES, Matrix, RawBlock, Reader, quoted
from mmt_plugin.errors import InputError
from mmt_plugin.files import MAX_LINE_BYTES, decode_text

HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t\r]*(?:\n|\Z)")
SAMPLE_LINES = 25
# Loading the compiled parser takes longer than reading a small file without it.
COMPILE_AFTER_BYTES = 4 << 20


class _Encoded(io.RawIOBase):
    """The text in a stream, as a stream of UTF-8."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream = stream  # which would close its file if it were collected
        self._texts, self._piece = decode_text(stream, name), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._piece.readinto(buffer)):
            self._piece = io.BytesIO(next(self._texts, "").encode())
            size = self._piece.readinto(buffer)
        return size


def as_utf8(content: BinaryIO, name: str) -> io.BufferedReader:
    """A table's bytes, with a head to peek at. Text that starts with a BOM becomes plain UTF-8.

    No other table is decoded: it may be binary, and published ones hold a few words that are not UTF-8.
    """
    stream = io.BufferedReader(cast(Any, content), HEAD_BYTES)
    if stream.peek().startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.BufferedReader(_Encoded(stream, name), HEAD_BYTES)
    return stream


def read_text(stream: io.BufferedReader, name: str) -> Reader:
    """Open a table with a word and its numbers on each line."""
    head = stream.peek()
    if header := HEADER.match(head):
        count, dim = int(header[1]), int(header[2])
        lines_before = stream.read(header.end()).count(b"\n")
    else:
        count, dim, lines_before = None, usual_dim(head), 0
    return Reader(dim, _blocks(stream, name, dim, lines_before), count)


def usual_dim(head: bytes) -> int:
    """How many numbers end most of the first lines. One line can't tell: it may be the faulty one."""
    lines = sample_lines(head)
    votes = Counter(sum(1 for _ in takewhile(_is_number, reversed(line.split()[1:]))) for line in lines)

    def lines_that_fit(dim: int) -> int:
        fitting = 0
        for line in lines:
            with suppress(ValueError):
                _parse_line(line, dim)
                fitting += 1
        return fitting

    tied = [dim for dim, count in votes.items() if count == max(votes.values())]
    return max(filter(None, tied), key=lines_that_fit, default=0)


def sample_lines(head: bytes) -> list[bytes]:
    """The first lines that are not blank, without the spaces at their ends."""
    return [line[0].rstrip() for line in islice(re.finditer(rb"(?m)^[^\S\n]*\S.*", head), SAMPLE_LINES)]


def _blocks(stream: io.BufferedReader, name: str, dim: int, lines_before: int) -> Iterator[RawBlock]:
    bytes_read = 0
    while text := stream.read(BLOCK_BYTES):
        rest = stream.readline(MAX_LINE_BYTES)
        if len(rest) == MAX_LINE_BYTES:
            raise InputError(f"{name} has a line of over {MAX_LINE_BYTES >> 20} MB. Is it a text file?")
        text += rest if rest.endswith(b"\n") else rest + b"\n"
        compiled = bytes_read >= COMPILE_AFTER_BYTES
        words, matrix, lines = _parse_block(text, dim, name, lines_before, compiled)
        yield words, matrix
        lines_before, bytes_read = lines_before + lines, bytes_read + len(text)


def _parse_block(
    text: bytes, dim: int, name: str, lines_before: int, compiled: bool
) -> tuple[list[bytes], Matrix, int]:
    """The words, rows and line count of whole lines of text.

    The compiled parser takes runs of ordinary lines. Every line that it stops at goes to `_parse_line`,
    which alone decides what is an error.
    """
    if compiled:
        from mmt_plugin.embeddings.formats.text_kernel import parse_ordinary_lines
    most_rows = len(text) // (2 * dim + 1) + 1
    matrix, spans = np.empty((most_rows, dim), np.float32), np.empty((most_rows, 2), np.int64)
    words: list[bytes] = []
    position = blank_lines = 0
    while position < len(text):
        if compiled:
            row = len(words)
            taken, position = parse_ordinary_lines(
                np.frombuffer(text, np.uint8), position, matrix[row:], spans
            )
            words += [text[start:end] for start, end in spans[:taken].tolist()]
            if position == len(text):
                break
        end = text.index(b"\n", position)
        line, position = text[position:end].rstrip(b" \t\r"), end + 1
        if not line:
            blank_lines += 1
            continue
        try:
            word, matrix[len(words)] = _parse_line(line, dim)
        except ValueError as fault:
            number = lines_before + blank_lines + len(words) + 1
            raise InputError(
                f"{name}, line {number}: {fault}. Correct or remove that line, or get the file again."
            ) from None
        words.append(word)
    return words, matrix[: len(words)], len(words) + blank_lines


def _parse_line(line: bytes, dim: int) -> tuple[bytes, Matrix]:
    """The word, which may hold spaces, and the last `dim` numbers. A ValueError says what is wrong."""
    if b"\t" in line or b"  " in line:
        line = re.sub(rb"[ \t]+", b" ", line)
    word, *fields = line.rsplit(b" ", dim)
    word = word.lstrip(b" ")
    if len(fields) < dim:
        raise ValueError(f"the row of {quoted(word)} is short: it has {len(fields)} numbers, not {dim}")
    try:
        with np.errstate(over="ignore"):
            values = np.array(list(map(float, fields)), np.float32)
    except ValueError:
        field = next(field for field in fields if not _is_number(field))
        raise ValueError(f"expected a word and {dim} numbers, but {quoted(field)} is not a number") from None
    if not np.isfinite(values).all():
        field = fields[int(np.isfinite(values).argmin())]
        raise ValueError(f"the vector of {quoted(word)} holds NaN or infinity ({quoted(field)})")
    if b" " in word:
        first, *others = word.split(b" ")
        if _are_surplus_values(others, fields):
            raise ValueError(
                f"the row of {quoted(first)} is long: it has {dim + len(others)} values, not {dim}"
            )
    return word, values


def _are_surplus_values(parts: list[bytes], values: list[bytes]) -> bool:
    """Whether the later parts of a word with spaces are really values, of its row or of one run into it."""
    if sum(map(_is_number, parts)) >= max(2, len(values) - 1):
        return True
    # The 66 of "route 66" stands out where the values have decimals.
    stands_out = parts[-1].isdigit() and 4 * sum(b"." in value for value in values) > 3 * len(values)
    return _is_number(parts[-1]) and not parts[-1].isalpha() and not stands_out


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
