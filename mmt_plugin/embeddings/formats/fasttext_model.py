"""fastText's `.bin` models, old and new.

The `fasttext` package reads only new, uncompressed models, and both it and gensim hold all of a model
in memory (7 GB for a published one). This reader maps the matrix from the disk.
"""

import io
import os
import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from mmt_plugin.embeddings.formats.base import BLOCK_BYTES, Matrix, RawBlock, Reader, decode_word
from mmt_plugin.errors import InputError, damaged
from mmt_plugin.files import filling

MAGIC = struct.pack("<i", 793712314)
NEWEST_VERSION = 12
SUPERVISED = 3
SETTINGS = struct.Struct("<i20x5i12x3i8x")
END_OF_SENTENCE = "</s>"  # has no n-grams, except in the oldest format
BLOCK_WORDS = 512


class _Settings(NamedTuple):
    dim: int
    loss: int
    model: int
    buckets: int
    shortest: int
    longest: int
    entries: int
    words: int
    labels: int

    def plausible(self) -> bool:
        known_kind = 1 <= self.loss <= 4 and 1 <= self.model <= SUPERVISED
        return known_kind and min(self) >= 0 and self.entries == self.words + self.labels


def is_fasttext(head: bytes) -> bool:
    """Whether these bytes start a model. The oldest format has no mark, only its settings."""
    if head.startswith(MAGIC):
        return True
    return len(head) >= SETTINGS.size and _Settings(*SETTINGS.unpack_from(head)).plausible()


def read_fasttext(stream: io.BufferedReader, name: str, plain_file: BinaryIO | None) -> Reader:
    """Open a model. `plain_file` holds the same bytes as `stream` if the model is not compressed."""
    version = struct.unpack("<4xi", _take(stream, 8, name))[0] if stream.peek().startswith(MAGIC) else 0
    settings = _Settings(*SETTINGS.unpack(_take(stream, SETTINGS.size, name)))
    if version > NEWEST_VERSION or not settings.plausible():
        raise InputError(f"{name} is not a fastText model of a known version. Give its .vec file instead.")
    if settings.buckets == 0 or (version < NEWEST_VERSION and settings.model == SUPERVISED):
        settings = settings._replace(longest=0)
    model = _Model(stream, name, plain_file, version, settings)
    return Reader(settings.dim, model.blocks(), subwords=model.subwords if settings.longest else None)


@dataclass
class _Model:
    stream: io.BufferedReader
    name: str
    plain_file: BinaryIO | None
    version: int
    settings: _Settings
    matrix: Matrix | None = None  # the words' rows, then the n-gram buckets

    def blocks(self) -> Iterator[RawBlock]:
        pruned = struct.unpack("<q", _take(self.stream, 8, self.name))[0] if self.version else -1
        words = self._read_words()
        if self.version and (pruned >= 0 or _take(self.stream, 1, self.name) != b"\0"):
            raise InputError(
                f"{self.name} is a quantised fastText model (.ftz). Give the full .bin or the .vec file."
            )
        self.matrix = self._map_matrix()
        for first in range(0, len(words), BLOCK_WORDS):
            block = words[first : first + BLOCK_WORDS]
            rows = [[row, *self._ngram_rows(decode_word(word))] for row, word in enumerate(block, first)]
            yield block, self._means(rows)

    def subwords(self, words: Sequence[str]) -> Matrix:
        vectors = np.empty((len(words), self.settings.dim), np.float32)
        for first in range(0, len(words), BLOCK_WORDS):
            block = slice(first, first + BLOCK_WORDS)
            vectors[block] = self._means([self._ngram_rows(word) for word in words[block]])
        if not np.isfinite(vectors).all():
            raise InputError(f"{self.name}: its n-grams hold NaN or infinity. Download or train it again.")
        return vectors

    def _read_words(self) -> list[bytes]:
        words = []
        for _ in range(self.settings.entries):
            word = bytearray()
            while (byte := _take(self.stream, 1, self.name)) != b"\0":
                word += byte
            _take(self.stream, 9, self.name)  # its count and kind
            words.append(bytes(word))
        return words[: self.settings.words]  # a classifier's labels come last

    def _map_matrix(self) -> Matrix:
        rows, dim = struct.unpack("<2q", _take(self.stream, 16, self.name))
        needed = self.settings.words + (self.settings.buckets if self.settings.longest else 0)
        if dim != self.settings.dim or rows < max(needed, 1):
            raise damaged(self.name, "its matrix does not fit its words")
        size = 4 * rows * dim
        if self.plain_file:
            start = self.stream.tell()
            if start + size > os.fstat(self.plain_file.fileno()).st_size:
                raise damaged(self.name, "the fastText model ends within its matrix")
            return np.asarray(np.memmap(self.plain_file, "<f4", "r", start, (rows, dim)))
        place = f"The unpacked {self.name} ({size / 1e9:.1f} GB, in {tempfile.gettempdir()})"
        fix = "Set TMPDIR to a folder with room, or unpack the model yourself."
        with filling(place, fix), tempfile.TemporaryFile() as copy:
            for done in range(0, size, BLOCK_BYTES):
                copy.write(_take(self.stream, min(BLOCK_BYTES, size - done), self.name))
            while self.stream.read(BLOCK_BYTES):  # the archive's checksum is tested at its end
                pass
            copy.flush()
            return np.asarray(np.memmap(copy, "<f4", "r", 0, (rows, dim)))

    def _ngram_rows(self, word: str) -> list[int]:
        from gensim.models.fasttext import ft_ngram_hashes

        settings = self.settings
        if not settings.longest or (word == END_OF_SENTENCE and self.version):
            return []
        longest = min(settings.longest, len(word) + 2)
        hashes = ft_ngram_hashes(word, max(settings.shortest, 1), longest, settings.buckets)
        return [settings.words + bucket for bucket in hashes]

    def _means(self, groups: list[list[int]]) -> Matrix:
        assert self.matrix is not None, "the rows must be read first"
        means = np.zeros((len(groups), self.settings.dim), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for mean, rows in zip(means, groups, strict=True):
                mean += self.matrix[rows].sum(axis=0) / max(len(rows), 1)
        return means


def _take(stream: io.BufferedReader, size: int, name: str) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise damaged(name, "the fastText model ends too early")
    return data
