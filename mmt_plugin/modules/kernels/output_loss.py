"""The output projection and the cross-entropy as one operation."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from mmt_plugin.compiling import compiled
from mmt_plugin.modules.kernels.loops import ONE, Array, Loop, exp, largest
from mmt_plugin.modules.kernels.products import matmul, padded, product_dtype, weight_gradient

# Logits that exist at once, and logits that are normalised at once, within a processor's cache.
BLOCK = 1 << 23
CACHE_BLOCK = 1 << 18
PARTS = 16  # into which the compiled loop divides the rows, whatever the number of threads


def _to_gradient(
    logits: Tensor, bias: Tensor | None, target: Tensor, smoothing: float, consistency: float
) -> tuple[Tensor, Tensor | None]:
    """Overwrite logits (rows x V, without their bias) with the gradient of `_OutputLoss`'s loss.

    Returns the sums of the log-sum-exps, of the targets' logits and of the divergences; and the gradient of
    the bias.
    """
    if Loop.takes(logits):
        added = logits.new_zeros(logits.shape[1]) if bias is None else bias
        sums, parts = logits.new_zeros(len(logits), 3), logits.new_zeros(PARTS, len(added))
        _to_gradient_loop(logits, added, target, smoothing - 1, float(consistency), sums, parts)
        return sums.sum(0), None if bias is None else parts.sum(0)
    size = _even(CACHE_BLOCK // logits.shape[1]) if logits.is_cpu else len(logits)
    exact = torch.promote_types(logits.dtype, torch.float32)
    normalisers, picked, divergences = [], [], [logits.new_zeros(1, dtype=exact)]
    for_bias = None if bias is None else torch.zeros_like(bias, dtype=exact)
    right = logits.new_full((size, 1), smoothing - 1, dtype=exact)
    for part, wanted in zip(logits.split(size), target[:, None].split(size), strict=True):
        scores = part.to(exact) if bias is None else part.to(exact).add_(bias)
        best = scores.amax(1)
        picked.append(scores.gather(1, wanted))
        apart = scores[::2] - scores[1::2] if consistency else None
        gradient = torch.softmax(scores, 1, out=scores if scores.is_cpu else None)
        # The largest probability never underflows, so this is the log-sum-exp without a second exp.
        normalisers.append(best - gradient.amax(1).log_())
        if apart is not None:
            divergences.append(_add_divergence(gradient[::2], gradient[1::2], apart, consistency))
        gradient.scatter_add_(1, wanted, right)
        if for_bias is not None:
            for_bias += gradient.sum(0)
        part.copy_(gradient)  # nothing to do where it was made in place
    return torch.stack([torch.cat(rows).sum() for rows in (normalisers, picked, divergences)]), for_bias


@Loop
def _to_gradient_loop(
    logits: Array, bias: Array, target: Array, right: float, consistency: float, sums: Array, for_bias: Array
) -> None:
    """`sums` has a row for each row of logits, and `for_bias` one for each part of them."""
    passes = 2 if consistency else 1
    tokens = len(logits) // passes
    for part in numba.prange(PARTS):
        apart, total = np.empty(len(bias), np.float32), for_bias[part]
        for token in range(part * tokens // PARTS, (part + 1) * tokens // PARTS):
            first, last = token * passes, (token + 1) * passes - 1
            if consistency:
                np.subtract(logits[first], logits[last], apart)
            for row in range(first, last + 1):
                sums[row, 0], sums[row, 1] = _softmax(logits[row], bias, target[row], total)
            if consistency:
                sums[first, 2] = _of_a_pair(
                    logits[first], logits[last], apart, np.float32(consistency), total
                )
            for row in range(first, last + 1):
                logits[row, target[row]] += right
                total[target[row]] += right


@compiled
def _softmax(scores: Array, bias: Array, wanted: int, total: Array) -> tuple[float, float]:
    """In place, and added to `total`. Returns the log-sum-exp and the logit of `wanted`."""
    for word in range(len(scores)):
        scores[word] += bias[word]
    peak, picked, mass = largest(scores), scores[wanted], np.float32(0)
    for word in range(len(scores)):
        scores[word] = exp(scores[word] - peak)
        mass += scores[word]
    share = ONE / mass
    for word in range(len(scores)):
        scores[word] *= share
        total[word] += scores[word]
    return peak + np.log(mass), picked


@compiled
def _of_a_pair(p: Array, q: Array, apart: Array, weight: np.float32, total: Array) -> np.float32:
    """`_add_divergence` for one token. Both gradients are also added to `total`."""
    under_p = under_q = np.float32(0)
    for word in range(len(p)):
        under_p += p[word] * apart[word]
        under_q += q[word] * apart[word]
    for word in range(len(p)):
        gap = p[word] - q[word]
        for_p = weight * (gap + p[word] * (apart[word] - under_p))
        for_q = weight * (gap + q[word] * (apart[word] - under_q))
        p[word] += for_p
        q[word] -= for_q
        total[word] += for_p - for_q
    return under_p - under_q


def _add_divergence(p: Tensor, q: Tensor, apart: Tensor, weight: float) -> Tensor:
    """Each row's KL(p, q) + KL(q, p) = (p - q) . d, where d is `apart`, the difference of their logits.

    Its weighted gradients, p - q + p (d - p . d) and q - p - q (d - q . d), are added to p and q.
    """
    under_p, under_q, gap = (p * apart).sum(1), (q * apart).sum(1), p - q
    p.addcmul_(p, apart - under_p[:, None], value=weight).add_(gap, alpha=weight)
    q.addcmul_(q, apart.sub_(under_q[:, None]), value=-weight).sub_(gap, alpha=weight)
    return under_p - under_q


def _even(rows: int) -> int:
    return max(2, rows - rows % 2)


class _OutputLoss(torch.autograd.Function):
    """`output_loss`, but for the term of label smoothing that is linear in the logits."""

    @staticmethod
    def forward(
        ctx: Any,
        outputs: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        target: Tensor,
        smoothing: float,
        consistency: float,
        learn: bool,
    ) -> tuple[Tensor, ...]:
        dtype, exact = product_dtype(weight), torch.promote_types(weight.dtype, torch.float32)
        weight, size = weight.to(dtype), _even(BLOCK // len(weight))
        blocks, for_outputs, for_weight = [], [], None
        for part, wanted in zip(outputs.split(size), target.split(size), strict=True):
            part = padded(part, dtype)
            gradient = matmul(part, weight.t())
            blocks.append(_to_gradient(gradient[: len(wanted)], bias, wanted, smoothing, consistency))
            if learn:
                for_outputs.append(matmul(gradient, weight)[: len(wanted)].to(exact))
            if learn and ctx.needs_input_grad[1]:
                more = weight_gradient(gradient, part).to(exact)
                for_weight = more if for_weight is None else for_weight.add_(more)
        sums, for_bias = zip(*blocks, strict=True)
        if learn:
            ctx.save_for_backward(torch.cat(for_outputs), for_weight, None if bias is None else sum(for_bias))
        normaliser, picked, divergence = torch.stack(sums).sum(0)
        nll = normaliser - picked
        ctx.mark_non_differentiable(nll, divergence)
        return nll + smoothing * picked + consistency * divergence, nll, divergence

    @staticmethod
    def backward(ctx: Any, scale: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if saved is None else saved * scale for saved in ctx.saved_tensors), *[None] * 4


def output_loss(
    outputs: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    target: Tensor,
    smoothing: float = 0.0,
    consistency: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`cross_entropy(outputs @ weight.T + bias, target, label_smoothing=smoothing, reduction="sum")`.

    outputs: N x E; weight: V x E; bias: V; target: N. With `consistency`, that times KL(p, q) + KL(q, p) is
    added for each two rows 2i and 2i + 1. Returns the loss, the plain negative log-likelihood and any such
    divergence, in at least float32. The gradients are made on the way, so no N x V tensor outlives its block.
    """
    learn = torch.is_grad_enabled()
    loss, nll, divergence = _OutputLoss.apply(outputs, weight, bias, target, smoothing, consistency, learn)
    if smoothing:  # the mean of a row's logits is its logit for the mean word
        means = (outputs.sum(0, dtype=nll.dtype) * weight.mean(0, dtype=nll.dtype)).sum()
        loss = loss - smoothing * (
            means if bias is None else means + len(outputs) * bias.mean(dtype=nll.dtype)
        )
    return loss, nll, divergence if consistency else None
