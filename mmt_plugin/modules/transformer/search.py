"""fairseq's Transformer decoder, one token at a time."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mmt_plugin.modules.kernels.cached_attention import attend
from mmt_plugin.modules.kernels.products import autocast_as_products, multiplier
from mmt_plugin.modules.packing import Packing
from mmt_plugin.modules.transformer.layers import dropout_rate, embed, project, run_layers

ROOM = 16  # steps for which a cache has room at first


class TransformerSteps:
    """The `Steps` of a search. states: the encoder's rows.

    Keys and values are written once and never moved. A table says which of them each hypothesis reads, and
    another which of the source's each sentence reads. Only those tables are reordered.
    """

    def __init__(self, decoder: Any, states: Tensor, source: Packing) -> None:
        self._decoder, self._written = decoder, 0
        self._memory: dict[Any, Tensor] = {}  # for each attention its keys and values, M x 2C
        self._new_memory: dict[Any, Callable[[Tensor], Tensor]] = {}
        for layer in decoder.layers.children():
            own, other = layer.self_attn, layer.encoder_attn
            with autocast_as_products(states.device):
                self._memory[other] = _keys_and_values(other)(states)
                self._new_memory[own] = _keys_and_values(own)
            self._memory[own] = states.new_empty(0, 2 * own.embed_dim)
        numbers = source.unpack(torch.arange(1, len(states) + 1, device=states.device)[:, None])
        self._source = numbers[:, :, 0].sort(1, descending=True).values - 1
        self._history = self._source[:, :0]

    def step(self, last_tokens: Tensor) -> Tensor:
        decoder, positions = self._decoder, None
        new = torch.arange(self._written, self._written + len(last_tokens), device=last_tokens.device)
        self._history, self._written = torch.cat([self._history, new[:, None]], 1), self._written + len(new)
        if decoder.embed_positions is not None:
            positions = decoder.embed_positions(self._history[:1], incremental_state={})[0]
        with autocast_as_products(last_tokens.device):
            rows = run_layers(decoder, embed(decoder, last_tokens, positions), self._to_self, self._to_source)
            return project(rows, decoder.output_projection)

    def reorder(self, rows: Tensor) -> None:
        if len(rows) < len(self._source):
            self._source = self._source[rows[:, 0] // (len(self._history) // len(self._source))]
        self._history = self._history.index_select(0, rows.flatten())

    def _to_self(self, attention: Any, rows: Tensor) -> Tensor:
        memory, start = self._memory[attention], self._written - len(rows)
        if len(memory) < self._written:
            self._memory[attention] = memory.new_empty(2 * start + ROOM * len(rows), memory.shape[1])
            self._memory[attention][:start] = memory[:start]
        self._memory[attention][start : self._written] = self._new_memory[attention](rows)
        return self._attend(attention, rows, self._history)

    def _to_source(self, attention: Any, rows: Tensor) -> Tensor:
        return self._attend(attention, rows, self._source)

    def _attend(self, attention: Any, rows: Tensor, places: Tensor) -> Tensor:
        heads = attention.num_heads, attention.head_dim
        queries = project(rows, attention.q_proj).view(len(places), -1, *heads)
        memory = self._memory[attention].view(-1, 2, *heads)
        return attend(queries, memory, places, dropout_rate(attention.dropout_module)).reshape(len(rows), -1)


def _keys_and_values(attention: Any) -> Callable[[Tensor], Tensor]:
    """Both projections as one product."""
    keys, values = attention.k_proj, attention.v_proj
    return multiplier(torch.cat([keys.weight, values.weight]).t(), torch.cat([keys.bias, values.bias]))
