import os
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

from mmt_plugin.embeddings.inspection import inspect_vectors
from mmt_plugin.embeddings.plot import plot_inspections
from mmt_plugin.embeddings.prepare import PrepareSettings, prepare_vectors
from mmt_plugin.errors import InputError
from mmt_plugin.files import read_lines, write_text
from mmt_plugin.overwriting import guard_inputs, reserve_outputs


@pytest.fixture(autouse=True)
def words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("words").write_text("a\nb\n")
    yield
    assert Path("words").read_text() == "a\nb\n"


@pytest.mark.parametrize("other_name", ["./words", "soft", "hard", "folder/words"])
def test_whatever_a_job_reads_it_cannot_write_in_either_order(other_name):
    os.symlink("words", "soft")
    os.link("words", "hard")
    os.symlink(".", "folder")
    with guard_inputs():
        with guard_inputs():
            read_lines("words")
        with pytest.raises(InputError, match="would be lost"):
            write_text(other_name, "")
    with guard_inputs():
        reserve_outputs(other_name)
        with pytest.raises(InputError, match="would be lost"):
            read_lines("words")


def test_a_job_may_read_what_it_wrote_and_the_next_job_may_replace_it():
    for text in ("one", "two"):
        with guard_inputs():
            write_text("out", text)
            assert read_lines("out") == [text]
    with guard_inputs():
        write_text(os.devnull, "".join(read_lines(os.devnull)))


def test_python_functions_guard_files_that_no_argument_names():
    table = KeyedVectors(2)
    table.add_vectors(["a", "b"], np.eye(2))
    table.save("table", sep_limit=0)
    with pytest.raises(InputError, match="would be lost"):
        prepare_vectors("table", "words", "table.vectors.npy", PrepareSettings("none", format="gensim"))
    inspection = inspect_vectors("table", dictionary="words", neighbors=1, format="gensim")
    with pytest.raises(InputError, match="would be lost"):
        plot_inspections([inspection], "words")
