"""`nmt_transformer`: Transformer-Tiny (Wu et al. 2021), and the base of the Transformers that read pictures.

It has the function, the parameters and the flags of fairseq's `transformer`.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fairseq.models import register_model
from fairseq.models.transformer import TransformerModelBase
from torch import Tensor, nn

from mmt_plugin.compat.transformer_flags import transformer_flags
from mmt_plugin.models._transformer import TransformerEncoder, stock_config, suits_packed_pass
from mmt_plugin.models.interface import AttentionWeights, MultimodalModel, check_settings
from mmt_plugin.modules.kernels.output_loss import output_loss
from mmt_plugin.modules.kernels.products import autocast_as_products
from mmt_plugin.modules.packing import Packing
from mmt_plugin.modules.transformer.packed import decode
from mmt_plugin.modules.transformer.search import TransformerSteps
from mmt_plugin.training.corpus import Scaled
from mmt_plugin.training.criterion import PLAIN, Losses, Objective

Tiny: Any = transformer_flags(
    encoder_layers=4,
    decoder_layers=4,
    encoder_embed_dim=128,
    encoder_ffn_embed_dim=256,
    encoder_attention_heads=4,
    decoder_attention_heads=4,
    dropout=0.3,
)


@dataclass
class NmtTransformerConfig(Tiny):
    separate_embeddings: bool = field(
        default=False, metadata={"help": "do not share all embeddings, although the dictionary is joined"}
    )


@register_model("nmt_transformer", dataclass=NmtTransformerConfig)
class NmtTransformer(MultimodalModel, TransformerModelBase):
    default_beam = 5
    training_defaults: ClassVar[Mapping[str, Any]] = {
        "lr": [0.005],
        "lr_scheduler": "inverse_sqrt",
        "warmup_updates": Scaled(2000),
        "max_tokens": Scaled(4096),
        "max_tokens_valid": 4096,
        "stock_batches": True,
        "adam_betas": "(0.9, 0.98)",
        "clip_norm": 0.0,
        "label_smoothing": 0.1,
        "consistency_weight": 1.0,
        "average_epochs": 10,
    }

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        """The config's flags, in place of those that fairseq's Transformer adds with its own defaults."""
        super(TransformerModelBase, cls).add_args(parser)

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "NmtTransformer":
        check_settings(cfg, NmtTransformerConfig)
        model = super().build_model(stock_config(cfg, task), task)
        model.encoder.fusion = cls.build_fusion(cfg, task.feature_dim)
        model.encoder.feature_kind = cls.feature_kind
        model.encoder.packed = cls.forward is NmtTransformer.forward and suits_packed_pass(model)
        return model

    @classmethod
    def build_encoder(cls, cfg: Any, src_dict: Any, embed_tokens: nn.Embedding) -> TransformerEncoder:
        return TransformerEncoder(cfg, src_dict, embed_tokens)

    @classmethod
    def build_fusion(cls, cfg: Any, feature_dim: int) -> nn.Module | None:
        return None

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor | None,
        prev_output_tokens: Tensor,
        target: Tensor | None = None,
        objective: Objective = PLAIN,
        **pictures: Tensor,
    ) -> Any:
        """The decoder's logits with its attention beside them, or `Losses` if `target` is given."""
        if target is None:
            return self.decoder(prev_output_tokens, self.encoder(src_tokens, src_lengths, **pictures))
        with autocast_as_products(src_tokens.device):
            fused, source = self.encoder.encode(src_tokens, **pictures)
            packing = Packing(target != self.decoder.padding_idx)
            outputs = decode(self.decoder, prev_output_tokens, packing, fused.states, source)
            weight = self.decoder.output_projection.weight
            losses = Losses(*output_loss(outputs, weight, None, packing.pack(target), *objective))
        return losses if fused.gate is None else losses._replace(gates=fused.gate.detach().float().mean(1))

    def losses(self, forward: Callable[..., Any], batch: Mapping[str, Any], objective: Objective) -> Losses:
        if not self.encoder.packed:
            return super().losses(forward, batch, objective)
        return forward(**batch["net_input"], target=batch["target"], objective=objective)

    def attention(self, inputs: Mapping[str, Tensor], previous: Tensor) -> AttentionWeights:
        """That of the decoder's last layer, averaged over its heads, and that of the fusion."""
        fused, packing = self.encoder.encode(**inputs)
        gate = None if fused.gate is None else packing.unpack(fused.gate).mean(2)
        return super().attention(inputs, previous)._replace(source_regions=fused.regions, gate=gate)

    def start_search(self, inputs: Mapping[str, Tensor]) -> TransformerSteps | None:
        if not self.encoder.packed:
            return None
        fused, source = self.encoder.encode(**inputs)
        return TransformerSteps(self.decoder, fused.states, source)
