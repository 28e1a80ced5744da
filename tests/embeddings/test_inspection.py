import io
import json
import sys

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from PIL import Image
from scipy.stats import skew

from mmt_plugin.cli.output import print_table
from mmt_plugin.embeddings.inspection import inspect_vectors
from mmt_plugin.embeddings.measures.geometry import isotropy
from mmt_plugin.embeddings.measures.similarity import read_pairs
from mmt_plugin.embeddings.writing import write_vectors
from mmt_plugin.errors import InputError

WORDS = [f"w{row}" for row in range(60)]
VECTORS = np.random.default_rng(0).normal(0.5, np.arange(1, 8) / 4, (60, 7)).astype(np.float32)


@pytest.fixture
def table(tmp_path):
    write_vectors(tmp_path / "table", WORDS, VECTORS)
    return tmp_path / "table"


def test_figures_equal_dense_ones(table):
    result = inspect_vectors(table, neighbors_of=["W3", "absent"])
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    cosines = units @ units.T
    assert result.mean_cosine == pytest.approx(cosines[np.triu_indices(60, 1)].mean(), abs=1e-6)
    np.fill_diagonal(cosines, -2)
    nearest = np.argsort(-cosines)[:, :10]
    counts = np.bincount(nearest.ravel(), minlength=60)
    assert result.hubness == pytest.approx(skew(counts))
    assert (result.hubs[0].word, result.hubs[0].count) == (WORDS[counts.argmax()], counts.max())
    variances = np.linalg.svd(VECTORS - VECTORS.mean(axis=0))[1] ** 2
    assert result.explained_variance == pytest.approx(variances / variances.sum(), abs=1e-6)
    assert [near.word for near in result.neighbors_of["W3"]] == [WORDS[row] for row in nearest[3]]
    assert result.neighbors_of["absent"] is None


def test_isotropy_worked_examples():
    assert isotropy(np.float32([[1, 0], [-1, 0], [0, 1], [0, -1]])) == pytest.approx(1)
    # At length 1, Z is 2e along the vectors and 2/e against them.
    assert isotropy(np.float32([[5, 0], [5, 0]])) == pytest.approx(np.exp(-2))


def test_copies_zeros_and_a_prepared_files_misses_are_left_out(table, tmp_path):
    unknown = np.ones(7)
    rows = np.vstack([unknown, unknown, VECTORS, VECTORS[0], 0 * unknown])
    write_vectors(tmp_path / "prepared", ["<unk>", "miss", *WORDS, "copy", "zero"], rows)
    result = inspect_vectors(tmp_path / "prepared", neighbors_of=["miss"])
    assert (result.words, result.left_out, result.neighbors_of) == (60, 4, {"miss": None})
    assert result.hubness == inspect_vectors(table).hubness


def test_limit_and_dictionary_choose_the_words(table, tmp_path):
    (tmp_path / "dict").write_text("\n".join(["absent", *WORDS[:25]]))
    first = inspect_vectors(table, limit=25, neighbors_of=["w59"])
    assert (first.words, first.table_words, len(first.neighbors_of["w59"])) == (25, 60, 10)
    assert inspect_vectors(table, dictionary=tmp_path / "dict").hubness == first.hubness


@pytest.mark.parametrize("pairs", ["wordsim353.tsv", "simlex999.txt"])
def test_similarity_equals_gensims(pairs):
    path = datapath("euclidean_vectors.bin")
    _, spearman, missed = KeyedVectors.load_word2vec_format(path, binary=True).evaluate_word_pairs(
        datapath(pairs)
    )
    result = inspect_vectors(path, similarity=datapath(pairs), limit=50).similarity
    assert result.spearman == pytest.approx(spearman[0], abs=1e-4)
    assert 100 * (1 - result.pairs_found / result.pairs) == pytest.approx(missed)


@pytest.mark.parametrize(
    "content",
    [
        "# a comment\na\tb\t1.5\n\nc\td\t7\n",
        "a  b 1.5\r\nc d   7\r\n",
        'Word 1,Word 2,Human (mean)\n"a","b",1.5\nc, d, 7\n,,\n',
        "Wort 1;Wort 2;Wert\na;b;1,5\nc;d;7\n",
        "word1\tword2\tPOS\tSimLex999\tconc\na\tb\tN\t1.5\t9\nc\td\tV\t7\t8\n",
        "sep=;\nMy pairs;;\n;;\none;two;score\na;b;1,5\nc;d;7\n",
        "a b 1.5\rc d 7\r",
        ",word1,word2,similarity\n0,a,b,1.5\n1,c,d,7\n",
    ],
)
def test_layouts_of_pairs(tmp_path, content):
    (tmp_path / "pairs").write_text(content)
    assert read_pairs(tmp_path / "pairs") == [("a", "b", 1.5), ("c", "d", 7)]


@pytest.mark.parametrize("line", ["e,f", "e,f,nan", "e,f,high", "e,f,,3", "e,f,1,5"])
def test_faulty_pair_is_named_and_not_taken_for_more_header(tmp_path, line):
    (tmp_path / "pairs").write_text(f"one,two,score\n{line}\na,b,1\nc,d,2\n")
    with pytest.raises(InputError, match="line 2"):
        read_pairs(tmp_path / "pairs")


def test_tables_are_printed_in_an_ascii_locale(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    print_table(["word"], [["Straße"]])
    assert "Straße" in printed.getvalue().decode()


def test_command(mmt, table, tmp_path):
    odd, pairs, plot = tmp_path / r"$\bad{$ [red].vec", tmp_path / "pairs", tmp_path / "plot.png"
    write_vectors(odd, ["[bold]", "b", "\x1b[2J"], [[1], [2], [-1]])
    pairs.write_text("w1 w2 3\nw1 w3 4\n")
    arguments = ["embeddings", "inspect", table, odd, "--neighbors-of", "b", "--similarity", pairs]
    result = mmt(*arguments, "--plot", plot)
    assert odd.name in result.stdout and "[bold] (1.00)" in result.stdout and "\x1b" not in result.stdout
    assert "only 2 neighbours" in result.stderr
    with Image.open(plot) as picture:
        assert picture.format == "PNG"
    files = json.loads(mmt(*arguments, "--json").stdout)["files"]
    assert [file["words"] for file in files] == [60, 3]
    assert files[1]["similarity"] == {"spearman": None, "pairs": 2, "pairs_found": 0}
    for flags in (["--plot", table], ["--plot", tmp_path / "plot.doc"], ["--limit", "1"]):
        assert mmt(*arguments, *flags).exit_code == 2
