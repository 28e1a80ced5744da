import pytest

from mmt_plugin.text.evidence import contradictions
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.subwords import SubwordModel

CODES = SubwordModel("subword_nmt", b"#version: 0.2\nd o\nr u\n")
RAW = {"lowercase": False, "tokenizer": "none", "escape": False}


@pytest.mark.parametrize(
    ("settings", "line", "expected"),
    [
        ({}, "a man &apos;s horse .", []),
        (RAW, "A man's horse.", []),
        (RAW, "a man 's horse .", []),  # tokenised by another program
        ({}, "A man's horse.", ["lowercase", "tokenizer", "escape"]),
        ({"escape": False}, "a man &apos;s horse .", ["escape"]),
        ({"lowercase": False}, "a horse .", ["lowercase"]),
        ({}, "do@@ g", ["subwords"]),
        ({"subwords": CODES}, "do@@ g ru@@ n@@ s", []),
        ({"subwords": CODES}, "d@@ og r@@ uns", ["subwords"]),
    ],
)
def test_each_wrong_setting_is_named(settings, line, expected):
    found = contradictions(Preprocessing(**settings), [line] * 600, set(line.split()), {"wort"})
    assert [problem.split('"')[1] for problem in found] == expected
