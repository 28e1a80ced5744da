import bz2
import gzip
import io
import lzma
import os
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from backports import zstd
from gensim.models import FastText, KeyedVectors
from gensim.test.utils import datapath
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmt_plugin import files
from mmt_plugin.embeddings.formats import binary, text
from mmt_plugin.embeddings.reading import open_vectors, read_vectors
from mmt_plugin.embeddings.writing import write_vectors
from mmt_plugin.errors import InputError

WORDS = ["the", "Straße", "dog"]
VECTORS = np.array([[1, -0.5], [0.25, 2], [3, 0]], np.float32)
TEXT = "the 1 -0.5\nStraße 0.25 2\ndog 3 0\n".encode()


def as_binary(words=WORDS, vectors=VECTORS, end=b"\n"):
    words = [word.encode("utf-8", "surrogateescape") for word in words]
    rows = [word + b" " + row.tobytes() + end for word, row in zip(words, vectors, strict=True)]
    return b"%d %d\n" % vectors.shape + b"".join(rows)


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tarred(content):
    stream, info = io.BytesIO(), tarfile.TarInfo("table.txt")
    info.size = len(content)
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        archive.addfile(info, io.BytesIO(content))
    return stream.getvalue()


PACKINGS = [
    bytes,
    gzip.compress,
    bz2.compress,
    lzma.compress,
    zstd.compress,
    lambda data: zipped({"t": data}),
]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table.dat").write_bytes(content)
        words, vectors = read_vectors(tmp_path / "table.dat", **options)
        return words, vectors.tolist()

    return read


@pytest.mark.parametrize("content", [TEXT, b"3 2\n" + TEXT, as_binary(), as_binary(end=b"")])
@pytest.mark.parametrize("pack", PACKINGS)
def test_every_format_in_every_packing(read, content, pack):
    assert read(pack(content)) == (WORDS, VECTORS.tolist())


@pytest.mark.parametrize("pack", PACKINGS[1:])
def test_archive_cut_short(read, pack):
    with pytest.raises(InputError, match=r"table\.dat.*cut short"):
        read(pack(TEXT)[:-12])


def test_zip_with_one_table_among_other_files(read):
    others = {"README": "Version 2", "meta.json": '{"dim": 2}', "counts": "a 5\nb 4\n", "__MACOSX/._t": "\0"}
    assert read(zipped({**others, "v/t.gz": gzip.compress(TEXT)}))[0] == WORDS
    with pytest.raises(InputError, match="holds no table"):
        read(zipped(others))


def test_zip_with_several_tables(read):
    archive = zipped({"README": "Hello", "v/a.txt": b"a 1 2\n", "v/b.bin": as_binary()})
    with pytest.raises(InputError, match=r"2 tables.*--member.*\n  v/a.txt\n  v/b.bin$"):
        read(archive)
    assert read(archive, member="v/a.txt")[0] == ["a"]
    assert read(archive, member="b.bin")[0] == WORDS
    with pytest.raises(InputError, match="no member 'c'"):
        read(archive, member="c")
    with pytest.raises(InputError, match="not a zip"):
        read(TEXT, member="c")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"0 300\n", "no vectors"),
        (b"\n<!DOCTYPE html>\n<html><body>Error 404</body></html>\n", "web page"),
        (b"<html><head><title>Sign in</title>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12345\n", "Git LFS pointer"),
        (TEXT.decode().encode("latin-1"), "1 of 3 words are not UTF-8"),
        (TEXT.replace(b"\n", b"\r"), "carriage returns"),
        (TEXT.replace(b" ", b","), "not a table"),
        (b"A dog runs.\nTwo men talk.\n", "not a table"),
        (b"the 9\ndog 8\n", "a dictionary"),
        (tarred(TEXT), "tar archive"),
        (b"\x93NUMPY\x01\x00", "NumPy"),
        (as_binary()[:-3], "promises 3 rows, but the file has 2. It is cut short"),
        (as_binary().replace(b"3 2", b"4 2"), "promises 4 rows, but the file has 3"),
        (as_binary().replace(b"3 2", b"2 2"), "more data follows"),
        (as_binary().replace(b"3 2", b"3 1"), "row 2: no word starts here"),
        (as_binary(vectors=VECTORS * np.float32([[1], [np.nan], [1]])), "row 2: .*'Straße' holds NaN"),
    ],
)
def test_what_is_no_table_is_named(read, content, named):
    with pytest.raises(InputError, match=rf"table\.dat.*{named}"):
        read(content)


def test_word_cut_in_a_character_and_a_few_broken_words_are_kept(read):
    assert read(as_binary(["a", "gr\udcc3", "b"])) == (["a", "gr\\xc3", "b"], VECTORS.tolist())
    assert read(b"\xe4b 1 2\n" + b"".join(b"w%d 1 2\n" % row for row in range(100)))[0][0] == "\\xe4b"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("header", ["", "3 2\r\n"])
def test_text_with_a_bom(read, monkeypatch, encoding, header):
    content = f"\ufeff{header}{TEXT.decode()}".encode(encoding)
    monkeypatch.setattr(files, "READ_BYTES", 62)
    assert read(content) == read(zipped({"README": "Hello", "t": content})) == (WORDS, VECTORS.tolist())


def test_first_row_wins_across_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 200)
    words = [f"w{number}" for number in np.random.default_rng(0).integers(700, size=1500)]
    distinct = list(dict.fromkeys(words))
    content = "".join(f"{word} {row} 0\n" for row, word in enumerate(words))
    assert read(content.encode()) == (distinct, [[words.index(word), 0] for word in distinct])


def test_pipe():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(TEXT))
    os.close(writing)
    assert read_vectors(f"/dev/fd/{reading}")[0] == WORDS
    os.close(reading)


class _Marks:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickle_is_not_loaded_unasked(read, tmp_path):
    for pack in PACKINGS:
        with pytest.raises(InputError, match="--format gensim"):
            read(pack(pickle.dumps(_Marks(tmp_path / "ran"))))
    assert not (tmp_path / "ran").exists()


def test_gensim_files_when_asked(read, tmp_path):
    model = FastText([WORDS], vector_size=5, min_count=1, bucket=50, epochs=1, workers=1)
    model.save(str(tmp_path / "model"), sep_limit=0)
    model.wv.save(str(tmp_path / "vectors"))
    for name in ("model", "vectors"):
        words, vectors = read_vectors(tmp_path / name, "gensim")
        np.testing.assert_array_equal(vectors, model.wv[words])
    with open_vectors(tmp_path / "model", "gensim") as table:
        np.testing.assert_array_equal(table.subwords(["dogs"]), model.wv[["dogs"]])
    with pytest.raises(InputError, match="gensim can't load"):
        read(TEXT, format="gensim")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("test_glove.txt", {"no_header": True}),
        ("euclidean_vectors.bin", {"binary": True}),
        ("word2vec_pre_kv_c", {}),
        ("lee_fasttext.vec", {}),
        ("crime-and-punishment.vec", {}),
        ("toy-model.vec", {}),
        ("high_precision.kv.txt", {}),
    ],
)
def test_same_numbers_as_gensim(name, options):
    expected = KeyedVectors.load_word2vec_format(datapath(name), **options)
    words, vectors = read_vectors(datapath(name))
    assert words == expected.index_to_key
    np.testing.assert_array_equal(vectors, expected.vectors)


@st.composite
def tables(draw):
    word = st.text(st.characters(codec="utf-8", exclude_characters=" \t\n"), min_size=1, max_size=8)
    words, dim = draw(st.lists(word, min_size=1, max_size=7, unique=True)), draw(st.integers(1, 5))
    row = st.lists(st.floats(allow_nan=False, allow_infinity=False, width=32), min_size=dim, max_size=dim)
    return words, np.array([draw(row) for _ in words], np.float32)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(tables(), st.sampled_from([b"", b"\n"]), st.booleans())
def test_arbitrary_words_and_numbers_come_back(read, tmp_path, monkeypatch, table, end, compiled):
    words, vectors = table
    monkeypatch.setattr(text, "COMPILE_AFTER_BYTES", 0 if compiled else 1 << 60)
    monkeypatch.setattr(binary, "BLOCK_BYTES", 13)
    write_vectors(tmp_path / "written", words, vectors)
    assert read((tmp_path / "written").read_bytes()) == (words, vectors.tolist())
    assert read(as_binary(words, vectors, end)) == (words, vectors.tolist())


def test_failed_write_leaves_the_old_file(tmp_path):
    write_vectors(tmp_path / "out", WORDS, VECTORS)
    with pytest.raises(ValueError, match="'b' holds NaN"):
        write_vectors(tmp_path / "out", ["a", "b"], [[1.0], [np.nan]])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"3 2\n" + TEXT]


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma), (".zst", zstd)])
def test_output_is_compressed_as_its_name_says(tmp_path, suffix, module):
    write_vectors(tmp_path / f"out{suffix}", WORDS, VECTORS)
    assert module.decompress((tmp_path / f"out{suffix}").read_bytes()) == b"3 2\n" + TEXT
