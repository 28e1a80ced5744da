"""The passages of a corpus file: text or a Wikipedia dump, plain or compressed."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader
from itertools import chain
from typing import NamedTuple

from mmt_plugin.embeddings.pretrain.wikipedia import Dump
from mmt_plugin.errors import InputError
from mmt_plugin.file_types import START_BYTES, is_zip, open_zip, refuse_stand_in
from mmt_plugin.files import PathLike, decode_text, decompressed, open_raw

PIECE_CHARACTERS = 1 << 20


class Passage(NamedTuple):
    """A line of text or a paragraph of an article. No window reaches from one into the next."""

    text: str
    language: str | None = None  # where the file itself says so


def read_passages(path: PathLike, advance: Callable[[float], None]) -> Iterator[Passage]:
    """All passages of a file, known by its content. `advance` is told of the bytes read from disk."""
    with open_raw(path) as raw:
        position = 0
        for number, passage in enumerate(_in_file(raw, path)):
            yield passage
            if (number % 1000 == 0 or len(passage.text) > PIECE_CHARACTERS // 8) and raw.seekable():
                advance(raw.tell() - position)
                position = raw.tell()
        advance(max(0, os.fstat(raw.fileno()).st_size - position))


def _in_file(raw: BufferedReader, path: PathLike) -> Iterator[Passage]:
    if not is_zip(raw.peek(4)):
        yield from _in_stream(raw, path)
        return
    with open_zip(raw, path) as archive:
        for member in archive.names:
            with archive.open(member) as stream:
                yield from _in_stream(stream, archive.label(member))


def _in_stream(raw: BufferedReader, name: PathLike) -> Iterator[Passage]:
    with decompressed(raw, name) as stream:
        texts = decode_text(stream, name)
        start = next(texts, "")
        if re.match(r"\s*(<\?xml[^>]*>\s*)?<mediawiki\b", start):
            dump = Dump(chain([start], texts), name)
            yield from (Passage(paragraph, dump.language) for paragraph in dump.paragraphs())
        elif start:
            refuse_stand_in(start[:START_BYTES].encode(), name, "a corpus")
            yield from map(Passage, _lines_of_any_length(chain([start], texts), name))


def _lines_of_any_length(texts: Iterable[str], name: PathLike) -> Iterator[str]:
    """Like `files.decode_lines`, but a very long line comes in pieces: the corpus text8 is a single line."""
    number, rest = 1, ""
    for text in texts:
        if "\0" in text:
            number += text.count("\n", 0, text.index("\0"))
            raise InputError(f"{name}, line {number}: a zero byte, so this is not text. Give UTF-8 text.")
        number += text.count("\n")
        # Files that were joined with `cat` have a BOM at each seam.
        *lines, rest = (rest + text).replace("\ufeff", "").replace("\r", "\n").split("\n")
        yield from filter(None, lines)
        if len(rest) > PIECE_CHARACTERS:
            piece, space, rest = rest.rpartition(" ")
            if not space:
                raise InputError(
                    f"{name}, line {number}: a megabyte without a space. Split the text into words first."
                )
            yield piece
    yield rest
