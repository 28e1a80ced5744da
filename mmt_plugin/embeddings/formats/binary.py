"""word2vec's binary format: a `count dim` line, then each word, a space and `dim` float32 values."""

import io
from collections.abc import Iterator

import numpy as np

from mmt_plugin.embeddings.formats.base import BLOCK_BYTES, RawBlock, Reader
from mmt_plugin.embeddings.formats.text import HEADER
from mmt_plugin.errors import InputError, damaged

MAX_WORD_BYTES = 1 << 16


def read_binary(stream: io.BufferedReader, name: str) -> Reader:
    """Open a table as word2vec or gensim write it, with or without a line feed after each row."""
    header = HEADER.match(stream.peek())
    if not header:
        raise InputError(f"{name} does not start with word2vec's 'count dim' line. Leave out --format.")
    stream.read(header.end())
    count, dim = int(header[1]), int(header[2])
    return Reader(dim, _blocks(stream, name, dim, count), count)


def _blocks(stream: io.BufferedReader, name: str, dim: int, count: int) -> Iterator[RawBlock]:
    rows, row_bytes, pending = 0, 4 * dim, b""
    while more := stream.read(BLOCK_BYTES):
        data, position = pending + more, 0
        words: list[bytes] = []
        values = bytearray()
        while rows + len(words) < count:
            space = data.find(b" ", position)
            if space < 0 or space + row_bytes >= len(data):
                break
            word = data[position:space].lstrip(b"\n")
            if b"\n" in word:
                raise _out_of_step(name, rows + len(words), dim)
            words.append(word)
            position = space + 1 + row_bytes
            values += data[space + 1 : position]
        yield words, np.frombuffer(values, "<f4").reshape(-1, dim)
        rows, pending = rows + len(words), data[position:]
        if rows == count and pending.strip():
            raise InputError(
                f"{name}: the header promises {count:,} rows of {dim} float32 values, but more data follows "
                "them. Correct its first line, or download it again."
            )
        if len(pending) > MAX_WORD_BYTES + row_bytes:
            raise _out_of_step(name, rows, dim)


def _out_of_step(name: str, rows_before: int, dim: int) -> InputError:
    return damaged(name, f"row {rows_before + 1}: no word starts here, if each has {dim} float32 values")
