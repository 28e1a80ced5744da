"""The hyperbolic tangent and a GRU's gates."""

from typing import Any

import numba
import torch
from torch import Tensor

from mmt_plugin.compiling import compiled
from mmt_plugin.modules.kernels import processor
from mmt_plugin.modules.kernels.loops import ONE, TWO, Array, Loop, sigmoid


def tanh(values: Tensor) -> Tensor:
    """tanh(x) = 2 sigmoid(2x) - 1. On AMD processors torch's own tanh takes several times as long."""
    if not values.is_cpu or values.dtype.itemsize < 4 or not processor.mkl_is_slow():
        return torch.tanh(values)
    half = (values + values).sigmoid_()
    return (half + half).sub_(1)


def plain_gru_gates(from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    """The rest of `torch.nn.GRUCell` after its two linear maps.

    from_input, from_state: rows x 3H, as reset, keep and new; state: rows x H. Returns the next state.
    """
    parts = (2 * state.shape[1], state.shape[1])
    input_gates, input_new = from_input.split_with_sizes(parts, 1)
    state_gates, state_new = from_state.split_with_sizes(parts, 1)
    reset, keep = (input_gates + state_gates).sigmoid().chunk(2, 1)
    return torch.lerp(torch.addcmul(input_new, reset, state_new).tanh(), state, keep)


def gru_gates(from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    """`plain_gru_gates` in one pass, and its gradient in another."""
    if not Loop.takes(state):
        return plain_gru_gates(from_input, from_state, state)
    if not torch.is_grad_enabled():
        return _next_state(from_input, from_state, state)[0]
    return _GruGates.apply(from_input, from_state, state)


class _GruGates(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
        result, gates = _next_state(from_input, from_state, state)
        ctx.save_for_backward(gates, from_state, state)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        gates, from_state, state = ctx.saved_tensors
        results = gates.new_empty(gates.shape), gates.new_empty(gates.shape), state.new_empty(state.shape)
        _gates_backward(gradient, gates, from_state, state, *results)
        return results


def _next_state(from_input: Tensor, from_state: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """The next state, and reset, keep and new side by side."""
    result, gates = state.new_empty(state.shape), state.new_empty(from_input.shape)
    _gates(from_input, from_state, state, result, gates)
    return result, gates


@Loop
def _gates(from_input: Array, from_state: Array, state: Array, result: Array, gates: Array) -> None:
    size = state.shape[1]
    for row in numba.prange(len(state)):
        for i in range(2 * size):
            gates[row, i] = sigmoid(from_input[row, i] + from_state[row, i])
        reset, keep, new = thirds(gates[row])
        input_new, state_new = thirds(from_input[row])[2], thirds(from_state[row])[2]
        for i in range(size):
            new[i] = TWO * sigmoid(TWO * (input_new[i] + reset[i] * state_new[i])) - ONE
        for i in range(size):
            result[row, i] = new[i] + keep[i] * (state[row, i] - new[i])


@Loop
def _gates_backward(
    gradient: Array, gates: Array, from_state: Array, state: Array, inputs: Array, states: Array, past: Array
) -> None:
    """The last three get the gradients of `from_input`, `from_state` and `state`."""
    size = state.shape[1]
    for row in numba.prange(len(state)):
        (reset, keep, new), (for_reset, for_keep, for_new) = thirds(gates[row]), thirds(inputs[row])
        state_new, for_state_new = thirds(from_state[row])[2], thirds(states[row])[2]
        for i in range(size):
            past[row, i] = gradient[row, i] * keep[i]
            for_new[i] = gradient[row, i] * (ONE - keep[i]) * (ONE - new[i] * new[i])
        for i in range(size):
            for_keep[i] = past[row, i] * (ONE - keep[i]) * (state[row, i] - new[i])
        for i in range(size):
            for_state_new[i] = for_new[i] * reset[i]
            for_reset[i] = for_new[i] * reset[i] * (ONE - reset[i]) * state_new[i]
        for i in range(2 * size):
            states[row, i] = inputs[row, i]


@compiled
def thirds(row: Array) -> tuple[Array, Array, Array]:
    size = len(row) // 3
    return row[:size], row[size : 2 * size], row[2 * size :]
