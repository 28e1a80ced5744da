"""`gated_transformer` (Wu et al. 2021): a gate decides how much of the picture is added to each token."""

from typing import Any

from fairseq.models import register_model

from mmt_plugin.models.nmt_transformer import NmtTransformer, NmtTransformerConfig
from mmt_plugin.modules.transformer.fusion import GatedFusion


@register_model("gated_transformer", dataclass=NmtTransformerConfig)
class GatedTransformer(NmtTransformer):
    feature_kind = "global"
    translates_with_picture = True

    @classmethod
    def build_fusion(cls, cfg: Any, feature_dim: int) -> GatedFusion:
        return GatedFusion(cfg.encoder_embed_dim, feature_dim)
