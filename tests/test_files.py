import bz2
import errno
import gzip
import lzma

import pytest
from backports import zstd

from mmt_plugin import files
from mmt_plugin.errors import InputError
from mmt_plugin.files import atomic_path, read_lines

LINES = ["Straße\u2028", "", "𝄞 \u0a0a a\rb", "last"]
PACKINGS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]


@pytest.fixture
def read(tmp_path):
    def read(content, name="text"):
        (tmp_path / name).write_bytes(content)
        return read_lines(tmp_path / name)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("block", [1, 5, 1000])
def test_a_bom_names_the_encoding(read, monkeypatch, encoding, block):
    monkeypatch.setattr(files, "READ_BYTES", block)
    assert read(("\ufeff" + "\r\n".join(LINES)).encode(encoding)) == LINES


@pytest.mark.parametrize("pack", [bytes, *PACKINGS])
@pytest.mark.parametrize("name", ["text", "text.gz"])
def test_the_content_decides_and_not_the_name(read, pack, name):
    assert read(pack("\n".join(LINES).encode("utf-16")), name) == LINES


@pytest.mark.parametrize("pack", PACKINGS)
def test_damage_is_named(read, pack):
    content = pack(b"".join(b"line %d\n" % number for number in range(1000)))
    for damaged in (content[:-9], content[:10] + b"\xff" * 40 + content[50:]):
        with pytest.raises(InputError, match="text is damaged or cut short"):
            read(damaged)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nb\nc\nbär\n".encode("cp1252"), "line 4: the byte 0xe4 is not UTF-8"),
        ("a\nb\nc".encode("utf-16")[:-1], "line 3: .* is not UTF-16"),
        ("a\nb\n".encode("utf-16-le"), "line 1: a zero byte"),
        ("a\nb\n".encode("utf-32"), "line 1: a zero byte"),
        (b"a\n" + b"b" * 30, "line 2: over"),
    ],
)
def test_what_is_no_text_is_refused_at_its_line(read, monkeypatch, content, message):
    monkeypatch.setattr(files, "READ_BYTES", 5)
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 20)
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_full_disk_is_named_behind_a_library_s_own_error(tmp_path):
    (tmp_path / "out").write_text("old")
    error = RuntimeError("unexpected position")
    with pytest.raises(RuntimeError), atomic_path(tmp_path / "out"):
        raise error
    error.__context__ = OSError(errno.ENOSPC, "full")
    with pytest.raises(InputError, match="out can't be written: No space"), atomic_path(tmp_path / "out"):
        raise error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
