"""The mean of the last epochs' weights, which validation scores and checkpoints translate with."""

from typing import Any

import torch
from torch import Tensor, nn


class WeightAverage:
    """The mean of the present weights and those at the ends of the epochs before, `epochs` in all.

    It never reaches into the first half of the run, so that a short run is not held back by its start.
    The model holds the mean from `apply` until `undo`.
    """

    def __init__(self, model: nn.Module, epochs: int) -> None:
        self.model, self.epochs = model, epochs
        self._ends: dict[int, list[Tensor]] = {}  # by epoch
        self._own: list[Tensor] | None = None

    def begin_epoch(self, epoch: int) -> None:
        """A run that resumes within an epoch calls this for it again."""
        self.undo()
        if epoch - 1 not in self._ends:
            self._ends[epoch - 1] = self._copy()
        first = max(epoch - self.epochs, epoch // 2) + 1
        self._ends = {end: weights for end, weights in self._ends.items() if first <= end < epoch}

    @torch.no_grad()
    def apply(self) -> None:
        if self._own is None and self._ends:
            self._own = self._copy()
            for parameter, *values in zip(
                self.model.parameters(), *self._ends.values(), self._own, strict=True
            ):
                parameter.copy_(torch.stack([each.double() for each in values]).mean(0))

    @torch.no_grad()
    def undo(self) -> None:
        if self._own is not None:
            for parameter, own in zip(self.model.parameters(), self._own, strict=True):
                parameter.copy_(own)
            self._own = None

    def to_plain(self) -> dict[str, Any]:
        """What resuming needs beside the mean."""
        return {"ends": dict(self._ends), "own": self._own}

    def resume(self, plain: dict[str, Any], weights: dict[str, Tensor]) -> None:
        """Take up a checkpoint's average, and turn its `weights` back into those that were trained."""
        self._ends = plain["ends"]
        if plain["own"] is not None:
            own = dict(zip(self.model.parameters(), plain["own"], strict=True))
            weights |= {name: own[tied] for name, tied in self.model.named_parameters(remove_duplicate=False)}

    def _copy(self) -> list[Tensor]:
        return [parameter.detach().to("cpu", copy=True) for parameter in self.model.parameters()]
