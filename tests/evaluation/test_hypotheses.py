import gzip
from pathlib import Path

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.hypotheses import parse_output, read_hypotheses, remove_subword_marks

TEXT = [f"satz {number} ." for number in range(11)] + [
    "",
    "a\tb ||| <unk>",
    "@@",
    "H-3 ist\u2028ein wort",
    "",
]


@pytest.mark.parametrize("nbest", [1, 3])
def test_generate_output_is_put_in_order(write, generated, nbest):
    assert read_hypotheses(write("out", generated(TEXT, nbest=nbest))) == TEXT


def test_best_of_a_sorted_nbest_list_without_trailing_tabs(write, generated):
    lines = sorted((line.rstrip() for line in generated(TEXT, nbest=3) if line[0] == "H"), reverse=True)
    assert read_hypotheses(write("out", lines), len(TEXT)) == TEXT


def test_interactive_output_gives_the_detokenised_line(write):
    lines = ["S-0\ta dog", "W-0\t0.1\tseconds", "H-0\t-inf\tein hu@@ nd .", "D-0\t-inf\tein hund.", "P-0\t-1"]
    assert read_hypotheses(write("out", lines)) == ["ein hund."]


def test_a_cut_at_any_byte_is_an_error_or_loses_nothing(generated):
    text = ["ein hund .", "zwei hunde .", "drei ."]
    whole = "\n".join(generated(text, nbest=2))
    accepted = []
    for end in range(len(whole) + 1):
        try:
            found = parse_output(whole[:end].split("\n"), "out").exactly(3)
        except InputError:
            continue
        assert found == text, whole[:end]
        accepted.append(end)
    assert len(whole) in accepted


@pytest.mark.parametrize("missing", [0, 7, 15])
def test_a_missing_sentence_is_named(write, generated, missing):
    lines = [line for line in generated(TEXT) if f"-{missing}\t" not in line]
    with pytest.raises(InputError, match=rf"out lacks sentence {missing}\b"):
        read_hypotheses(write("out", lines), len(TEXT))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines + lines, "more than one run"),
        (lambda lines: lines[:2], "no translations"),
        (lambda lines: [line for line in lines if line[0] == "S"], "no translations"),
        (lambda lines: [*lines, "H-999999999999\t-1\tx", "D-999999999999\t-1\tx"], "lacks sentence 16"),
        (lambda lines: [*lines, "H-16\tein hund"], "line 68: no score"),
    ],
)
def test_damaged_output(write, generated, change, message):
    with pytest.raises(InputError, match=message):
        read_hypotheses(write("out", change(generated(TEXT))), len(TEXT))


def test_more_sentences_than_references_even_if_the_last_is_empty(write, generated):
    with pytest.raises(InputError, match="16 sentences and the reference has 15"):
        read_hypotheses(write("out", generated(TEXT)), 15)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_plain_text_as_editors_save_it(end):
    Path("out").write_bytes(gzip.compress(("\ufeff" + end.join([*TEXT, "", ""])).encode()))
    assert read_hypotheses("out", len(TEXT)) == TEXT


@pytest.mark.parametrize(
    ("lines", "value", "joined"),
    [
        (["hu@@ n@@ de bel@@", "@@"], "auto", ["hunde bel", "@@"]),
        (["hu@@ nde"], "@@ ", ["hunde"]),
        (["▁zwei ▁hu nde", ""], "auto", ["zwei hunde", ""]),
        (["zwei hunde"], "sentencepiece", ["zwei hunde"]),
        (["▁ ist ein zeichen", *["a b"] * 30], "auto", ["▁ ist ein zeichen", *["a b"] * 30]),
        (["hu@@ nde"], "none", ["hu@@ nde"]),
    ],
)
def test_subwords(lines, value, joined):
    assert remove_subword_marks(lines, value) == joined


def test_sentencepieces_bytes_in_fairseqs_output_are_read_as_characters(tmp_path):
    (tmp_path / "out").write_text("H-0\t-1\tH<0xC3><0xB6>he <0xC3><0xA9> <0xC3><0xA9>\n")
    assert read_hypotheses(tmp_path / "out") == ["Höhe é é"]
