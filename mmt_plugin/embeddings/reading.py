"""Streaming any table of word vectors, recognised by its content."""

import codecs
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.embeddings.formats.base import Matrix, RawBlock, Reader, decode_word, quoted
from mmt_plugin.embeddings.formats.binary import read_binary
from mmt_plugin.embeddings.formats.detect import detect_format
from mmt_plugin.embeddings.formats.fasttext_model import read_fasttext
from mmt_plugin.embeddings.formats.gensim_pickle import read_gensim
from mmt_plugin.embeddings.formats.members import choose_member
from mmt_plugin.embeddings.formats.text import as_utf8, read_text
from mmt_plugin.embeddings.settings import FORMATS
from mmt_plugin.errors import InputError
from mmt_plugin.file_types import is_zip, open_zip
from mmt_plugin.files import PathLike, decompressed, open_raw
from mmt_plugin.progress import progress

MAX_DIM = 20_000
# Crawled text holds a few broken words; more than this share means another encoding.
USUAL_UNDECODABLE_SHARE = 0.01


@dataclass(frozen=True)
class Block:
    """Consecutive words of a table and their vectors (words x dim)."""

    words: list[str]
    vectors: Matrix


class VectorTable:
    """An open table, to be read once. `name` is for messages; `format` is the one that was found."""

    def __init__(self, name: str, format: str, reader: Reader, raw: io.BufferedReader) -> None:
        if not 1 <= reader.dim <= MAX_DIM:
            raise InputError(
                f"{name}: its vectors have {reader.dim:,} dimensions, and 1 to {MAX_DIM:,} can be read. "
                "Is it a table of word vectors?"
            )
        self.name, self.format, self.dim = name, format, reader.dim
        self.subwords = reader.subwords
        self._reader, self._raw = reader, raw

    def blocks(self) -> Iterator[Block]:
        """All words in the file's order, each with its first row only."""
        seen = _SeenWords()
        size = os.fstat(self._raw.fileno()).st_size if self._raw.seekable() else 0
        count = undecodable = position = 0
        with progress(f"Reading {os.path.basename(self.name)}", size or None) as advance:
            for raw_words, vectors in self._checked_rows():
                new = seen.add(raw_words)
                if len(new) < len(raw_words):
                    raw_words, vectors = [raw_words[index] for index in new], vectors[new]
                try:
                    words = list(map(bytes.decode, raw_words))
                except UnicodeDecodeError:
                    words = list(map(decode_word, raw_words))
                    undecodable += sum(map(_is_other_encoding, raw_words))
                count += len(words)
                if words:
                    yield Block(words, vectors)
                reached = self._raw.tell() if size else count
                advance(reached - position)
                position = reached
        if not count:
            raise InputError(f"{self.name} holds no vectors. Download or write it again.")
        if undecodable > USUAL_UNDECODABLE_SHARE * count:
            raise InputError(
                f"{self.name}: {undecodable:,} of {count:,} words are not UTF-8. Save the table as UTF-8."
            )

    def _checked_rows(self) -> Iterator[RawBlock]:
        """In any format, all values are finite, and there are as many rows as the header says."""
        rows, promised = 0, self._reader.promised
        for words, vectors in self._reader.blocks:
            # The parser of text has refused these already, with the line's number.
            if self.format != "text" and not (sound := np.isfinite(vectors).all(axis=1)).all():
                row = int(sound.argmin())
                raise InputError(
                    f"{self.name}, row {rows + row + 1}: the vector of {quoted(words[row])} holds NaN or "
                    "infinity. Download or train the vectors again."
                )
            yield words, vectors
            rows += len(words)
        if promised is not None and rows != promised:
            cause = (
                "It is cut short: download it again. If you removed" if rows < promised else "If you added"
            )
            raise InputError(
                f"{self.name}: the header promises {promised:,} rows, but the file has {rows:,}. "
                f"{cause} rows, change its first line to '{rows} {self.dim}'."
            )


@contextmanager
def open_vectors(path: PathLike, format: str = "auto", member: str | None = None) -> Iterator[VectorTable]:
    """Open word2vec text or binary, GloVe text or a fastText model: plain, compressed or in a zip.

    `member` names the table in a zip archive that has several. `format="gensim"` loads gensim's own
    files, which runs code from them.
    """
    if format not in FORMATS:
        raise InputError(f"--format {format} is unknown. Choose from {', '.join(FORMATS)}.")
    name = os.fspath(path)
    with ExitStack() as stack:
        raw = packed = stack.enter_context(open_raw(path))
        if member is not None and not is_zip(raw.peek(4)):
            raise InputError(f"{name} is not a zip archive. Leave out --member.")
        if format == "gensim":
            yield VectorTable(name, format, read_gensim(name), raw)
            return
        if is_zip(raw.peek(4)):
            archive = stack.enter_context(open_zip(raw, name))
            member = choose_member(archive, member)
            packed, name = stack.enter_context(archive.open(member)), archive.label(member)
        content = stack.enter_context(decompressed(packed, name))
        stream = as_utf8(content, name)
        if format == "auto":
            format = detect_format(stream.peek(), name)
        if format == "fasttext":
            reader = read_fasttext(stream, name, raw if content is raw and raw.seekable() else None)
        else:
            reader = (read_text if format == "text" else read_binary)(stream, name)
        yield VectorTable(name, format, reader, raw)


def read_vectors(path: PathLike, format: str = "auto", member: str | None = None) -> tuple[list[str], Matrix]:
    """A whole table in memory: its words and their vectors (words x dim)."""
    with open_vectors(path, format, member) as table:
        blocks = list(table.blocks())
    return [word for block in blocks for word in block.words], np.concatenate([b.vectors for b in blocks])


def _is_other_encoding(word: bytes) -> bool:
    """Whether a word is not UTF-8, other than by ending in the middle of a character."""
    try:
        codecs.utf_8_decode(word, "strict", False)
    except UnicodeDecodeError:
        return True
    return False


class _SeenWords:
    """A set of words in 8 bytes each: their hashes, in a few sorted runs. A `set` takes 100 bytes."""

    def __init__(self) -> None:
        self._runs: list[NDArray[np.int64]] = []

    def add(self, words: Sequence[bytes]) -> NDArray[np.intp]:
        """Add the words, and return the ascending indices of those that are new."""
        hashes, first = np.unique(np.fromiter(map(hash, words), np.int64, len(words)), return_index=True)
        for run in self._runs:
            new = run.take(run.searchsorted(hashes), mode="clip") != hashes
            hashes, first = hashes[new], first[new]
        while self._runs and len(self._runs[-1]) <= len(hashes) < 1 << 18:
            hashes = np.concatenate([self._runs.pop(), hashes])
            hashes.sort()
        if len(hashes):
            self._runs.append(hashes)
        return np.sort(first)
