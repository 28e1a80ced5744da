import zipfile

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.file_types import open_zip, refuse_stand_in


@pytest.mark.parametrize(
    ("start", "what"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"../.git/annex/objects/Xx/SHA256E-s1", "a git-annex pointer"),
        (b"\n<!DOCTYPE html>", "a web page"),
        (b'<?xml version="1.0"?>\n<!-- Sign in -->\n<HTML>', "a web page"),
        (bytes(257) + b"ustar\0", "a tar archive"),
        (b"Rar!\x1a\x07", "a 7z or RAR archive"),
    ],
)
def test_what_stands_in_for_a_file_is_named(start, what):
    with pytest.raises(InputError, match=f"x is {what}, not a corpus"):
        refuse_stand_in(start, "x", "a corpus")


def test_text_that_holds_tags_is_no_web_page():
    for start in (b"<doc id=1>\n<title>Dogs</title>\n", b"a page starts with <html>\n"):
        assert refuse_stand_in(start, "x", "a corpus") is None


def test_a_member_with_a_password_is_not_called_damaged(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as written:
        written.writestr("table", "a 1 2")
        written.getinfo("table").flag_bits |= 1
    with (
        pytest.raises(InputError, match=r"password.*Unpack it first"),
        open(tmp_path / "a.zip", "rb") as raw,
        open_zip(raw, "a.zip") as archive,
    ):
        archive.open("table")
