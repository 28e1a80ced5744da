import tracemalloc

import numba
import numpy as np
import pytest

from mmt_plugin.compiling import compiled
from mmt_plugin.embeddings.pretrain.cooccurrence import PAIR, count_cooccurrences
from mmt_plugin.embeddings.pretrain.corpus import prepare_corpus
from mmt_plugin.embeddings.pretrain.glove import GloveModel, train_glove
from mmt_plugin.embeddings.pretrain.pair_sums import ENTRY, PairSums
from mmt_plugin.embeddings.pretrain.settings import Settings

AMPLE, TINY = 1 << 30, 1


def corpus_of(folder, lines, min_count=1):
    (folder / "text").write_text("\n".join(lines))
    return prepare_corpus([folder / "text"], folder / "tokens", min_count=min_count)


def random_lines(count, words):
    generator = np.random.default_rng(0)
    lengths = generator.integers(0, 30, count)
    return [" ".join(f"w{number}" for number in generator.zipf(1.2, length) % words) for length in lengths]


def dense_counts(lines, words, window):
    counts = np.zeros((len(words), len(words)))
    for line in lines:
        numbers = [words.index(word) for word in line.split() if word in words]
        for i, word in enumerate(numbers):
            for j, context in enumerate(numbers):
                if 0 < abs(i - j) <= window:
                    counts[word, context] += 1 / abs(i - j)
    return counts


def as_matrix(pairs, words):
    matrix = np.zeros((words, words))
    np.add.at(matrix, (pairs["first"], pairs["second"]), pairs["count"])
    return matrix + np.triu(matrix, 1).T


def dense_loss(weights, counts, x_max):
    word, context = weights
    scores = word[:, :-1] @ context[:, :-1].T + word[:, -1:] + context[:, -1]
    errors = scores - np.log(np.where(counts > 0, counts, 1))
    return 0.5 * np.sum(np.minimum(1, counts / x_max) ** 0.75 * errors**2)


def test_counts_of_a_worked_example(tmp_path):
    corpus = corpus_of(tmp_path, ["a b rare a c", "c b"], min_count=2)
    (pairs,) = count_cooccurrences(corpus, 2, AMPLE, 1, tmp_path).blocks(100)
    assert list(corpus.counts) == ["a", "b", "c"]
    assert as_matrix(pairs, 3).tolist() == [[1, 2, 1], [2, 0, 1.5], [1, 1.5, 0]]


@pytest.mark.parametrize("window", [1, 10, 19])
@pytest.mark.parametrize("memory", [AMPLE, TINY])
def test_counts_equal_a_dense_reference(tmp_path, memory, window):
    lines = random_lines(300, 400)
    corpus = corpus_of(tmp_path, lines, min_count=3)
    counts = count_cooccurrences(corpus, window, memory, 1, tmp_path)
    expected = dense_counts(lines, list(corpus.counts), window)
    assert (counts.spills > 0) == (memory == TINY)
    assert counts.pairs == np.count_nonzero(np.triu(expected))
    pairs = np.concatenate(list(counts.blocks(777)))
    np.testing.assert_allclose(as_matrix(pairs, len(expected)), expected, rtol=1e-6)
    assert abs(np.corrcoef(pairs["first"], np.arange(len(pairs)))[0, 1]) < 0.1, "not shuffled"
    assert not list(tmp_path.glob("spilled*"))


@pytest.mark.parametrize("memory", [AMPLE, TINY])
def test_loss_and_gradient_equal_a_dense_reference(tmp_path, memory):
    lines, x_max, rate = random_lines(100, 70), 5, 1e-7
    corpus = corpus_of(tmp_path, lines)
    counts = count_cooccurrences(corpus, 10, memory, 1, tmp_path)
    assert (counts.spills > 0) == (memory == TINY)
    dense = dense_counts(lines, list(corpus.counts), 10)
    # In double precision and at a tiny rate, an epoch's steps add up to one step along the whole gradient.
    start = np.random.default_rng(1).normal(0, 0.5, (2, len(dense), 4))
    model = GloveModel(start.copy(), np.ones_like(start))
    loss = sum(model.learn(block, x_max, rate) for block in counts.blocks(500))
    gradient = np.zeros_like(start)
    for index in np.ndindex(start.shape):
        nudge = np.zeros_like(start)
        nudge[index] = 1e-5
        gradient[index] = dense_loss(start + nudge, dense, x_max) - dense_loss(start - nudge, dense, x_max)
    assert loss == pytest.approx(dense_loss(start, dense, x_max), rel=1e-4)
    np.testing.assert_allclose((start - model.weights) / rate, gradient / 2e-5, rtol=1e-3, atol=1e-3)


def test_steps_equal_a_plain_adagrad():
    pairs = np.array([(0, 1, 3.5), (2, 2, 400), (1, 2, 0.1), (0, 2, 90)] * 5, PAIR)
    model, rate = GloveModel.initial(3, 19, seed=1), 0.3
    weights, squares = model.weights.astype(float), np.ones((2, 3, 20))
    for first, second, count in pairs.tolist():
        for i, j in {(first, second), (second, first)}:
            word, context = weights[0, i], weights[1, j]
            error = word[:-1] @ context[:-1] + word[-1] + context[-1] - np.log(count)
            slope = rate * min(1, count / 100) ** 0.75 * error
            changes = slope * np.array([[*context[:-1], 1], [*word[:-1], 1]])
            weights[[0, 1], [i, j]] -= changes / np.sqrt(squares[[0, 1], [i, j]])
            squares[[0, 1], [i, j]] += changes**2
    model.learn(pairs, 100, rate)
    np.testing.assert_allclose(model.weights, weights, atol=1e-5)
    np.testing.assert_allclose(model.squares, squares, rtol=1e-5)
    np.testing.assert_allclose(model.vectors(), weights[0, :, :19] + weights[1, :, :19], atol=1e-5)


def test_vectors_do_not_depend_on_memory(tmp_path):
    corpus = corpus_of(tmp_path, random_lines(200, 100))
    ample, tiny = (
        train_glove(corpus, Settings.of("glove", dim=7, epochs=3, threads=1, memory=memory), tmp_path)
        for memory in (AMPLE, TINY)
    )
    assert np.array_equal(ample, tiny)


def random_entries(count, keys):
    generator = np.random.default_rng(2)
    entries = np.empty(count, ENTRY)
    entries["key"], entries["value"] = generator.integers(1, keys, count), generator.integers(1, 9, count)
    return entries


def test_parts_that_are_too_large_spill_again(tmp_path):
    entries = random_entries(60_000, 70_000)
    results = []
    for memory in (AMPLE, TINY):
        sums = PairSums(tmp_path / "spilled", memory, seed=3)
        sums.add(entries)
        results.append(list(sums.drain()))
    (whole,), parts = results
    assert len(parts) > 64
    assert np.array_equal(np.concatenate(parts), whole)
    expected = np.bincount(entries["key"].astype(int), entries["value"])
    assert np.sort(whole)["value"].tolist() == expected[expected > 0].tolist()


def test_sums_keep_within_their_memory(tmp_path):
    def keys_summed(entries, memory):
        sums = PairSums(tmp_path / "spilled", memory, seed=1)
        sums.add(entries)
        return sum(map(len, sums.drain()))

    entries, memory = random_entries(500_000, 1 << 60), 2 << 20
    keys_summed(entries[:2000], TINY)  # compiling takes memory too
    tracemalloc.start()
    try:
        assert keys_summed(entries, memory) == len(entries)
        assert tracemalloc.get_traced_memory()[1] < memory < entries.nbytes / 3
    finally:
        tracemalloc.stop()


def test_code_compiles_where_no_cache_can_be_kept():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # without a source file, Numba finds no cache folder
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(namespace["double"], cache=True)
    assert compiled(namespace["double"])(21) == 42
