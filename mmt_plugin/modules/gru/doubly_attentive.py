"""A conditional GRU that also attends to the picture (Calixto, Liu and Campbell 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmt_plugin.modules.gru.attention import AdditiveAttention, Memory
from mmt_plugin.modules.gru.decoder import ConditionalGru, Loop, Weights
from mmt_plugin.modules.gru.source import Source
from mmt_plugin.modules.kernels.products import product_dtype
from mmt_plugin.modules.linear import Linear


class DoublyAttentiveGru(ConditionalGru):
    """The context is [c_t; i_t], with i_t = beta_t sum_j alpha'_j a_j and beta_t = sigmoid(w . s_t-1 + b)."""

    def __init__(
        self, embed_dim: int, hidden_size: int, source_dim: int, attention_dim: int, region_dim: int
    ) -> None:
        super().__init__(embed_dim, hidden_size, source_dim, attention_dim, more_context=region_dim)
        self.picture_attention = AdditiveAttention(hidden_size, region_dim, attention_dim)
        self.gate = Linear(hidden_size, 1, bias=True)

    def memories(self, source: Source, sizes: Sequence[int] | None) -> dict[str, Memory]:
        if source.regions is None:
            raise ValueError("a doubly-attentive decoder needs spatial features")
        regions = source.regions.to(product_dtype(self.gate.weight))
        return {**super().memories(source, sizes), "picture": self.picture_attention(regions, None, sizes)}

    def context(self, loop: Loop, proposal: Tensor, previous: Tensor) -> tuple[Tensor, Weights]:
        from_text, weights = super().context(loop, proposal, previous)
        from_picture, weights["picture"] = loop.memories["picture"].read(proposal)
        beta = torch.sigmoid(nn.functional.linear(previous, self.gate.weight, self.gate.bias))
        return torch.cat([from_text, beta * from_picture], 1), weights
