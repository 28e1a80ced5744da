import json

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.text.masking import Masking


def masked(masking, line):
    tokens = line.split()
    return " ".join(
        "_" if hide else token for token, hide in zip(tokens, masking.hidden(tokens), strict=True)
    )


@pytest.mark.parametrize(
    ("spec", "language", "line", "expected"),
    [
        ("colors", "en", "a Red car , bored", "a _ car , bored"),
        ("colours", "en-GB", "a gr@@ ey bo@@ red red@@ wood", "a _ _ bo@@ red red@@ wood"),
        ("colors", "en", "▁a ▁gr ey , ▁bo red ▁ red", "▁a _ _ , ▁bo red _ _"),
        ("colors", "en", "red, @@ blue", "_ @@ _"),
        ("colors", "de", "weißem hellblaue orangefarbenen lila brot oliven", "_ _ _ _ brot oliven"),
        ("colors", "fr", "blanches verte rouges verre", "_ _ _ verre"),
        ("colors", "cs", "v červeném tmavomodrou modří černoch", "v _ _ _ černoch"),
        ("after:2", "xx", "a do@@ g ru@@ ns .", "a do@@ g _ _ _"),
        ("after:1", "xx", "▁do g ▁ru ns", "▁do g _ _"),
        ("after:0", "xx", "a dog", "_ _"),
        ("after:3", "xx", "", ""),
    ],
)
def test_whole_words_are_hidden(spec, language, line, expected):
    assert masked(Masking.parse(spec, language), line) == expected


def test_a_list_ignores_case_escapes_and_composition_and_outlives_its_file(tmp_path):
    path = tmp_path / "a:b.txt"
    path.write_bytes("\ufeffDog \r\n\r\n's\r\ncafe\u0301\r\n".encode())
    masking = Masking.parse(f"words:{path}")
    path.unlink()
    restored = Masking.from_plain(json.loads(json.dumps(masking.to_plain())))
    assert restored == masking
    assert masked(restored, "the dog &apos;s café dogs") == "the _ _ _ dogs"


@pytest.mark.parametrize("spec", ["color", "after", "after:-1", "after:two", "words:", ""])
def test_a_wrong_spec_lists_the_right_ones(spec):
    with pytest.raises(InputError, match="colors, words:FILE"):
        Masking.parse(spec)


def test_colours_of_another_language_need_a_list():
    with pytest.raises(InputError, match=r"'es'.*words:FILE"):
        Masking.parse("colors", "es")


@pytest.mark.parametrize(
    ("content", "message"), [("\n", "no words"), ("dog\nfire truck\n", "line 2"), ("dog,cat", "line 1")]
)
def test_a_list_that_would_hide_nothing_is_refused(tmp_path, content, message):
    (tmp_path / "list").write_text(content)
    with pytest.raises(InputError, match=message):
        Masking.parse(f"words:{tmp_path / 'list'}")


def test_a_later_format_is_refused():
    with pytest.raises(InputError, match="Upgrade"):
        Masking.from_plain({"format_version": 2})


def test_subwords_after_a_words_first_are_dropped_unless_the_model_was_trained_with_them():
    masking, tokens = Masking.parse("colors"), "▁a ▁gr e y , ▁ red ▁red ▁c ar".split()
    assert [token for token, gone in zip(tokens, masking.dropped(tokens), strict=True) if gone] == [
        "e",
        "y",
        "red",
    ]
    earlier = {key: value for key, value in masking.to_plain().items() if key != "per_word"}
    assert not any(Masking.from_plain(earlier).dropped(tokens))
