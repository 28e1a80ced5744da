"""`selective_transformer` (Li et al. 2022): each source token attends to the picture's regions."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.models import register_model

from mmt_plugin.models.interface import check_settings
from mmt_plugin.models.nmt_transformer import NmtTransformer, NmtTransformerConfig
from mmt_plugin.modules.transformer.fusion import SelectiveAttention


@dataclass
class SelectiveConfig(NmtTransformerConfig):
    region_dropout: float = field(
        default=0.1, metadata={"help": "dropout on the features of the picture's regions"}
    )
    region_attention_dropout: float = field(
        default=0.1, metadata={"help": "dropout on the attention over the regions"}
    )


@register_model("selective_transformer", dataclass=SelectiveConfig)
class SelectiveTransformer(NmtTransformer):
    feature_kind = "spatial"
    translates_with_picture = True

    @classmethod
    def build_fusion(cls, cfg: Any, feature_dim: int) -> SelectiveAttention:
        check_settings(cfg, SelectiveConfig)
        rates = cfg.region_dropout, cfg.region_attention_dropout
        return SelectiveAttention(cfg.encoder_embed_dim, feature_dim, *rates)
