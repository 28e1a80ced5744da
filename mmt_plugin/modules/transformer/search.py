"""fairseq's Transformer decoder, one token at a time."""

from typing import Any

import torch
from torch import Tensor

from mmt_plugin.modules.kernels.dropout import dropout
from mmt_plugin.modules.kernels.products import autocast_as_products
from mmt_plugin.modules.packing import Packing
from mmt_plugin.modules.transformer.layers import dropout_rate, embed, project, run_layers


class TransformerSteps:
    """The `Steps` of a search, which starts with a row for each sentence. states: the encoder's rows."""

    def __init__(self, decoder: Any, states: Tensor, source: Packing) -> None:
        self._decoder, self._steps = decoder, 0
        self._hidden = states.new_zeros(source.shape).masked_fill_(~source.mask, -torch.inf)[:, None, None]
        # For each attention its keys and values: rows x 2 x heads x positions x size.
        self._memory: dict[Any, Tensor] = {}
        for layer in decoder.layers.children():
            attention = layer.encoder_attn
            with autocast_as_products(states.device):
                joined = source.unpack(project(states, attention.k_proj, attention.v_proj))
            self._memory[attention] = (
                joined.unflatten(2, (2, attention.num_heads, -1)).movedim(1, 3).contiguous()
            )

    def step(self, last_tokens: Tensor) -> tuple[Tensor, Tensor]:
        decoder, positions = self._decoder, None
        self._steps += 1
        if decoder.embed_positions is not None:
            positions = decoder.embed_positions(last_tokens.new_zeros(1, self._steps), incremental_state={})[
                0
            ]
        with autocast_as_products(last_tokens.device):
            rows = run_layers(decoder, embed(decoder, last_tokens, positions), self._to_self, self._to_source)
            return project(rows, decoder.output_projection), self._weights.mean(1)[:, 0]

    def reorder(self, rows: Tensor) -> None:
        self._hidden = self._hidden.index_select(0, rows)
        self._memory = {attention: saved.index_select(0, rows) for attention, saved in self._memory.items()}

    def _to_self(self, attention: Any, rows: Tensor) -> Tensor:
        new = project(rows, attention.k_proj, attention.v_proj).view(len(rows), 2, attention.num_heads, 1, -1)
        self._memory[attention] = torch.cat([self._memory[attention], new], 3) if self._steps > 1 else new
        return self._attend(attention, rows, 0)

    def _to_source(self, attention: Any, rows: Tensor) -> Tensor:
        return self._attend(attention, rows, self._hidden)

    def _attend(self, attention: Any, rows: Tensor, hidden: Tensor | int) -> Tensor:
        keys, values = self._memory[attention].unbind(1)
        queries = project(rows, attention.q_proj).view(len(rows), attention.num_heads, 1, -1)
        self._weights = (queries * attention.scaling @ keys.mT + hidden).softmax(3)
        return (dropout(self._weights, dropout_rate(attention.dropout_module)) @ values).flatten(1)
