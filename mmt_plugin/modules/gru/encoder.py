"""The bidirectional GRU over the source sentence."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from mmt_plugin.modules.kernels.activations import gru_gates
from mmt_plugin.modules.kernels.products import linear
from mmt_plugin.modules.kernels.step_linear import StepLinear
from mmt_plugin.modules.linear import initialise
from mmt_plugin.modules.packing import Packing, first_rows


class BiGru(nn.Module):
    """h_1..S = biGRU(x_1..S)."""

    def __init__(self, input_dim: int, hidden_size: int) -> None:
        super().__init__()
        self.gru = nn.GRU(input_dim, hidden_size, bidirectional=True)
        initialise(self.gru)

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        """inputs: N x E, packed. Returns N x 2H."""
        return self.by_steps(inputs, packing) if inputs.is_cpu else self.by_torch(inputs, packing)

    def by_torch(self, inputs: Tensor, packing: Packing) -> Tensor:
        """torch's own GRU, which is cuDNN's on a GPU."""
        return self.gru(PackedSequence(inputs, torch.tensor(packing.sizes)))[0].data

    def by_steps(self, inputs: Tensor, packing: Packing) -> Tensor:
        """The same with our products, which are the faster ones on a CPU."""
        ahead, back = self.gru.all_weights
        rightwards = _one_direction(inputs, packing.sizes, *ahead)
        leftwards = _one_direction(packing.reverse(inputs), packing.sizes, *back)
        return torch.cat([rightwards, packing.reverse(leftwards)], 1)


def _one_direction(
    inputs: Tensor, sizes: list[int], input_weight: Tensor, state_weight: Tensor, *biases: Tensor
) -> Tensor:
    input_bias, state_bias = biases
    from_state = StepLinear(state_weight, state_bias, sizes)
    state = inputs.new_zeros(sizes[0], state_weight.shape[1])
    states = []
    for from_input in linear(inputs, input_weight, input_bias).split(sizes):
        state = first_rows(state, len(from_input))
        state = gru_gates(from_input, from_state(state), state)
        states.append(state)
    return torch.cat(states)
