"""The two ways in which a picture changes the encoder's output H, which has a row for each of N tokens."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mmt_plugin.modules.kernels.dropout import Dropout
from mmt_plugin.modules.kernels.products import linear, product_dtype
from mmt_plugin.modules.kernels.regions import by_blocks, times_regions
from mmt_plugin.modules.packing import Packing
from mmt_plugin.modules.transformer.layers import project


class Fused(NamedTuple):
    states: Tensor  # H', N x C
    gate: Tensor | None = None  # g, N x C
    regions: Tensor | None = None  # each token's attention over the picture, B x S x L


class GatedFusion(nn.Module):
    """v = W global, g = sigmoid(W [H; v]), H' = H + g * v."""

    def __init__(self, width: int, feature_dim: int) -> None:
        super().__init__()
        self.picture = nn.Linear(feature_dim, width)
        self.gate = nn.Linear(2 * width, width)

    def forward(self, states: Tensor, packing: Packing, features: Tensor) -> Fused:
        """states: N x C; features: B x D."""
        picture = project(features, self.picture).index_select(0, packing.sentences)
        gate = project(torch.cat([states, picture], 1), self.gate).sigmoid()
        return Fused(states + gate * picture, gate)


class SelectiveAttention(nn.Module):
    """A = one-head attention from H to the regions, g = sigmoid(W [A; H]), H' = (1 - g) * H + g * A."""

    def __init__(self, width: int, feature_dim: int, region_dropout: float, attention_dropout: float) -> None:
        super().__init__()
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        # The softmax would cancel a bias of the keys, and the output's stands in for one of the values.
        self.key = nn.Parameter(nn.Linear(feature_dim, width).weight)
        self.value = nn.Parameter(nn.Linear(feature_dim, width).weight)
        self.gate = nn.Linear(2 * width, width)
        self.region_dropout, self.attention_dropout = Dropout(region_dropout), Dropout(attention_dropout)

    def forward(self, states: Tensor, packing: Packing, features: Tensor) -> Fused:
        """states: N x C; features: B x L x D.

        q . (W r) = (q W) . r, and the sum of a (W r) is W times the sum of a r. So a sentence's few tokens
        are projected, and its many regions never.
        """
        regions, dtype = features, product_dtype(self.key)
        if self.region_dropout.is_on:
            regions = by_blocks(self.region_dropout, features)
        queries = linear(project(states, self.query) * states.shape[1] ** -0.5, self.key.t())
        weights = times_regions(packing.unpack(queries).to(dtype), regions.mT).softmax(2, dtype=states.dtype)
        seen = packing.pack(times_regions(self.attention_dropout(weights).to(dtype), regions))
        attended = project(linear(seen, self.value), self.output)
        gate = project(torch.cat([attended, states], 1), self.gate).sigmoid()
        return Fused(torch.lerp(states, attended, gate), gate, weights)
