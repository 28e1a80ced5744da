"""Additive attention (Bahdanau, Cho and Bengio 2015)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmt_plugin.modules.kernels.additive_attention import attend, attend_and_pass_on
from mmt_plugin.modules.kernels.products import linear
from mmt_plugin.modules.kernels.step_linear import StepLinear
from mmt_plugin.modules.linear import Linear


class AdditiveAttention(nn.Module):
    """c = sum_i alpha_i h_i, with alpha = softmax_i(u . tanh(W r + U h_i))."""

    def __init__(self, query_dim: int, value_dim: int, attention_dim: int) -> None:
        super().__init__()
        self.query = Linear(query_dim, attention_dim)
        self.key = Linear(value_dim, attention_dim)
        self.score = Linear(attention_dim, 1)

    def forward(self, values: Tensor, mask: Tensor | None, sizes: Sequence[int] | None) -> "Memory":
        """Make a batch ready to attend to. values: B x S x C; mask: B x S; sizes as in `StepLinear`."""
        return Memory(self, values, mask, sizes)


class Memory:
    """One batch's values, with all that does not change from step to step."""

    def __init__(
        self, attention: AdditiveAttention, values: Tensor, mask: Tensor | None, sizes: Sequence[int] | None
    ) -> None:
        # The kernels want these three doubled.
        self.query = StepLinear(2 * attention.query.weight, None, sizes)
        self.keys = linear(values, 2 * attention.key.weight)
        self.u = 2 * attention.score.weight[0]
        self.values = values
        self.penalty = self.keys.new_zeros(values.shape[:2])
        if mask is not None:
            self.penalty.masked_fill_(~mask, -torch.inf)
        self.whole_sequence = sizes is not None

    def read(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The contexts, rows x C, and the weights, rows x S, for state: rows x H.

        In a whole-sequence pass the rows are the first sentences. In a search each sentence has the same
        number of consecutive rows, its beams, which share one copy of its values.
        """
        queries = self.query(state)
        if self.whole_sequence:
            contexts, weights, self.keys, self.values = attend_and_pass_on(
                queries, self.keys, self.values, self.u, self.penalty
            )
            return contexts, weights
        beams = queries.view(len(self.keys), -1, queries.shape[1])
        contexts, weights = attend(beams, self.keys, self.values, self.u, self.penalty)
        return contexts.flatten(0, 1), weights.flatten(0, 1)

    def keep(self, sentences: Tensor) -> None:
        """Go on with these sentences only."""
        self.keys = self.keys.index_select(0, sentences)
        self.values = self.values.index_select(0, sentences)
        self.penalty = self.penalty.index_select(0, sentences)
