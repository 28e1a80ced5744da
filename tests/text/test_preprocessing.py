import json

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.text.preprocessing import Preprocessing


def read(folder, content):
    (folder / "preprocessing.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return Preprocessing.read(folder)


def test_a_folder_may_have_no_file(tmp_path):
    assert Preprocessing.read(tmp_path) is None


def test_missing_keys_are_multi30ks(tmp_path):
    assert read(tmp_path, "\ufeff{}\r\n").to_plain() == {
        "format_version": 1,
        "source_language": "en",
        "target_language": "de",
        "lowercase": True,
        "normalize_punctuation": True,
        "tokenizer": "moses",
        "escape": True,
        "subwords": None,
    }


def test_missing_languages_come_from_the_binarised_files(tmp_path):
    (tmp_path / "train.fr-cs.fr.idx").touch()
    assert read(tmp_path, {}) == Preprocessing("fr", "cs")
    assert read(tmp_path, {"target_language": "sk"}) == Preprocessing("fr", "sk")


def test_without_moses_its_other_steps_are_off_unless_asked_for(tmp_path):
    found = read(tmp_path, {"tokenizer": "none", "escape": True})
    assert (found.normalize_punctuation, found.escape) == (False, True)


def test_plain_data_holds_the_codes_and_no_path(tmp_path):
    (tmp_path / "my.codes").write_bytes("\ufeff#version: 0.2\r\nü b\r\n\r\n".encode())
    found = read(tmp_path, {"lowercase": False, "subwords": {"kind": "subword_nmt", "model": "my.codes"}})
    assert found.subword_kind == "subword_nmt"
    assert found.subwords.content == "#version: 0.2\nü b\n".encode()
    stored = json.dumps(found.to_plain())
    assert "my.codes" not in stored
    assert Preprocessing.from_plain(json.loads(stored)) == found


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"lower_case": True}, "Did you mean 'lowercase'"),
        ({"lowercase": "false"}, "true or false"),
        ({"escape": 1}, "true or false"),
        ({"source_language": "en\n"}, "language code"),
        ({"tokenizer": "spacy"}, '"moses" or "none"'),
        ({"source_language": None}, "language code"),
        ({"source_language": "en."}, "language code"),
        ({"format_version": 2, "new": 1}, "upgrade"),
        ([], "JSON object"),
        ('{\n"escape": true,\n}', "line 3"),
        ({"subwords": "bpe"}, "Make it null"),
        ({"subwords": {"kind": "bpe", "model": "vocab"}}, "Make it null"),
        ({"subwords": {"kind": "subword_nmt", "modle": "vocab"}}, "Did you mean 'model'"),
        ({"subwords": {"kind": "subword_nmt", "model": "gone"}}, "gone, which is not there"),
        ({"subwords": {"kind": "subword_nmt", "model": "vocab"}}, "vocab, line 1"),
        ({"subwords": {"kind": "sentencepiece", "model": "vocab"}}, "not a SentencePiece model"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    (tmp_path / "vocab").write_text("<unk>\t0\n")
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
