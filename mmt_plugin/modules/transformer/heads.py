"""Multi-head attention between the real tokens of two batches of sentences."""

from typing import Any

import torch
from torch import Tensor

from mmt_plugin.modules.kernels.dropout import dropout
from mmt_plugin.modules.packing import Packing

KEYS_MULTIPLE = 16  # a CPU's softmax takes several times as long on rows that do not fill its vectors


class Heads:
    """Moves values between N rows of real tokens and padded sentences, head by head, in a single pass.

    The sentences get `positions` places each: at least the batch's own, and a multiple of `multiple`.
    """

    def __init__(self, packing: Packing, heads: int, multiple: int = 1) -> None:
        (sentences, length), device = packing.shape, packing.places.device
        self.heads, self.positions = heads, length + -length % multiple
        first = packing.places % length + packing.sentences * (heads * self.positions)
        self.places = (first[:, None] + torch.arange(heads, device=device) * self.positions).flatten()
        self.rows = self.places.new_zeros(sentences * heads * self.positions)
        self.rows[self.places] = torch.arange(len(self.places), device=device)
        real = torch.nn.functional.pad(packing.mask, (0, self.positions - length))
        self.padding = ~real.repeat_interleave(heads, 0)  # B heads x positions

    def spread(self, rows: Tensor) -> Tensor:
        """N x C to B heads x positions x size. The padding holds copies, which must get no gradient."""
        values = _Moved.apply(rows.view(len(self.places), -1), self.rows, self.places, None)
        return values.view(*self.padding.shape, -1)

    def collect(self, padded: Tensor) -> Tensor:
        """The other way."""
        rows = _Moved.apply(padded.flatten(0, 1), self.places, self.rows, self.padding.view(-1, 1))
        return rows.view(len(rows) // self.heads, -1)


class _Moved(torch.autograd.Function):
    """`index_select` whose gradient is one too, where torch would add the rows up one by one."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, there: Tensor, back: Tensor, unread: Tensor | None) -> Tensor:
        ctx.back, ctx.unread = back, unread
        return values.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        moved = gradient.contiguous().index_select(0, ctx.back)
        return moved if ctx.unread is None else moved.mul_(~ctx.unread), None, None, None


class Attention:
    """softmax(q k / sqrt(size)) v, from the tokens of `asking` to those of `asked`, for any layer."""

    def __init__(self, asking: Packing, asked: Packing, heads: int, causal: bool = False) -> None:
        self._queries, self._keys = Heads(asking, heads), Heads(asked, heads, KEYS_MULTIPLE)
        hidden = self._keys.padding[:, None]
        if causal:
            hidden = hidden | hidden.new_ones(self._queries.positions, self._keys.positions).triu(1)
            hidden &= ~self._queries.padding[:, :, None]  # padding on the left would have nothing to see
        self._bias = torch.where(hidden, -torch.inf, 0.0)

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, dropout_rate: float) -> Tensor:
        """queries: N x C; keys, values: M x C. Returns N x C."""
        queries, keys, values = (
            self._queries.spread(queries),
            self._keys.spread(keys),
            self._keys.spread(values),
        )
        scores = torch.baddbmm(self._bias.to(keys.dtype), queries, keys.mT, alpha=keys.shape[2] ** -0.5)
        return self._queries.collect(dropout(scores.softmax(2), dropout_rate) @ values)
