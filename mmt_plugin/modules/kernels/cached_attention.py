"""Multi-head attention for one step of a search, over keys and values that stay where they were written."""

import numba
import numpy as np
import torch
from torch import Tensor

from mmt_plugin.compiling import compiled
from mmt_plugin.modules.kernels.loops import Array, Loop, exp, largest


def plain_attend(queries: Tensor, memory: Tensor, places: Tensor, dropout_rate: float = 0.0) -> Tensor:
    """softmax(q k / sqrt(size)) v, where each of G groups of K queries reads its own T rows of the memory.

    queries: G x K x heads x size; memory: M x 2 x heads x size, keys and values; places: G x T, rows of the
    memory, ending in -1s where there are fewer. Returns the shape of the queries.
    """
    keys, values = memory[places].permute(2, 0, 3, 1, 4)
    seen = (places >= 0)[:, None, None]
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(queries.transpose(1, 2), keys, values, seen, dropout_rate).transpose(1, 2)


def attend(queries: Tensor, memory: Tensor, places: Tensor, dropout_rate: float = 0.0) -> Tensor:
    """`plain_attend` without a copy of the rows that are read."""
    if dropout_rate or not Loop.takes(queries):
        return plain_attend(queries, memory, places, dropout_rate)
    results = queries.new_empty(queries.shape)
    _attend(queries, memory, places, results)
    return results


@Loop
def _attend(queries: Array, memory: Array, places: Array, results: Array) -> None:
    for group in numba.prange(len(queries)):
        _of_a_group(queries[group], memory, places[group], results[group])


@compiled
def _of_a_group(queries: Array, memory: Array, places: Array, results: Array) -> None:
    (beams, heads, size), length = queries.shape, len(places)
    while places[length - 1] < 0:
        length -= 1
    weights = np.empty((beams, heads, length), np.float32)
    for t in range(length):
        place = np.uint64(places[t])
        for beam in range(beams):
            for head in range(heads):
                product = np.float32(0)
                for i in range(size):
                    product += queries[beam, head, i] * memory[place, 0, head, i]
                weights[beam, head, t] = product
    for beam in range(beams):
        for head in range(heads):
            peak = largest(weights[beam, head])
            for t in range(length):
                weights[beam, head, t] -= peak
    flat, scale = weights.reshape(-1), np.float32(size**-0.5)
    for i in range(len(flat)):
        flat[i] = exp(flat[i] * scale)
    results[:] = 0
    for beam in range(beams):
        for head in range(heads):
            share = np.float32(1) / weights[beam, head].sum()
            for t in range(length):
                place, weight = np.uint64(places[t]), weights[beam, head, t] * share
                for i in range(size):
                    results[beam, head, i] += weight * memory[place, 1, head, i]
