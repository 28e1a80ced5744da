"""Products with a batch's picture regions, which stay float16.

They are the largest tensor of an update, so a CPU converts only a few pictures at a time, within its cache.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

BLOCK = 1 << 19  # values


def _blocks(regions: Tensor) -> list[slice]:
    size = max(1, BLOCK // regions[0].numel()) if regions.is_cpu else len(regions)
    return [slice(start, start + size) for start in range(0, len(regions), size)]


def by_blocks(function: Callable[[Tensor], Tensor], regions: Tensor) -> Tensor:
    """`function(regions)`, for one that treats each value by itself."""
    results = torch.empty_like(regions)
    for block in _blocks(regions):
        results[block] = function(regions[block])
    return results


class _TimesRegions(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, regions: Tensor) -> Tensor:
        ctx.save_for_backward(regions)
        return torch.cat([left[block] @ regions[block].to(left.dtype) for block in _blocks(regions)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _TimesRegions.apply(gradient, ctx.saved_tensors[0].mT), None


def times_regions(left: Tensor, regions: Tensor) -> Tensor:
    """`left @ regions.to(left.dtype)`. left: B x S x M; regions: B x M x N."""
    if regions.requires_grad or not regions.is_cpu:
        return left @ regions.to(left.dtype)
    return _TimesRegions.apply(left, regions)
