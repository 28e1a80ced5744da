"""fairseq's Transformer decoder, one token at a time."""

from typing import Any

import torch
from torch import Tensor, nn

from mmt_plugin.modules.kernels.decoder_layer import DecoderLayer
from mmt_plugin.modules.kernels.loops import Loop
from mmt_plugin.modules.kernels.panels import COLUMNS
from mmt_plugin.modules.kernels.products import autocast_as_products, linear, product_dtype
from mmt_plugin.modules.packing import Packing
from mmt_plugin.modules.transformer.layers import dropout_rate, embed, project, run_layers

ROOM = 16  # steps for which a cache has room at first


class TransformerSteps:
    """The `Steps` of a search. states: the encoder's rows.

    Keys and values stay where they were written. A table says which of them each hypothesis reads, and
    another which of the source's each sentence reads. Only those tables are reordered.
    """

    def __init__(self, decoder: Any, states: Tensor, source: Packing) -> None:
        self._decoder, self._written = decoder, 0
        self._memory: dict[Any, Tensor] = {}  # for each attention its keys and values, M x 2C
        self._maps: dict[Any, tuple[Tensor, Tensor]] = {}  # and for self-attention what makes them
        with autocast_as_products(states.device):
            for layer in decoder.layers.children():
                own, other = layer.self_attn, layer.encoder_attn
                self._memory[other] = linear(states, *_keys_and_values(other))
                self._memory[own], self._maps[own] = (
                    states.new_empty(0, 2 * own.embed_dim),
                    _keys_and_values(own),
                )
            self._compiled = list(map(self._compile, decoder.layers)) if _suits_loop(decoder) else None
        numbers = source.unpack(torch.arange(1, len(states) + 1, device=states.device)[:, None])
        self._source = numbers[:, :, 0].sort(1, descending=True).values - 1  # -1 for padding
        self._history = self._source[:, :0]

    def step(self, last_tokens: Tensor) -> Tensor:
        decoder, positions = self._decoder, None
        self._make_room(len(last_tokens))
        if decoder.embed_positions is not None:
            positions = decoder.embed_positions(self._history[:1], incremental_state={})[0]
        with autocast_as_products(last_tokens.device):
            rows = embed(decoder, last_tokens, positions)
            if self._compiled is None:
                rows = run_layers(decoder, rows, self._to_self, self._to_source)
            for layer, own, other in self._compiled or ():
                layer(
                    rows, self._memory[own][: self._written], self._history, self._memory[other], self._source
                )
            return project(rows, decoder.output_projection)

    def reorder(self, rows: Tensor) -> None:
        if len(rows) < len(self._source):
            self._source = self._source[rows[:, 0] // (len(self._history) // len(self._source))]
        self._history = self._history.index_select(0, rows.flatten())

    def _make_room(self, rows: int) -> None:
        start, self._written = self._written, self._written + rows
        places = torch.arange(start, self._written, device=self._history.device)
        self._history = torch.cat([self._history, places[:, None]], 1)
        for attention in self._maps:
            if len(old := self._memory[attention]) < self._written:
                self._memory[attention] = old.new_empty(2 * start + ROOM * rows, old.shape[1])
                self._memory[attention][:start] = old[:start]

    def _to_self(self, attention: Any, rows: Tensor) -> Tensor:
        self._memory[attention][self._written - len(rows) : self._written] = linear(
            rows, *self._maps[attention]
        )
        return self._attend(attention, rows, self._history)

    def _to_source(self, attention: Any, rows: Tensor) -> Tensor:
        return self._attend(attention, rows, self._source)

    def _attend(self, attention: Any, rows: Tensor, places: Tensor) -> Tensor:
        """Each row of `places` serves a group of consecutive rows."""
        heads, seen = (attention.num_heads, attention.head_dim), (places >= 0)[:, None, None]
        queries = project(rows, attention.q_proj).view(len(places), -1, *heads).transpose(1, 2)
        keys, values = self._memory[attention].view(-1, 2, *heads)[places].permute(2, 0, 3, 1, 4)
        rate = dropout_rate(attention.dropout_module)
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, seen, rate)
        return mixed.transpose(1, 2).reshape(len(rows), -1)

    def _compile(self, layer: Any) -> tuple[DecoderLayer, Any, Any]:
        own, other = layer.self_attn, layer.encoder_attn
        maps = (own.q_proj, own.out_proj, other.q_proj, other.out_proj, layer.fc1, layer.fc2)
        first, *rest = ((each.weight, each.bias) for each in maps)
        norms = layer.self_attn_layer_norm, layer.encoder_attn_layer_norm, layer.final_layer_norm
        return DecoderLayer([first, self._maps[own], *rest], norms, own.num_heads), own, other


def _keys_and_values(attention: Any) -> tuple[Tensor, Tensor]:
    """The weight and bias of both projections as one."""
    keys, values = attention.k_proj, attention.v_proj
    return torch.cat([keys.weight, values.weight]), torch.cat([keys.bias, values.bias])


def _suits_loop(decoder: Any) -> bool:
    """Whether `DecoderLayer` computes what `run_layers` would."""
    weight = decoder.output_projection.weight
    return (
        Loop.takes(weight)
        and product_dtype(weight) is torch.float32
        and decoder.layer_norm is decoder.project_out_dim is None
        and not any(
            each.training or getattr(each, "apply_during_inference", False) for each in decoder.modules()
        )
        and all(
            layer.activation_fn is nn.functional.relu
            and not layer.normalize_before
            and min(layer.fc1.weight.shape) >= COLUMNS
            for layer in decoder.layers
        )
    )
