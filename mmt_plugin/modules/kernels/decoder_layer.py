"""One step of a post-norm Transformer decoder layer with ReLU, as a single compiled loop.

At a width of 128, torch takes as long to call a layer's operations as to compute them. Here each thread takes
its own sentences through the whole layer. The plain version is in `modules/transformer/search.py`.
"""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from mmt_plugin.compiling import compiled
from mmt_plugin.modules.kernels.loops import ONE, Array, Loop, exp, largest
from mmt_plugin.modules.kernels.panels import BLOCK, Panels, multiply_into


class DecoderLayer:
    """maps: the weight and bias of self-attention's queries, its keys and values, and its output; of the
    queries and the output of attention to the source; and of the two feed-forward maps.
    """

    def __init__(self, maps: Sequence[tuple[Tensor, Tensor]], norms: Sequence[Any], heads: int) -> None:
        self._maps = tuple(Panels(weight.t(), bias).panels for weight, bias in maps)
        self._norms = torch.stack([torch.stack([norm.weight, norm.bias]) for norm in norms]).numpy(force=True)
        self._sizes = heads, len(maps[-2][0]), norms[0].eps

    def __call__(self, rows: Tensor, own: Tensor, history: Tensor, other: Tensor, source: Tensor) -> None:
        """Overwrite rows (B K x C) with the output, and put their keys and values at the end of `own`.

        own, other: M x 2C, keys and values; history (B K x T) and source (B x S) say which of them are read.
        """
        threads = torch.get_num_threads()
        parts = min(len(source), threads * -(-len(rows) // (threads * BLOCK)))
        _layer(rows, own, history, other, source, self._maps, self._norms, *self._sizes, parts)


@Loop
def _layer(
    rows: Array,
    own: Array,
    history: Array,
    other: Array,
    source: Array,
    maps: tuple[Array, ...],
    norms: Array,
    heads: int,
    hidden_size: int,
    epsilon: float,
    parts: int,
) -> None:
    beam, written = len(rows) // len(source), len(own) - len(rows)
    for part in numba.prange(parts):
        first, last = part * len(source) // parts, (part + 1) * len(source) // parts
        states = rows[first * beam : last * beam]
        queries, mixed = np.empty_like(states), np.empty_like(states)
        hidden = np.empty((len(states), hidden_size), np.float32)

        multiply_into(queries, states, maps[0])
        multiply_into(own[written + first * beam : written + last * beam], states, maps[1])
        _attend(mixed, queries, own, history[first * beam : last * beam], heads)
        _add_and_normalise(states, mixed, maps[2], norms[0], epsilon)

        multiply_into(queries, states, maps[3])
        _attend(mixed, queries, other, source[first:last], heads)
        _add_and_normalise(states, mixed, maps[4], norms[1], epsilon)

        multiply_into(hidden, states, maps[5])
        _rectify(hidden)
        _add_and_normalise(states, hidden, maps[6], norms[2], epsilon)


@compiled
def _rectify(values: Array) -> None:
    for row in range(len(values)):
        for i in range(values.shape[1]):
            values[row, i] = 0 if values[row, i] < 0 else values[row, i]


@compiled
def _add_and_normalise(states: Array, inputs: Array, panels: Array, norm: Array, epsilon: float) -> None:
    """states = LayerNorm(states + the product of inputs and panels)."""
    sums, width = np.empty_like(states), states.shape[1]
    multiply_into(sums, inputs, panels)
    for row in range(len(states)):
        mean = squares = np.float32(0)
        for i in range(width):
            sums[row, i] += states[row, i]
            mean += sums[row, i]
        mean /= np.float32(width)
        for i in range(width):
            squares += (sums[row, i] - mean) * (sums[row, i] - mean)
        scale = np.float32(1 / np.sqrt(squares / width + epsilon))
        for i in range(width):
            states[row, i] = (sums[row, i] - mean) * scale * norm[0, i] + norm[1, i]


@compiled
def _attend(results: Array, queries: Array, memory: Array, places: Array, heads: int) -> None:
    """Each row of `places` serves a group of consecutive queries, and may end in -1s."""
    size, group = queries.shape[1] // heads, len(queries) // len(places)
    results, queries = results.reshape(-1, heads, size), queries.reshape(-1, heads, size)
    memory, scale = memory.reshape(-1, 2, heads, size), np.float32(size**-0.5)
    room = np.empty(heads * places.shape[1], np.float32)
    for row in range(len(queries)):
        read, length = places[row // group], places.shape[1]
        while read[length - 1] < 0:
            length -= 1
        for t in range(length):
            for head in range(heads):
                product = np.float32(0)
                for i in range(size):
                    product += queries[row, head, i] * memory[np.uint64(read[t]), 0, head, i]
                room[head * length + t] = product * scale
        for head in range(heads):
            weights = room[head * length : (head + 1) * length]
            peak = largest(weights)
            for t in range(length):
                weights[t] -= peak
        for t in range(heads * length):
            room[t] = exp(room[t])
        for head in range(heads):
            weights = room[head * length : (head + 1) * length]
            share = ONE / weights.sum()
            for i in range(size):
                results[row, head, i] = 0
            for t in range(length):
                place, weight = np.uint64(read[t]), weights[t] * share
                for i in range(size):
                    results[row, head, i] += weight * memory[place, 1, head, i]
