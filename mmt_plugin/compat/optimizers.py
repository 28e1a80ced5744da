"""fairseq's optimisers under mixed precision, and on resuming."""

from typing import Any

import torch
from fairseq.optim import AMPOptimizer


def step_unscaled(optimizer: AMPOptimizer) -> None:
    """An update under --amp, whose gradients were unscaled when they were clipped.

    fairseq's own `step` unscales them again, and after an overflow leaves the inner optimiser's state behind.
    """
    scale = optimizer.scaler.get_scale()
    optimizer.scaler.update()
    if optimizer.scaler.get_scale() >= scale:  # an overflow lowers it
        optimizer.fp32_optimizer.step()
    optimizer.fp32_optimizer.zero_grad()


def fit_saved_optimizer(state: dict[str, Any], trainer: Any) -> dict[str, Any]:
    """A checkpoint, with its optimiser's state laid out for this run's settings and precision.

    fairseq would keep the saved weight decay and betas, and refuse another precision: --fp16 and --amp wrap
    the optimiser in classes of their own, and --fp16 joins all parameters into one.
    """
    optimizer = trainer.optimizer
    state["optimizer_history"][-1]["optimizer_name"] = type(optimizer).__name__
    saved = state.setdefault("last_optimizer_state", optimizer.state_dict())  # --no-save-optimizer-state
    if len(saved["param_groups"]) != 1:  # a composite optimiser has no one set of settings
        return state
    (group,), parameters = saved["param_groups"], list(optimizer.params)
    if saved["state"] and len(group["params"]) != len(parameters):
        saved["state"] = _regrouped([saved["state"][index] for index in group["params"]], parameters)
    group.update(optimizer.optimizer_config, lr=group["lr"], params=list(range(len(parameters))))
    return state


def _regrouped(states: list[dict[str, Any]], parameters: list[torch.Tensor]) -> dict[int, dict[str, Any]]:
    """The same moments, joined and cut again to the sizes of `parameters`."""
    regrouped: dict[int, dict[str, Any]] = {index: {} for index in range(len(parameters))}
    for name, first in states[0].items():
        if torch.is_tensor(first) and first.dim():
            joined = torch.cat([state[name].flatten() for state in states])
            parts = joined.split([parameter.numel() for parameter in parameters])
            values = [part.view(like.shape).clone() for part, like in zip(parts, parameters, strict=True)]
        else:  # the step count, which each parameter raises in place
            values = [first.clone() if torch.is_tensor(first) else first for _ in parameters]
        for index, value in enumerate(values):
            regrouped[index][name] = value
    return regrouped
