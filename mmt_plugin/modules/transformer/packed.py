"""Whole sentences through fairseq's Transformer, with padding only inside attention."""

from functools import partial
from typing import Any

from torch import Tensor

from mmt_plugin.modules.packing import Packing
from mmt_plugin.modules.transformer.heads import Attention
from mmt_plugin.modules.transformer.layers import dropout_rate, embed, project, run_layers


def encode(encoder: Any, tokens: Tensor, packing: Packing) -> Tensor:
    """H, a row for each real token: N x C. tokens: B x S."""
    to_self = Attention(packing, packing, encoder.cfg.encoder.attention_heads)
    return run_layers(encoder, _embedded(encoder, tokens, packing), partial(_attend, to_self, None))


def decode(decoder: Any, previous: Tensor, packing: Packing, states: Tensor, source: Packing) -> Tensor:
    """What the output layer reads, a row for each real token. previous: B x T; states: the encoder's rows."""
    heads = decoder.cfg.decoder.attention_heads
    to_self = partial(_attend, Attention(packing, packing, heads, causal=True), None)
    to_source = partial(_attend, Attention(packing, source, heads), states)
    return run_layers(decoder, _embedded(decoder, previous, packing), to_self, to_source)


def _attend(attention: Attention, memory: Tensor | None, weights: Any, rows: Tensor) -> Tensor:
    memory = rows if memory is None else memory
    keys, values = project(memory, weights.k_proj), project(memory, weights.v_proj)
    return attention(project(rows, weights.q_proj), keys, values, dropout_rate(weights.dropout_module))


def _embedded(stack: Any, tokens: Tensor, packing: Packing) -> Tensor:
    positions = None if stack.embed_positions is None else packing.pack(stack.embed_positions(tokens))
    return embed(stack, packing.pack(tokens), positions)
