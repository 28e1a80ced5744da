"""fairseq's Transformer encoder, with our faster pass and a place for the picture."""

from typing import Any

import torch
from fairseq.models.transformer import (
    DEFAULT_MAX_SOURCE_POSITIONS,
    TransformerDecoderBase,
    TransformerEncoderBase,
)
from torch import Tensor, nn

from mmt_plugin.compat.stock_models import plain_settings
from mmt_plugin.compat.transformer_flags import nested_config
from mmt_plugin.errors import InputError
from mmt_plugin.modules.kernels.products import autocast_as_products
from mmt_plugin.modules.packing import Packing
from mmt_plugin.modules.transformer import packed
from mmt_plugin.modules.transformer.fusion import Fused

_LIMITS = ("max_source_positions", "max_target_positions")
_STOCK_ONLY = """
    adaptive_softmax_cutoff base_layers checkpoint_activations cross_self_attention no_cross_attention
    quant_noise_pq
""".split()


def stock_config(cfg: Any, task: Any) -> Any:
    """fairseq's config for these flags. A joined dictionary shares all embeddings, unless told not to."""
    settings = plain_settings(cfg)
    for side in ("encoder", "decoder"):
        width, heads = settings[f"{side}_embed_dim"], settings[f"{side}_attention_heads"]
        if width % heads:
            raise InputError(
                f"--{side}-embed-dim {width} must be a multiple of --{side}-attention-heads {heads}."
            )
    # Sinusoids have no end, so a lower limit in training is not one of the model.
    for side, name, limit in zip(("encoder", "decoder"), _LIMITS, task.max_positions(), strict=True):
        if not settings[f"{side}_learned_pos"]:
            settings[name] = max(settings[name], limit, DEFAULT_MAX_SOURCE_POSITIONS)
    joined = task.source_dictionary.symbols == task.target_dictionary.symbols
    alike = cfg.encoder_embed_dim == cfg.decoder_embed_dim == cfg.decoder_output_dim
    if joined and alike and not (cfg.separate_embeddings or cfg.share_decoder_input_output_embed):
        settings["share_all_embeddings"] = True
    return nested_config(settings)


def suits_packed_pass(model: Any) -> bool:
    """With a rare flag, or with parts of a user's own, a model runs on fairseq's code and at its speed."""
    is_plain = type(model.encoder) is TransformerEncoder and type(model.decoder) is TransformerDecoderBase
    return is_plain and not any(getattr(model.cfg, flag) for flag in _STOCK_ONLY)


class TransformerEncoder(TransformerEncoderBase):
    """A `fusion` maps H, the sentences' `Packing` and the features of its `feature_kind` to a `Fused`.

    `packed` says whether the model takes our pass.
    """

    def __init__(self, cfg: Any, *args: Any) -> None:
        super().__init__(cfg, *args)
        self.packed = False
        self.fusion: nn.Module | None = None
        self.feature_kind: str | None = None

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **pictures: Tensor) -> Any:
        """H' in the form that fairseq's decoder and generator take."""
        fused, packing = self.encode(src_tokens, **pictures)
        unused = ("encoder_embedding", "encoder_states", "src_tokens", "src_lengths")
        states = packing.unpack(fused.states).transpose(0, 1)
        return {"encoder_out": [states], "encoder_padding_mask": [~packing.mask]} | {n: [] for n in unused}

    def encode(self, src_tokens: Tensor, **pictures: Tensor) -> tuple[Fused, Packing]:
        """src_tokens: B x S, padded on either side. A line without a picture keeps H, and its gate is 0."""
        packing = Packing(src_tokens != self.padding_idx)
        with autocast_as_products(src_tokens.device):
            if self.packed:
                states = packed.encode(self, src_tokens, packing)
            else:
                states = packing.pack(super().forward(src_tokens)["encoder_out"][0].transpose(0, 1))
            if self.fusion is None:
                return Fused(states), packing
            fused = self.fusion(states, packing, pictures[f"{self.feature_kind}_features"])
        present = pictures["pictures"][packing.sentences, None] >= 0
        gate = None if fused.gate is None else fused.gate * present
        return Fused(torch.where(present, fused.states, states), gate, fused.regions), packing
