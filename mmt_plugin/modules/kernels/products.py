"""Matrix multiplications, in the precision that was asked for and through the fastest library at hand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from mmt_plugin.modules.kernels import processor
from mmt_plugin.modules.kernels.loops import Loop
from mmt_plugin.modules.kernels.panels import COLUMNS, Panels

# Below this many multiplications oneDNN's cost of a call outweighs its speed.
SMALLEST_FOR_ONEDNN = 1 << 19
# oneDNN compiles a kernel for each new shape, and every batch has another number of tokens.
ROW_MULTIPLE = 32

_reduced_dtype: ContextVar[torch.dtype | None] = ContextVar("reduced_dtype", default=None)
_prepared: ContextVar[dict[Any, Any] | None] = ContextVar("prepared", default=None)


@contextmanager
def products_in(dtype: torch.dtype | None) -> Iterator[None]:
    """Run large matrix multiplications in `dtype` inside this block. All else keeps its own precision."""
    token = _reduced_dtype.set(dtype)
    try:
        yield
    finally:
        _reduced_dtype.reset(token)


@contextmanager
def autocast_as_products(device: torch.device) -> Iterator[None]:
    """Replace an active `torch.autocast` by `products_in`, which hand-written backward passes can follow."""
    if torch.is_autocast_enabled(device.type):
        with products_in(torch.get_autocast_dtype(device.type)), torch.autocast(device.type, enabled=False):
            yield
    else:
        yield


@contextmanager
def constant_weights() -> Iterator[None]:
    """Inside this block no parameter changes and no gradient is kept, so `linear` prepares each one once."""
    token = _prepared.set({})
    try:
        with torch.no_grad():
            yield
    finally:
        _prepared.reset(token)


def product_dtype(weight: Tensor) -> torch.dtype:
    """The type in which products with `weight` are taken."""
    return _reduced_dtype.get() or weight.dtype


def by_onednn(dtype: torch.dtype) -> bool:
    """Whether oneDNN, and not MKL, takes the CPU's products of this type."""
    return dtype is torch.bfloat16 or processor.onednn_multiplies_faster()


def _avoids_mkl(factor: Tensor) -> bool:
    """Whether torch would give this product to MKL, and oneDNN is the faster."""
    return factor.dtype is torch.float32 and factor.is_cpu and processor.onednn_multiplies_faster()


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for two matrices of one type, without gradient."""
    if _avoids_mkl(left) and left.numel() * right.shape[1] >= SMALLEST_FOR_ONEDNN:
        return torch.ops.mkldnn._linear_pointwise.default(left, right.t(), None, "none", [], "")
    return torch.mm(left, right)


def padded(values: Tensor, dtype: torch.dtype) -> Tensor:
    """A matrix in `dtype`, with rows of zeros added until a product with it has a shape seen before."""
    rows = len(values)
    if not values.is_cpu or not by_onednn(dtype) or rows < 4 * ROW_MULTIPLE or not rows % ROW_MULTIPLE:
        return values.to(dtype).contiguous()
    result = values.new_empty(rows + -rows % ROW_MULTIPLE, values.shape[1], dtype=dtype)
    result[:rows], result[rows:] = values, 0
    return result


def multiplier(matrix: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """`inputs @ matrix + bias` for many inputs in turn, without gradient, in the type of the matrix."""
    exact, dtype = matrix.dtype, product_dtype(matrix)
    matrix, bias = matrix.detach().to(dtype), None if bias is None else bias.detach()
    if processor.panels_multiply_faster() and Loop.takes(matrix) and matrix.shape[1] >= COLUMNS:
        panels = Panels(matrix, bias)
        return lambda inputs: panels(inputs if inputs.dtype is dtype else inputs.to(dtype))
    if matrix.is_cpu and not by_onednn(dtype):  # MKL is a quarter faster with this layout
        matrix = matrix.contiguous()

    def multiply(inputs: Tensor) -> Tensor:
        outputs = matmul(padded(inputs.detach(), dtype), matrix)[: len(inputs)].to(exact)
        return outputs if bias is None else outputs.add_(bias)

    return multiply


def weight_gradient(output_gradient: Tensor, inputs: Tensor) -> Tensor:
    """The gradient of W in `inputs @ W.T`. output_gradient: N x out; inputs: N x in. Returns out x in."""
    wide = output_gradient.shape[1] > inputs.shape[1]
    if wide and _avoids_mkl(inputs):
        # oneDNN's float32 product copies a transposed left factor, so let that be the smaller one.
        return matmul(inputs.t(), output_gradient).t()
    return matmul(output_gradient.t(), inputs)


def _outputs_and_factors(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, ...]:
    dtype = product_dtype(weight)
    left, right = padded(inputs, dtype), weight.to(dtype)
    outputs = matmul(left, right.t())[: len(inputs)].to(weight.dtype)
    return outputs if bias is None else outputs.add_(bias), left, right


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        outputs, *factors = _outputs_and_factors(inputs, weight, bias)
        ctx.save_for_backward(*factors)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        rounded = padded(gradient, weight.dtype)
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            matmul(rounded, weight)[: len(gradient)] if for_inputs else None,
            weight_gradient(rounded, inputs) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias`. inputs: ... x in. Returns ... x out, of the weight's type."""
    if (prepared := _prepared.get()) is not None and inputs.dim() == 2 and type(weight) is Parameter:
        if (key := (id(weight), id(bias))) not in prepared:
            prepared[key] = multiplier(weight.t(), bias), weight, bias  # held, so that the ids stay theirs
        return prepared[key][0](inputs)
    arguments = inputs.reshape(-1, inputs.shape[-1]), weight, bias
    outputs = _Linear.apply(*arguments) if torch.is_grad_enabled() else _outputs_and_factors(*arguments)[0]
    return outputs.view(*inputs.shape[:-1], len(weight))
