"""What fairseq's Transformer modules compute, on a matrix with a row for each of N real tokens.

`stack` is its encoder or decoder, and `layer` one of their layers. They only lend their weights and settings.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from mmt_plugin.modules.kernels.dropout import dropout
from mmt_plugin.modules.kernels.products import linear

# From one of fairseq's `MultiheadAttention`s and its queries' rows to the joined heads, N x C.
Attend = Callable[[Any, Tensor], Tensor]


def embed(stack: Any, tokens: Tensor, positions: Tensor | None) -> Tensor:
    """tokens: N; positions: their embeddings, N x C or 1 x C. Returns N x C."""
    rows = stack.embed_scale * stack.embed_tokens(tokens)
    if positions is not None:
        rows = rows + positions
    if stack.layernorm_embedding is not None:
        rows = stack.layernorm_embedding(rows)
    return dropout(rows, dropout_rate(stack.dropout_module))


def run_layers(stack: Any, rows: Tensor, to_self: Attend, to_source: Attend | None = None) -> Tensor:
    """All layers and what follows them. rows: N x C."""
    for layer in stack.layers:
        rows = _sublayer(layer, layer.self_attn_layer_norm, rows, _attention, layer.self_attn, to_self)
        if to_source is not None:
            rows = _sublayer(
                layer, layer.encoder_attn_layer_norm, rows, _attention, layer.encoder_attn, to_source
            )
        rows = _sublayer(layer, layer.final_layer_norm, rows, _feed_forward, layer)
    if stack.layer_norm is not None:
        rows = stack.layer_norm(rows)
    return rows if getattr(stack, "project_out_dim", None) is None else project(rows, stack.project_out_dim)


def project(rows: Tensor, layer: Any) -> Tensor:
    """What a `torch.nn.Linear` gives."""
    return linear(rows, layer.weight, layer.bias)


def dropout_rate(module: Any) -> float:
    """That of a `FairseqDropout`, now."""
    return module.p if module.training or module.apply_during_inference else 0.0


def _sublayer(layer: Any, norm: Any, rows: Tensor, function: Callable[..., Tensor], *parts: Any) -> Tensor:
    change = function(norm(rows) if layer.normalize_before else rows, *parts)
    rows = rows + dropout(change, dropout_rate(layer.dropout_module))
    return rows if layer.normalize_before else norm(rows)


def _attention(rows: Tensor, attention: Any, attend: Attend) -> Tensor:
    return project(attend(attention, rows), attention.out_proj)


def _feed_forward(rows: Tensor, layer: Any) -> Tensor:
    hidden = layer.activation_fn(project(rows, layer.fc1))
    return project(dropout(hidden, dropout_rate(layer.activation_dropout_module)), layer.fc2)
