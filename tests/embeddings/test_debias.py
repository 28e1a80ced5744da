import numpy as np
import pytest

from mmt_plugin.embeddings import debias
from mmt_plugin.embeddings.debias import all_but_the_top, localized_centering
from mmt_plugin.embeddings.measures import geometry, neighbors
from mmt_plugin.embeddings.measures.neighbors import NeighborSearch
from mmt_plugin.errors import InputError


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(neighbors, "QUERY_TILE", 11)
    monkeypatch.setattr(neighbors, "CANDIDATE_TILE", 13)
    monkeypatch.setattr(geometry, "CHUNK_ROWS", 17)
    monkeypatch.setattr(debias, "CHUNK_ROWS", 17)
    monkeypatch.setattr(debias, "PRUNE_EVERY_ROWS", 20)


@pytest.fixture
def table():
    return (np.random.default_rng(0).normal(size=(101, 7)) * np.arange(1, 8) + 3).astype(np.float32)


@pytest.mark.parametrize("components", [0, 1, 3])
@pytest.mark.parametrize("in_blocks", [False, True])
def test_all_but_the_top_equals_an_svd(table, components, in_blocks):
    fit = table[:60]
    mean = fit.mean(axis=0, dtype=np.float64)
    top = np.linalg.svd(fit - mean)[2][:components]
    expected = [(v - mean) - sum((u @ (v - mean)) * u for u in top) for v in table]
    result = all_but_the_top(table, iter(np.array_split(fit, 7)) if in_blocks else fit, components)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_all_but_the_top_refuses_to_remove_everything(table):
    with pytest.raises(InputError, match="4 vectors to fit on span only 3 dimensions"):
        all_but_the_top(table, table[:4], 3)


@pytest.mark.parametrize("count", [1, 5, 20])
@pytest.mark.parametrize("in_blocks", [False, True])
def test_localized_centering_equals_a_loop(table, count, in_blocks):
    fit, chosen = table[:90], np.arange(3, 101, 4)
    expected = []
    for row in chosen:
        others = [other for index, other in enumerate(fit) if index != row]
        others.sort(key=lambda other, row=row: -(other @ table[row]) / np.linalg.norm(other))
        expected.append(table[row] - np.mean(others[:count], axis=0))
    own_rows = np.where(chosen < 90, chosen, -1)
    result = localized_centering(
        table[chosen], iter(np.array_split(fit, 9)) if in_blocks else fit, own_rows, count
    )
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_localized_centering_needs_enough_words(table):
    with pytest.raises(InputError, match="--neighbors 10 needs 11 words"):
        localized_centering(table[:10], table[:10], np.arange(10))


def test_ties_go_to_the_earliest_and_zeros_and_huge_values_do_no_harm():
    candidates = np.float32([[0, 0], [-1, 0]] + [[2.0**100, 0]] * 30)
    search = NeighborSearch(np.float32([[1, 0], [0, 0]]), np.array([3, 0]), 3)
    search.add(candidates)
    assert search.rows.tolist() == [[2, 4, 5], [1, 2, 3]]
    assert search.cosines.tolist() == [[1, 1, 1], [0, 0, 0]]
