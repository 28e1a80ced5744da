import contextlib
import errno
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from mmt_plugin.embeddings.pretrain import cooccurrence, fasttext_training, fasttext_worker
from mmt_plugin.embeddings.pretrain.settings import METHODS, Settings, parse_memory
from mmt_plugin.text.colors import COLORS
from tests.flags import override

TOPICS = [[f"{topic}{number}" for number in range(40)] for topic in ("a", "__label__", "ü")]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    generator = np.random.default_rng(0)
    # One stray word a line: GloVe learns nothing from pairs that never occur.
    lines = [
        " ".join([*generator.choice(TOPICS[number % 3], 11), generator.choice(np.ravel(TOPICS))])
        for number in range(1500)
    ]
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("\n".join([*lines, "rare a0 rare"]), encoding="utf-8")
    return path


@pytest.fixture
def train(mmt, corpus, tmp_path):
    def run(method, *options, corpus=corpus, output=tmp_path / "out.vec"):
        small = ["--dim", 13, "--threads", 1, *(["--buckets", 1001] if method == "fasttext" else [])]
        flags = override(["--method", method, "--output", output, *small], options)
        return mmt("embeddings", "train", "--corpus", corpus, *flags)

    return run


def read(path):
    header, *rows = (line.split(" ") for line in path.read_text(encoding="utf-8").splitlines())
    vectors = np.array([row[1:] for row in rows], np.float32)
    assert vectors.shape == tuple(map(int, header))
    return [row[0] for row in rows], vectors


def nearest(vectors, count):
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.argsort(-units @ units.T, axis=1)[:, 1 : count + 1]


@pytest.mark.parametrize("method", METHODS)
def test_words_of_a_topic_become_neighbours(train, tmp_path, method):
    result = train(method, "--threads", 2, "--epochs", 25, "--json")
    summary = json.loads(result.stdout)
    assert (summary["words"], summary["tokens"], summary["covered_tokens"]) == (120, 18_003, 18_001)
    words, vectors = read(tmp_path / "out.vec")
    assert sorted(words) == sorted(word for topic in TOPICS for word in topic)
    topics = np.array([word[0] for word in words])
    assert np.mean(topics[nearest(vectors, 5)] == topics[:, None]) > 0.95
    assert os.listdir(tmp_path) == ["out.vec"]


@pytest.mark.parametrize("method", METHODS)
def test_on_real_captions_colours_are_neighbours(train, tmp_path, real_data, method):
    captions = real_data / "multi30k/captions/train.de.gz"
    epochs = {"word2vec": 1, "glove": 5, "fasttext": 2}[method]
    train(method, "--dim", 32, "--epochs", epochs, "--min-count", 100, corpus=captions)
    words, vectors = read(tmp_path / "out.vec")
    neighbors = {words[number] for number in nearest(vectors, 10)[words.index("roten")]}
    assert len(neighbors & COLORS["de"]) >= 3  # chance would give 0.5


@pytest.mark.parametrize("method", ["word2vec", "glove"])
def test_one_thread_repeats_exactly_and_each_setting_matters(train, tmp_path, method):
    def table(*options):
        assert train(method, "--epochs", 2, *options).exit_code == 0
        return (tmp_path / "out.vec").read_bytes()

    own = ["--x-max", 1] if method == "glove" else ["--negatives", 2]
    changes = [["--seed", 2], ["--window", 2], ["--epochs", 1], ["--learning-rate", 0.02], own]
    first = table()
    assert table() == first
    assert all(table(*change) != first for change in changes)


def test_fasttext_keeps_a_model_with_the_same_vectors(train, tmp_path):
    import fasttext

    assert train("fasttext", "--save-model", tmp_path / "out.bin", "--window", 3).exit_code == 0
    model = fasttext.load_model(str(tmp_path / "out.bin"))
    arguments = model.f.getArgs()
    assert (arguments.model.name, arguments.minn, arguments.maxn, arguments.ws) == ("cbow", 5, 5, 3)
    words, vectors = read(tmp_path / "out.vec")
    assert np.array_equal(vectors, [model[word] for word in words])
    assert model["__label__unseen"].any()
    assert fasttext_worker._saved_whole(model, tmp_path / "out.bin")
    os.truncate(tmp_path / "out.bin", (tmp_path / "out.bin").stat().st_size - 4)
    assert not fasttext_worker._saved_whole(model, tmp_path / "out.bin")


def test_fasttext_initialises_its_whole_matrix_when_given_one_core(train, tmp_path):
    import fasttext

    train("fasttext", "--save-model", tmp_path / "out.bin", "--learning-rate", 1e-12, "--epochs", 1)
    matrix = np.abs(fasttext.load_model(str(tmp_path / "out.bin")).get_input_matrix())
    assert matrix.size % 10, "an eleventh thread must have something left to do"
    assert 1e-12 < matrix.min() <= matrix.max() <= 1.001 / 13


def test_an_interruption_ends_fasttext_and_leaves_nothing(train, tmp_path, monkeypatch):
    workers, start = [], subprocess.Popen

    def interrupt(amount):
        raise KeyboardInterrupt

    def recorded(*arguments, **options):
        workers.append(start(*arguments, **options))
        return workers[-1]

    monkeypatch.setattr(subprocess, "Popen", recorded)
    monkeypatch.setattr(fasttext_training, "progress", lambda *_: contextlib.nullcontext(interrupt))
    assert train("fasttext", "--epochs", 10_000, "--save-model", tmp_path / "out.bin").exit_code == 130
    assert workers[-1].returncode < 0
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_that_diverges_leaves_the_old_table(train, tmp_path, method):
    (tmp_path / "out.vec").write_text("old")
    result = train(method, "--learning-rate", 1e6)
    assert result.exit_code == 2
    assert "diverged" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("error", "fix"), [(OSError(errno.ENOSPC, "No space"), "--temp-dir"), (MemoryError(), "--memory")]
)
def test_running_out_of_room_names_the_fix(train, tmp_path, monkeypatch, error, fix):
    def fail(entries):
        raise error

    monkeypatch.setattr(cooccurrence, "_as_pairs", fail)
    result = train("glove")
    assert result.exit_code == 2
    assert fix in result.stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dim", 0], "--dim is 0"),
        (["--seed", -1], "--seed is -1"),
        (["--learning-rate", "nan"], "--learning-rate is nan"),
        (["--memory", "lots"], "512M or 4G"),
        (["--memory", "0"], "--memory is 0"),
        (["--language", "german"], "such as en, de or fr"),
        (["--save-model", "m.bin"], "glove has none"),
        (["--min-count", 9999], "lower --min-count"),
        (["--corpus", "gone"], "gone: no such file"),
        (["--corpus", "list", "--output", "./list"], "also an input or another output"),
        (["--output", "."], "is a folder"),
        (["--output", "list/out.vec"], "can't be written"),
        (["--temp-dir", "list"], "Temporary files in list can't be written"),
        (["--method", "fasttext", "--save-model", "out.vec"], "also an input or another output"),
    ],
)
def test_mistakes_are_refused_before_training(train, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list").write_text("kept")
    result = train("glove", *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_word_list_has_nothing_to_learn_from(train, tmp_path):
    (tmp_path / "list").write_text("a\nb\n" * 9)
    assert "no line holds two words" in train("word2vec", corpus=tmp_path / "list").stderr


def test_raw_text_needs_a_language_and_idle_flags_get_a_warning(train, tmp_path):
    (tmp_path / "raw").write_text("A dog runs, and a cat sits.\n" * 9)
    refused = train("word2vec", corpus=tmp_path / "raw")
    assert refused.exit_code == 2 and "Add --language" in refused.stderr
    warnings = train("word2vec", "--memory", "1G", "--language", "none", corpus=tmp_path / "raw").stderr
    assert "--memory has no effect on word2vec" in warnings
    assert "runs," in read(tmp_path / "out.vec")[0]
    assert "Warning" not in train("word2vec", "--language", "en", corpus=tmp_path / "raw").stderr
    assert read(tmp_path / "out.vec")[0] == ["a", ",", ".", "and", "cat", "dog", "runs", "sits"]


def test_defaults_follow_the_method():
    found = {method: Settings.of(method, window=None) for method in METHODS}
    assert {method: (each.dim, each.window, each.epochs) for method, each in found.items()} == {
        "word2vec": (300, 5, 5),
        "glove": (300, 10, 25),
        "fasttext": (300, 5, 5),
    }


@pytest.mark.parametrize(
    ("text", "size"),
    [("4", 4 << 30), ("0.5", 1 << 29), ("512M", 1 << 29), ("1.5 GiB", 3 << 29), ("64kb", 1 << 16), ("9B", 9)],
)
def test_sizes_of_memory(text, size):
    assert parse_memory(text) == size


def test_training_imports_no_torch():
    modules = ", ".join(f"mmt_plugin.embeddings.pretrain.{name}" for name in ("training", "glove"))
    code = f"import sys, {modules}, mmt_plugin.text.tokenizing; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
