import h5py
import numpy as np
import pytest

from mmt_plugin.data.pictures import StoredPictures
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.inference.probe.shuffling import derange, distinct_pictures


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
