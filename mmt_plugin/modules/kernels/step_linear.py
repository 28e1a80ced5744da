"""A linear map that is applied at every step of a recurrence."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mmt_plugin.modules.kernels.products import multiplier, padded, product_dtype, weight_gradient


class StepLinear:
    """`inputs @ weight.T + bias` for the steps of one batch.

    The weight is prepared once, and its gradient is one large product after the loop, not a small one a step.
    `sizes` gives the number of rows at each step; without it no gradient is kept.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, sizes: Sequence[int] | None) -> None:
        self.dtype, self.forward = product_dtype(weight), multiplier(weight.t(), bias)
        self.inputs: list[Tensor] = []
        self.carriers: Sequence[Tensor] | None = None
        if sizes is not None and torch.is_grad_enabled():
            self.carriers = _AfterTheLoop.apply(weight, bias, self.inputs, sizes)
            self.backward = multiplier(weight)

    def __call__(self, inputs: Tensor) -> Tensor:
        """inputs: rows x in. Returns rows x out."""
        if self.carriers is None:
            return self.forward(inputs)
        return _Step.apply(inputs, self.carriers[len(self.inputs)], self)


class _AfterTheLoop(torch.autograd.Function):
    """Hands each step an empty carrier, through which autograd brings back that step's output gradient."""

    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, bias: Tensor | None, inputs: list[Tensor], sizes: Sequence[int]
    ) -> tuple[Tensor, ...]:
        ctx.inputs, ctx.dtype = inputs, weight.dtype
        nothing = weight.new_zeros((), dtype=product_dtype(weight))
        return tuple(nothing.expand(size, len(weight)) for size in sizes)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, inputs = (padded(torch.cat(steps), steps[0].dtype) for steps in (gradients, ctx.inputs))
        for_bias = gradient.sum(0, dtype=ctx.dtype) if ctx.needs_input_grad[1] else None
        return weight_gradient(gradient, inputs), for_bias, None, None


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, carrier: Tensor, layer: StepLinear) -> Tensor:
        ctx.multiply, ctx.dtype = layer.backward, layer.dtype
        layer.inputs.append(inputs.detach().to(layer.dtype))
        return layer.forward(layer.inputs[-1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rounded = gradient.to(ctx.dtype)
        return ctx.multiply(rounded) if ctx.needs_input_grad[0] else None, rounded, None
