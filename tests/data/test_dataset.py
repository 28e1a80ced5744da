import h5py
import numpy as np
import torch
from fairseq.data import Dictionary

from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.pictures import StoredPictures
from mmt_plugin.features.store import FeatureFile


def batches(seed, epoch, stock=False):
    lengths = np.arange(203) % 3 + 2
    sentences = [torch.full((length,), 3) for length in lengths]
    dataset = MultimodalDataset(sentences, lengths, Dictionary())
    dataset.batch_seed, dataset.stock_batches = seed, stock
    dataset.set_epoch(epoch)
    found = dataset.batch_by_size(dataset.ordered_indices(), max_sentences=16, required_batch_size_multiple=8)
    return [frozenset(batch.tolist()) for batch in found]


def test_batches_are_drawn_anew_each_epoch_from_the_seed_and_hold_every_line_once():
    assert batches(1, 1) == batches(1, 1)
    assert not set(batches(1, 1)) & set(batches(1, 2))
    assert not set(batches(1, 2)) & set(batches(2, 1))
    assert sorted(line for batch in batches(1, 1) for line in batch) == list(range(203))


def test_fairseqs_own_batches_are_the_same_in_whichever_epoch_a_run_resumes():
    assert batches(1, 1, stock=True) == batches(1, 5, stock=True) != batches(2, 1, stock=True)


def test_pictures_of_joined_files_and_those_stored_twice(tmp_path):
    contents = {"a": ([1, 2, 1], ["x", "y", "x"], [2, -1, 0, 1]), "b": ([5, 6], None, [1, 0])}
    for name, (values, ids, rows) in contents.items():
        with h5py.File(tmp_path / name, "w") as file:
            file["global"], file["rows"] = np.array(values, dtype="float16")[:, None], rows
            if ids:
                file["ids"] = ids
    pictures = StoredPictures([FeatureFile(tmp_path / name) for name in contents], ["global"])
    batch = pictures.batch(np.array([5, 0, 1, 2, 3, 4]))
    assert batch["global_features"][:, 0].tolist() == [5, 1, 0, 1, 2, 6]
    assert batch["pictures"].tolist() == [3, 0, -1, 0, 1, 4]
