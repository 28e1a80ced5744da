import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from mmt_plugin.embeddings.debias import all_but_the_top, localized_centering
from mmt_plugin.embeddings.reading import read_vectors
from mmt_plugin.embeddings.writing import write_vectors
from tests.flags import override

UNCHANGED = ("--debias", "none", "--norm", "keep")


@pytest.fixture
def prepare(mmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def prepare(table, dictionary, *flags):
        if table is not None:
            Path("table").write_text(table, encoding="utf-8")
        Path("dict").write_text(dictionary, encoding="utf-8")
        files = ["--vectors", "table", "--dict", "dict", "--output", "out"]
        return mmt("embeddings", "prepare", *override(files, flags))

    return prepare


def test_worked_example(prepare):
    table = "Hund 1 0\nhund 2 0\n's 3 0\nSTRASSE 4 0\nStraße 5 0\nrest 1 6\nhund 9 9\nrest 9 9\n"
    dictionary = "hund 10\n&apos;s 5\nselten 1\nstraße 2\nfehlt 2\nmadeupword0000 0\n"
    result = prepare(table, dictionary, *UNCHANGED, "--case", "exact", "--report", "report.json")
    assert Path("out").read_text(encoding="utf-8") == (
        "6 2\n<unk> 2 2\nhund 2 0\n&apos;s 3 0\nselten 2 2\nstraße 5 0\nfehlt 2 2\n"
    )
    assert "3 of 5 words (60.0%), 17 of 20 tokens (85.0%)" in result.stdout
    assert "misses: fehlt (2), selten (1)" in result.stdout
    report = json.loads(Path("report.json").read_text())
    assert report["found_by"] == {"exact": 1, "normalized": 1, "other_case": 1}
    assert (report["word_coverage"], report["token_coverage"], report["table_words"]) == (0.6, 0.85, 6)
    assert json.loads(prepare(table, dictionary, *UNCHANGED, "--case", "exact", "--json").stdout) == report


@pytest.mark.parametrize(
    ("spellings", "word", "exact", "first"),
    [
        (["MANN", "Mann", "mann"], "mann", 2, 0),
        (["MANN", "Mann"], "mann", 0, 0),
        (["'S", "'s", "&apos;s"], "&apos;s", 2, 0),
        (["'S", "'s"], "&apos;s", 1, 0),
        (["&", "&amp;"], "&amp;", 1, 0),
        (["<", "&lt;"], "&amp;lt;", 1, 1),
        (["Café", "café"], "cafe\u0301", 1, 0),
        (["Café", "cafe\u0301"], "café", 1, 0),
        (["masse", "Maße"], "maße", 1, 1),
        (["x", "dog"], "Dog", 1, 1),
    ],
)
def test_which_spelling_is_taken(prepare, spellings, word, exact, first):
    table = "".join(f"{spelling} {row} 1\n" for row, spelling in enumerate(spellings))
    for case, row in (("exact", exact), ("first", first)):
        prepare(table, word, *UNCHANGED, "--case", case)
        assert read_vectors("out")[1][1].tolist() == [row, 1]


@pytest.mark.parametrize(
    ("dictionary", "case"),
    [
        ("mann 5\nund 9\n", "first"),
        ("mann\nund\n", "first"),
        ("mann 500\nURL 1\n", "first"),
        ("mann 5\nund 95\n", "exact"),
        ("mann 5\nMann 5\n", "exact"),
        ("mann 5\nfrau 95\n", "exact"),
    ],
)
def test_lower_cased_text_takes_a_cased_table_s_first_spellings(prepare, dictionary, case):
    table = "und 0 1\nMann 1 2\nUnd 0 2\nmann 3 4\nFrau 5 5\nfrau 5 5\n"
    report = json.loads(prepare(table, dictionary, *UNCHANGED, "--json").stdout)
    assert read_vectors("out")[1][1].tolist() == {"first": [1, 2], "exact": [3, 4]}[case]
    assert (report["settings"]["case"], len(report["suggestions"])) == (case, case == "first")


def test_unknown_vector_counts_a_shared_row_once_and_falls_back_to_all_words(prepare):
    prepare("a 1 2\nb 3 4\nc 5 8\n", "a\nA\n", *UNCHANGED)
    assert read_vectors("out")[1][0].tolist() == [4, 6]
    prepare("a 1 2\nb 3 4\n", "a\nA\nb\n", *UNCHANGED)
    assert read_vectors("out")[1][0].tolist() == [2, 3]


@pytest.mark.parametrize("method", ["none", "abtt", "lc"])
@pytest.mark.parametrize("fit_on", ["vocabulary", "all"])
def test_unknown_words_are_transformed_but_not_fitted_on_or_scaled_by(prepare, method, fit_on):
    table = np.random.default_rng(0).normal(1, 2, (50, 7)).astype(np.float32)
    write_vectors("table", [f"w{row}" for row in range(50)], table)
    rows = np.arange(40, 10, -1)
    dictionary = "".join(f"{word}\n" for word in [*(f"w{row}" for row in rows), "x", "y"])
    prepare(
        None,
        dictionary,
        "--debias",
        method,
        "--fit-on",
        fit_on,
        "--norm",
        3,
        "--components",
        2,
        "--neighbors",
        4,
    )
    unknown = np.delete(table, rows, axis=0).mean(axis=0)
    expected = np.vstack([unknown, table[rows], unknown, unknown])
    fit, own = (table, rows) if fit_on == "all" else (table[rows], range(30))
    if method == "abtt":
        expected = all_but_the_top(expected, fit, 2)
    if method == "lc":
        expected = localized_centering(expected, fit, np.array([-1, *own, -1, -1]), 4)
    expected *= 3 / np.linalg.norm(expected[1:31], axis=1).mean()
    np.testing.assert_allclose(read_vectors("out")[1], expected, atol=1e-5)


def test_low_coverage_that_is_meant_is_a_warning(prepare):
    meant = prepare("in 1 2\n", "der 9\nin 1\n", *UNCHANGED, "--min-coverage", 0)
    assert meant.exit_code == 0 and "only 10.0% of the tokens" in meant.stderr


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("x 1 2\n", UNCHANGED, "none of the 2 words"),
        ("a 1 2\n", UNCHANGED, "only 66.7% of the tokens"),
        ("a 1 2\n", ("--min-coverage", "80"), "from 0 to 1"),
        ("a 1 2\nb 3 4\nunused nan 1\n", UNCHANGED, "table, line 3"),
        ("a 1 2\nb 3 4\n", (), "--components 3"),
        ("a 1 2\nb 3 4\n", ("--debias", "lc"), "--neighbors 10"),
        ("a 0 0\nb 0 0\n", ("--debias", "none"), "length 0"),
        ("a 3e38 1\nb -3e38 1\n", ("--debias", "lc", "--neighbors", "1"), "too large"),
        ("a 1 2\n", ("--oov", "subword"), "fastText .bin"),
        ("a 1 2\n", (*UNCHANGED, "--dim", "3"), "--dim 3 is more than the 2 dimensions of table"),
        ("a 1 2\n", ("--dim", "0"), "--dim is 0"),
        ("a 1 2\n", ("--norm", "0"), "--norm"),
        ("a 1 2\n", ("--norm", "nan"), "--norm"),
        ("a 1 2\n", ("--norm", "long"), "--norm"),
        ("a 1 2\n", ("--components", "-1"), "--components"),
        ("a 1 2\n", ("--neighbors", "0"), "--neighbors"),
        ("a 1 2\n", (*UNCHANGED, "--output", "./table"), "table"),
        ("a 1 2\n", (*UNCHANGED, "--report", "dict"), "dict"),
        ("a 1 2\n", (*UNCHANGED, "--report", "out"), "out"),
        ("a 1 2\n", (*UNCHANGED, "--report", "table/report"), "can't be written"),
    ],
)
def test_refusals_leave_nothing_behind(prepare, tmp_path, table, flags, message):
    result = prepare(table, "a 2\nb 1\n", *flags)
    assert result.exit_code == 2 and message in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "table": table,
        "dict": "a 2\nb 1\n",
    }


def test_script_launches_it_without_heavy_imports(tmp_path):
    (tmp_path / "table").write_text("a 3 4\n")
    (tmp_path / "dict").write_text("a 1\n")
    script = Path(__file__).parents[2] / "scripts" / "prepare_embeddings.py"
    flags = ["--vectors", "table", "--dict", "dict", "--output", "out", "--debias", "none"]
    run = subprocess.run(
        [sys.executable, "-X", "importtime", script, *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert (tmp_path / "out").read_text() == "2 2\n<unk> 0.6 0.8\na 0.6 0.8\n"
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"torch", "numba", "gensim", "scipy"}


def test_real_german_vectors(prepare, real_data):
    counts = Counter((real_data / "multi30k/tok/train.lc.norm.tok.de").read_text(encoding="utf-8").split())
    dictionary = "".join(f"{word} {count}\n" for word, count in counts.most_common(10_000))
    report = json.loads(
        prepare(None, dictionary, "--vectors", real_data / "vectors/de.vec.gz", "--json").stdout
    )
    assert 8400 < report["words_found"] < 8700 and report["token_coverage"] > 0.99
    assert "23% of its tokens" in report["suggestions"][0] and report["settings"]["case"] == "first"
