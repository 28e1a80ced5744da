"""Dropout that draws 16 random bits for each value."""

import torch
from torch import Tensor, nn

LEVELS = 1 << 16


def dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU the rate is rounded to a multiple of 1/65536, for four values a draw."""
    if not rate:
        return values
    if not values.is_cpu:
        return nn.functional.dropout(values, rate)
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    draws = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(1 << 63), None)
    levels = draws.view(torch.int16)[: values.numel()].view(values.shape).float()
    kept = levels.ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))
    return values * kept.to(values.dtype)


class Dropout(nn.Module):
    """`torch.nn.Dropout`, through `dropout`."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.when_decoding = False

    @property
    def is_on(self) -> bool:
        return self.training or self.when_decoding

    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.rate) if self.is_on else values

    def extra_repr(self) -> str:
        return f"rate={self.rate}"
