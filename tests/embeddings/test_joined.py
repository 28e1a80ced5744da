"""`mmt embeddings prepare` for subwords and joined dictionaries."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from mmt_plugin.embeddings.reading import read_vectors
from mmt_plugin.embeddings.writing import write_vectors

UNCHANGED = ("--debias", "none", "--norm", "keep")
BOTH = ("--vectors", "en", "--vectors", "de")


@pytest.fixture
def prepare(mmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def prepare(counts, *flags, **tables):
        for name, rows in tables.items():
            write_vectors(name, list(rows), list(rows.values()))
        Path("dict").write_text("".join(f"{word} {count}\n" for word, count in counts.items()), "utf-8")
        return mmt("embeddings", "prepare", "--dict", "dict", "--output", "out", "--json", *flags)

    return prepare


def numbered(words):
    return {word: [row, 1] for row, word in enumerate(words.split(), 1)}


def written():
    words, vectors = read_vectors("out")
    return dict(zip(words, vectors, strict=True))


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        (
            "dog s . 's 2 狗 Cat ing x",
            {"▁dog": 1, "dog": 0, "s": 0, "▁s": 2, ".": 3, "▁.": 3, "▁": 0, "▁&apos;s": 4, "▁2": 5, "2": 0}
            | {"狗": 6, "▁cat": 7, "ing": 0},
        ),
        ("▁dog dog s x", {"▁dog": 1, "dog": 2, "s": 3, "▁s": 0, "▁DOG": 1, "▁Dog": 1}),
        ("play ing @@ x", {"play@@": 0, "play": 1, "ing": 2, "@@": 3}),
        ("play play@@ x", {"play@@": 2, "play": 1}),
    ],
    ids=["SentencePiece", "a table of its pieces", "BPE", "a table of BPE's pieces"],
)
def test_which_row_a_piece_takes(prepare, table, rows):
    result = prepare(dict.fromkeys(rows, 1), "--vectors", "en", *UNCHANGED, en=numbered(table))
    assert (result.exit_code, result.stderr) == (0, "")
    vectors = written()
    for piece, row in rows.items():
        assert vectors[piece].tolist() == ([row, 1] if row else vectors["<unk>"].tolist()), piece
    assert json.loads(result.stdout)["words_found"] == np.count_nonzero(list(rows.values()))


@pytest.mark.parametrize(("dog", "hund", "part"), [("▁dog", "▁hund", "ing"), ("dog", "hund", "play@@")])
def test_only_whole_words_count_against_the_coverage(prepare, dog, hund, part):
    flags, table = ("--vectors", "en", *UNCHANGED), numbered("dog ing play")
    report = json.loads(prepare({dog: 9, hund: 1, part: 10}, *flags, en=table).stdout)
    assert (report["token_coverage"], report["whole_word_coverage"]) == (0.45, 0.9)
    refused = prepare({dog: 5, hund: 5, part: 10}, *flags)
    assert refused.exit_code == 2 and f"misses {hund!r}" in refused.stderr
    assert "50.0%" in refused.stderr and "--vectors once for each language" in refused.stderr


def slowly(table, words, debias, dim):
    """One table's vector for each word that it has, and for None, the unknown word."""
    found = [word for word in words if word in table]
    vectors = {word: table[word] for word in found}
    vectors[None] = np.mean([vector for word, vector in table.items() if word not in found], axis=0)

    def axes():
        matrix = np.array([vectors[word] for word in found])
        return matrix.mean(axis=0), np.linalg.svd(matrix - matrix.mean(axis=0))[2]

    if debias == "abtt":
        mean, directions = axes()
        for word, vector in vectors.items():
            vectors[word] = vector - mean - sum((vector - mean) @ top * top for top in directions[:3])
    directions = [axis * np.sign(max(axis, key=abs)) for axis in axes()[1][:dim]]
    vectors = {word: np.array([vector @ axis for axis in directions]) for word, vector in vectors.items()}
    length = np.mean([np.linalg.norm(vectors[word]) for word in found])
    return {word: vector / length for word, vector in vectors.items()}


@pytest.mark.parametrize("debias", ["abtt", "none"])
def test_two_tables_of_other_widths_and_lengths_against_a_slow_version(prepare, debias):
    draw = np.random.default_rng(0)
    en = {f"w{number}": draw.normal(1, 1, 11) for number in draw.permutation(40)}
    de = {f"w{number}": draw.normal(-9, 30, 13) for number in 25 + draw.permutation(45)}
    words = [f"w{number}" for number in range(5, 74) if number not in (30, 66)]
    counts = {f"▁{word}": 2 for word in words} | {"w7": 1}
    report = json.loads(prepare(counts, *BOTH, "--debias", debias, "--dim", 5, en=en, de=de).stdout)
    alone, vectors, taken = [slowly(table, words, debias, 5) for table in (en, de)], written(), [0, 0]
    np.testing.assert_allclose(vectors["<unk>"], (alone[0][None] + alone[1][None]) / 2, atol=1e-5)
    for word in words:
        if ranks := [
            (list(table).index(word), index) for index, table in enumerate([en, de]) if word in table
        ]:
            taken[min(ranks)[1]] += 1
            np.testing.assert_allclose(vectors[f"▁{word}"], alone[min(ranks)[1]][word], atol=1e-5)
        else:
            np.testing.assert_array_equal(vectors[f"▁{word}"], vectors["<unk>"])
    np.testing.assert_array_equal(vectors["w7"], vectors["<unk>"])
    assert [(table["dim"], table["words_taken"]) for table in report["tables"]] == [
        *zip((11, 13), taken, strict=True)
    ]
    assert (report["dim"], report["words_found"], report["found_by"]["exact"]) == (5, 63, 63)


def test_the_full_width_leaves_the_vectors_as_they_are(prepare):
    prepare({"a": 1, "b": 1}, "--vectors", "en", *UNCHANGED, "--dim", 2, en=numbered("a b"))
    assert written()["b"].tolist() == [2, 1]


def test_each_table_settles_its_own_letter_case_before_ranks_are_compared(prepare):
    tables = {"en": {"the": [1, 0], "mann": [2, 0]}, "de": {"Mann": [0, 1], "und": [0, 2], "mann": [0, 3]}}
    report = json.loads(prepare({"the": 50, "und": 43, "mann": 7}, *BOTH, *UNCHANGED, **tables).stdout)
    assert [table["case"] for table in report["tables"]] == ["exact", "first"]
    assert written()["mann"].tolist() == [0, 1]


def test_member_is_for_the_zip_among_the_tables(prepare):
    with zipfile.ZipFile("en", "w") as archive:
        archive.writestr("2d.txt", "dog 7 7\n")
        archive.writestr("3d.txt", "dog 1 2 3\n")
    prepare({"dog": 1, "hund": 1}, *BOTH, *UNCHANGED, "--member", "2d.txt", de=numbered("hund"))
    assert [written()[word].tolist() for word in ("dog", "hund")] == [[7, 7], [1, 1]]


@pytest.mark.parametrize(
    ("de", "message"),
    [
        ({"a": [1, 2, 3]}, "de has 3 dimensions and en has 2. Give --dim 2 or less"),
        ({"x": [1, 2]}, "de has none of the 1 words"),
    ],
)
def test_a_second_table_that_does_not_fit_is_refused(prepare, de, message):
    result = prepare({"a": 1}, *BOTH, *UNCHANGED, en=numbered("a"), de=de)
    assert result.exit_code == 2 and message in result.stderr and not Path("out").exists()
