"""The hyperbolic tangent and a GRU's gates."""

from typing import Any

import torch
from torch import Tensor

from mmt_plugin.modules.kernels import processor

aten = torch.ops.aten


def tanh(values: Tensor) -> Tensor:
    """tanh(x) = 2 sigmoid(2x) - 1. On AMD processors torch's own tanh takes several times as long."""
    if not values.is_cpu or values.dtype.itemsize < 4 or not processor.mkl_is_slow():
        return torch.tanh(values)
    half = (values + values).sigmoid_()
    return (half + half).sub_(1)


def _next_state(from_input: Tensor, from_state: Tensor, state: Tensor) -> tuple[Tensor, ...]:
    """The next state, followed by what its gradient needs."""
    parts = (2 * state.shape[1], state.shape[1])
    input_gates, input_new = from_input.split_with_sizes(parts, 1)
    state_gates, state_new = from_state.split_with_sizes(parts, 1)
    gates = (input_gates + state_gates).sigmoid_()
    reset, keep = gates.chunk(2, 1)
    new = tanh(torch.addcmul(input_new, reset, state_new))
    return torch.lerp(new, state, keep), gates, new, state_new


class _GruGates(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
        result, *saved = _next_state(from_input, from_state, state)
        ctx.save_for_backward(*saved, state)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        gates, new, state_new, state = ctx.saved_tensors
        reset, keep = gates.chunk(2, 1)
        for_state = gradient * keep
        for_new = aten.tanh_backward.default(gradient - for_state, new)
        for_gates = torch.cat([for_new * state_new, (state - new).mul_(gradient)], 1)
        for_gates = aten.sigmoid_backward.default(for_gates, gates)
        return torch.cat([for_gates, for_new], 1), torch.cat([for_gates, for_new * reset], 1), for_state


def gru_gates(from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    """The rest of `torch.nn.GRUCell` after its two linear maps.

    from_input, from_state: rows x 3H, as reset, keep and new; state: rows x H. Returns the next state.
    """
    if not torch.is_grad_enabled():
        return _next_state(from_input, from_state, state)[0]
    return _GruGates.apply(from_input, from_state, state)
