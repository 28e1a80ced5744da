"""The real tokens of a padded batch, in the order in which a recurrence visits them."""

import numpy as np
import torch
from torch import Tensor


class Packing:
    """Step by step, and within a step from the longest sentence to the shortest.

    The sentences that are still running are then always the first rows, and padding, on whichever side,
    costs nothing. mask: B x S, true at real tokens. This is a batch's one read from the device.
    """

    def __init__(self, mask: Tensor) -> None:
        real = mask.cpu().numpy()
        lengths = real.sum(1)
        order = np.argsort(-lengths, kind="stable")
        running = np.arange(lengths.max())[:, None] < lengths[order]  # steps x B
        step, rank = np.nonzero(running)
        sizes, sentence = running.sum(1), order[rank]
        places = np.flatnonzero(real)[(np.cumsum(lengths) - lengths)[sentence] + step]
        mirror = (np.cumsum(sizes) - sizes)[lengths[sentence] - 1 - step] + rank

        self.mask, self.shape = mask, real.shape
        self.sizes: list[int] = sizes.tolist()  # sentences at each step
        self.order = torch.from_numpy(order).to(mask.device)
        self.sentences = torch.from_numpy(sentence).to(mask.device)  # the row in the batch of each token
        self.places = torch.from_numpy(places).to(mask.device)
        self.mirror = torch.from_numpy(mirror).to(mask.device)

    def pack(self, padded: Tensor) -> Tensor:
        """B x S x ... to N x ..."""
        return padded.flatten(0, 1).index_select(0, self.places)

    def unpack(self, packed: Tensor) -> Tensor:
        """N x C to B x S x C, with zeros for padding."""
        rows, columns = self.shape
        padded = packed.new_zeros(rows * columns, packed.shape[1]).index_copy(0, self.places, packed)
        return padded.view(rows, columns, -1)

    def reverse(self, packed: Tensor) -> Tensor:
        """Turn each sentence back to front. packed: N x C."""
        return packed.index_select(0, self.mirror)


def first_rows(values: Tensor, rows: int) -> Tensor:
    """The sentences that are still running."""
    return values if len(values) == rows else values[:rows]
