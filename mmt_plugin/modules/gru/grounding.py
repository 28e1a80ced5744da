"""A picture's attention over a sentence (Zhou, Cheng, Lee and Yu 2018)."""

import torch
from torch import Tensor, nn

from mmt_plugin.modules.kernels.activations import tanh
from mmt_plugin.modules.linear import Linear


class VisualGrounding(nn.Module):
    """t = sum_i beta_i h_i, with beta = softmax_i(tanh(W v) . tanh(W h_i))."""

    def __init__(self, source_dim: int, picture_dim: int, attention_dim: int) -> None:
        super().__init__()
        self.picture = Linear(picture_dim, attention_dim)
        self.word = Linear(source_dim, attention_dim)

    def forward(self, states: Tensor, mask: Tensor, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """t, B x P x 2H, and beta, B x P x S, for P pictures a sentence.

        states: B x S x 2H; mask: B x S; pictures: B x P x D, or P x D for the same ones everywhere.
        """
        scores = tanh(self.picture(pictures)) @ tanh(self.word(states)).transpose(1, 2)
        weights = scores.masked_fill(~mask[:, None], -torch.inf).softmax(2)
        return weights @ states, weights
