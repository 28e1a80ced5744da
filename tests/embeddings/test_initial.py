import logging

import numpy as np
import pytest

from mmt_plugin.embeddings.initial import initial_vectors
from mmt_plugin.embeddings.prepare import PrepareSettings, prepare_vectors
from mmt_plugin.embeddings.reading import read_vectors
from mmt_plugin.errors import InputError


@pytest.fixture
def load(tmp_path, caplog):
    caplog.set_level(logging.INFO)

    def load(table, words, counts, dim=2):
        (tmp_path / "table").write_text(table)
        return initial_vectors(tmp_path / "table", words, counts, dim)

    return load


def test_published_file_is_looked_up_and_scaled(load, caplog):
    table = "Dog 0 30\n's 10 0\nx 10 10\ny 30 0\n"
    matrix = load(table, ["dog", "zz", "madeupword0000", "&apos;s"], [5, 1, 0, 4])
    assert matrix.dtype == np.float32
    assert matrix.tolist() == [[1, 0.25], [0, 1.5], [1, 0.25], [1, 0.25], [0.5, 0]]
    assert "2 of 3 words (66.7%), 9 of 10 tokens (90.0%)" in caplog.text
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("counts", [[9, 8, 1], [-1, -1, -1]])
def test_published_file_gives_what_prepare_would(load, tmp_path, counts):
    words = ["mann", "und", "fehlt"]
    matrix = load("und 3 7\nMann 20 1\nUnd 1 1\nmann 0 5\nrest 2 9\n", words, counts)
    (tmp_path / "dict").write_text("".join(map("{} {}\n".format, words, counts)))
    prepare_vectors(tmp_path / "table", tmp_path / "dict", tmp_path / "out", PrepareSettings(debias="none"))
    np.testing.assert_array_equal(matrix, read_vectors(tmp_path / "out")[1])
    assert matrix[1, 0] == pytest.approx(20 * matrix[1, 1])


def test_published_file_of_another_language_is_refused(load):
    with pytest.raises(InputError, match=r"only 30\.0% of the tokens.*'der'.*swapped"):
        load("the 1 2\nin 3 4\n", ["der", "in"], [7, 3])


def test_prepared_file_stays_as_it_is_and_gives_its_true_coverage(load, caplog):
    matrix = load("4 2\n<unk> 0 1\nc 0 1\na 30 0\nb 0 1\n", ["a", "b", "c", "madeupword0000"], [2, 1, 1, 0])
    assert matrix.tolist() == [[0, 1], [30, 0], [0, 1], [0, 1], [0, 1]]
    assert "covers only 50.0% of the tokens" in caplog.text
    assert "mean length is 30, a scale likely to spoil training" in caplog.text


@pytest.mark.parametrize(
    ("words", "difference"),
    [(["a", "b", "new"], "lacks 'new'"), (["a"], "has 'b'"), (["A", "b"], "has 'a'"), (["x"], "has 'a'")],
)
def test_prepared_file_for_another_dictionary_is_refused(load, words, difference):
    with pytest.raises(InputError, match=f"another dictionary: it {difference}"):
        load("3 2\n<unk> 0 1\na 1 0\nb 1 1\n", words, [1] * len(words))


def test_wrong_dimension_is_refused_before_the_rows_are_read(load):
    with pytest.raises(InputError, match="2 dimensions, but the model's embeddings have 300"):
        load("2 2\na 1 2\nb nan 2\n", ["a"], [1], dim=300)


def test_vectors_that_are_too_wide_are_sent_to_dim(load):
    with pytest.raises(InputError, match="`mmt embeddings prepare --dim 2`"):
        load("a 1 2 3\n", ["a"], [1])


def test_published_file_serves_whole_word_pieces(load):
    matrix = load("dog 0 2\ns 2 0\nrest 4 0\n", ["▁dog", "s"], [1, 1])
    assert matrix.tolist() == [[1.5, 0], [0, 1], [1.5, 0]]


def test_no_match(load):
    with pytest.raises(InputError, match="none of the 1 words"):
        load("a 1 2\n<unk> 0 1\n", ["b", "madeupword0000"], [1, 0])
