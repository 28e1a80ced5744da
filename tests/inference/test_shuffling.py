import itertools

import h5py
import numpy as np
import pytest

from mmt_plugin.data.pictures import StoredPictures
from mmt_plugin.evaluation.metrics import Score
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.inference.probe.shuffling import derange, distinct_pictures, permutation_p_value


def summed(values):
    statistics = np.array(values, dtype=np.int64)[:, None]
    return Score("sum", float(statistics.sum()), "", statistics, lambda totals: float(totals[0]))


@pytest.mark.parametrize("pictures", [[4, 9], [3, 3, -1, 7, 0, 7, 7, 5, -1]])
def test_no_line_keeps_its_picture(pictures):
    pictures = np.array(pictures)
    for seed in range(30):
        swapped = derange(pictures, np.random.default_rng(seed))
        assert ((swapped == pictures) == (pictures == -1)).all()
        assert set(swapped) == set(pictures)
        assert len(set(zip(pictures, swapped, strict=True))) == len(set(pictures))


def test_a_picture_that_is_stored_twice_counts_once(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["global"] = np.array([[1, 2], [3, 4], [1, 2], [5, 6], [7, 8]], dtype=np.float16)
        file["ids"] = ["a", "b", "c", "d", "b"]
        file["rows"] = [2, 0, -1, 3, 4, 1]
    stored = StoredPictures([FeatureFile(tmp_path / "f.h5")], ["global"])
    assert distinct_pictures(stored).tolist() == [0, 0, -1, 3, 1, 1]


def test_the_p_value_is_that_of_trying_every_deal():
    table = np.array([[5, 1, 2], [4, 4, 0], [3, 5, 1], [6, 2, 2], [2, 2, 2], [1, 3, 0], [7, 3, 4]])

    def distance(chosen):
        first = sum(row[pick] for row, pick in zip(table, chosen, strict=True))
        return abs(first - (table.sum() - first) / 2)

    deals = itertools.product(range(3), repeat=len(table))
    exact = np.mean([distance(deal) >= distance([0] * len(table)) for deal in deals])
    right, *others = map(summed, table.T)
    assert 0.02 < exact < 0.2
    assert permutation_p_value(right, others, np.arange(7), 4000, 1) == pytest.approx(exact, abs=0.012)


def test_captions_of_one_picture_are_one_piece_of_evidence():
    right, wrong = summed([1] * 20), [summed([0] * 20)]
    assert permutation_p_value(right, wrong, np.arange(20), 500, 1) == 1 / 501
    assert permutation_p_value(right, wrong, np.arange(20) // 10, 500, 1) == pytest.approx(0.5, abs=0.07)
    assert permutation_p_value(right, [right, right], np.arange(20), 500, 1) == 1
