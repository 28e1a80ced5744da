"""Sentence pairs with their pictures."""

from typing import Any

import numpy as np
import torch
from fairseq.data import LanguagePairDataset, data_utils

from mmt_plugin.compat.batches import with_last_batch
from mmt_plugin.data.pictures import Indices, Pictures
from mmt_plugin.errors import InputError
from mmt_plugin.text.masking import Masking


class MultimodalDataset(LanguagePairDataset):
    """A `LanguagePairDataset` whose batches carry `pictures`, and whose sources may have words hidden.

    With a `batch_seed` the batches are drawn from it: anew each epoch, or once if they are `stock_batches`.
    """

    def __init__(
        self, *args: Any, pictures: Pictures | None = None, masking: Masking | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.pictures, self.masking = pictures, masking
        self.batch_seed: int | None = None
        self.stock_batches = False
        self.epoch = 1

    def __getitem__(self, index: int) -> dict[str, Any]:
        example = super().__getitem__(index)
        if self.masking is not None:
            tokens = self.source_tokens(index)
            hidden = torch.tensor([*self.masking.hidden(tokens), False])
            dropped = torch.tensor([*self.masking.dropped(tokens), False])
            example["source"] = example["source"].masked_fill(hidden, self.src_dict.unk())[~dropped]
        return example

    def source_tokens(self, index: int) -> list[str]:
        """A line's source before masking, without the end-of-sentence token."""
        return [self.src_dict[token] for token in self.src[index][:-1].tolist()]

    def check_masking(self, split: str) -> None:
        """A mask that hides nothing would pass off an unmasked result as a masked one."""
        masking, sources = self.masking, map(self.source_tokens, range(len(self)))
        if masking and not any(any(masking.hidden(tokens)) for tokens in sources):
            raise InputError(
                f"--mask-source {masking.spec} hides no word of the split `{split}`. Name words that its "
                "source side has, or leave the flag out."
            )

    def collater(self, samples: list[dict[str, Any]], pad_to_length: Any = None) -> dict[str, Any]:
        batch = super().collater(samples, pad_to_length)
        if batch and self.masking is not None:
            batch["unmasked_lengths"] = torch.from_numpy(self.src_sizes[batch["id"].numpy()])
        if batch and self.pictures is not None:
            # By id, since collating sorts the lines.
            batch["net_input"] |= self.pictures.batch(batch["id"].numpy())
        return batch

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return self.batch_seed is None or self.stock_batches

    def ordered_indices(self) -> Indices:
        if self.batch_seed is None:
            return super().ordered_indices()
        if self.stock_batches:
            # fairseq-fixed's seed for the first epoch. It would take another for a run that resumes.
            with data_utils.numpy_seed(self.batch_seed + 1):
                return super().ordered_indices()
        # By source length alone. Sorted by target length too, as fairseq does, a small corpus would give
        # nearly the same batches every epoch, and the ranking loss the same negatives.
        lines = np.random.default_rng([self.batch_seed, self.epoch]).permutation(len(self))
        return lines[np.argsort(self.src_sizes[lines], kind="stable")]

    def batch_by_size(self, indices: Indices, max_tokens: int | None = None, **kwargs: Any) -> list[Indices]:
        if not len(indices):
            return []
        sizes = self.num_tokens_vec(indices)
        if max_tokens and sizes.max() > max_tokens:
            line = indices[sizes.argmax()] + 1
            raise InputError(f"Line {line} has {sizes.max()} tokens, more than a batch. Raise --max-tokens.")
        return with_last_batch(super().batch_by_size(indices, max_tokens, **kwargs), indices)
