"""One step of additive attention.

u . tanh(x) equals 2u . sigmoid(2x) less a constant, which a softmax ignores. The sigmoid is the cheaper
one, so these functions take queries, keys and u that are already doubled.
"""

from typing import Any

import numba
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from mmt_plugin.modules.kernels.loops import ONE, Array, Loop, sigmoid

aten = torch.ops.aten


def _scores(queries: Tensor, keys: Tensor, u: Tensor, penalty: Tensor) -> tuple[Tensor, Tensor | None]:
    """u . sigmoid(key + query) + penalty, B x K x S, and the sigmoids if they are worth keeping."""
    if Loop.takes(keys):
        scores = keys.new_empty(*queries.shape[:2], keys.shape[1])
        _scores_loop(queries, keys, u, penalty, scores)
        return scores, None
    hidden = (keys[:, None] + queries[:, :, None]).sigmoid_()
    return (hidden @ u).add_(penalty[:, None]), hidden


@Loop
def _scores_loop(queries: Array, keys: Array, u: Array, penalty: Array, scores: Array) -> None:
    for row in numba.prange(len(queries)):
        for beam in range(queries.shape[1]):
            for position in range(keys.shape[1]):
                score = penalty[row, position]
                for i in range(len(u) if score == 0 else 0):
                    score += u[i] * sigmoid(keys[row, position, i] + queries[row, beam, i])
                scores[row, beam, position] = score


@Loop
def _scores_backward_loop(
    for_scores: Array,
    queries: Array,
    keys: Array,
    u: Array,
    for_queries: Array,
    for_keys: Array,
    for_u: Array,
) -> None:
    """Adds to the last three. `for_u` has a row for each query, so that no two threads share one."""
    for row in numba.prange(len(queries)):
        for position in range(keys.shape[1]):
            gradient = for_scores[row, position]
            for i in range(len(u) if gradient != 0 else 0):
                hidden = sigmoid(keys[row, position, i] + queries[row, i])
                slope = gradient * u[i] * hidden * (ONE - hidden)
                for_u[row, i] += gradient * hidden
                for_queries[row, i] += slope
                for_keys[row, position, i] += slope


def _weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    """`weights @ values`: B x K x S and B x S x C to B x K x C, of the weights' type."""
    rounded = weights.to(values.dtype)
    if values.is_cpu and values.dtype is torch.bfloat16 and values.is_contiguous() and weights.shape[1] == 1:
        # bmm would first copy the values into oneDNN's layout, which takes twice as long as the sum.
        places = torch.arange(weights.numel()).view(len(weights), -1)
        sums = embedding_bag(places, values.flatten(0, 1), mode="sum", per_sample_weights=rounded[:, 0])
        return sums[:, None].to(weights.dtype)
    return torch.bmm(rounded, values).to(weights.dtype)


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, u: Tensor, penalty: Tensor
) -> tuple[Tensor, Tensor]:
    """Attention for K queries a sentence, without gradient.

    queries: B x K x A; keys: B x S x A; values: B x S x C; u: A; penalty: B x S, -inf at padding.
    Returns the contexts, B x K x C, and the weights, B x K x S.
    """
    weights = _scores(queries, keys, u, penalty)[0].softmax(2)
    return _weighted_sum(weights, values), weights


class _AttendAndPassOn(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, values: Tensor, u: Tensor, penalty: Tensor
    ) -> tuple[Tensor, ...]:
        rows = len(queries)
        scores, hidden = _scores(queries[:, None], keys[:rows], u, penalty[:rows])
        weights = scores[:, 0].softmax(1)
        ctx.save_for_backward(queries, keys, values, u, weights, hidden)
        ctx.set_materialize_grads(False)
        passed_values = values.detach()
        ctx.mark_non_differentiable(weights, *([] if ctx.needs_input_grad[2] else [passed_values]))
        return _weighted_sum(weights[:, None], values[:rows])[:, 0], weights, keys.detach(), passed_values

    @staticmethod
    def backward(
        ctx: Any, gradient: Tensor | None, _: None, for_keys: Tensor | None, for_values: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        if gradient is None:
            return None, for_keys, for_values, None, None
        queries, keys, values, u, weights, hidden = ctx.saved_tensors
        rows = len(weights)
        if ctx.needs_input_grad[2]:
            for_values = torch.zeros_like(values) if for_values is None else for_values
            for_values[:rows].addcmul_(weights[:, :, None], gradient[:, None])
        for_weights = _weighted_sum(gradient[:, None], values[:rows].transpose(1, 2))[:, 0]
        for_scores = aten._softmax_backward_data.default(for_weights, weights, 1, weights.dtype)

        for_keys = keys.new_zeros(keys.shape) if for_keys is None else for_keys
        if hidden is None:
            for_queries, for_u = queries.new_zeros(2, *queries.shape)
            _scores_backward_loop(for_scores, queries, keys, u, for_queries, for_keys, for_u)
            return for_queries, for_keys, for_values, for_u.sum(0), None
        slopes = aten.sigmoid_backward.default(for_scores[:, :, None], hidden[:, 0])
        for_keys[:rows].addcmul_(slopes, u)
        return slopes.sum(1).mul_(u), for_keys, for_values, for_scores.flatten() @ hidden.flatten(0, 2), None


def attend_and_pass_on(
    queries: Tensor, keys: Tensor, values: Tensor, u: Tensor, penalty: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`attend` with gradient, for one query in each of the first rows. queries: rows x A.

    Returns the contexts, the weights, and the keys and values again. Those two must go to the next step and
    nowhere else: their gradients then travel back through the steps in one buffer each, summed in place.
    """
    return _AttendAndPassOn.apply(queries, keys, values, u, penalty)
