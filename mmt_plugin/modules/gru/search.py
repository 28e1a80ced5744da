"""The decoder's state while translations are searched for, one word at a time."""

import torch
from torch import Tensor

from mmt_plugin.modules.gru.decoder import ConditionalGru, Weights
from mmt_plugin.modules.gru.source import Source


class Search:
    """One row for each hypothesis. A sentence's hypotheses share its keys, values and picture regions."""

    def __init__(self, decoder: ConditionalGru, source: Source) -> None:
        self.decoder = decoder
        self.loop, self.state = decoder.start(source)
        self.sentences = torch.arange(len(self.state), device=self.state.device)
        self.owners = self.sentences  # each row's sentence, among those that the loop still holds

    def step(self, words: Tensor) -> tuple[Tensor, Weights]:
        """o_t, rows x E, and the attention weights, from the last words' embeddings, rows x E."""
        outputs, self.state, weights = self.decoder.step(self.loop, words, self.state)
        return outputs, weights

    def reorder(self, rows: Tensor) -> None:
        """Go on with these rows, which may repeat."""
        self.state = self.state.index_select(0, rows)
        owners = self.owners.index_select(0, rows)
        kept, self.owners, beams = owners.unique_consecutive(return_inverse=True, return_counts=True)
        if beams.min() != beams.max():
            kept, self.owners = owners, torch.arange(len(owners), device=owners.device)
        if not torch.equal(kept, self.sentences):
            self.loop.keep(kept)
            self.sentences = torch.arange(len(kept), device=kept.device)
