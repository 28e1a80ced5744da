"""`doubly_attentive_gru` (Calixto, Liu and Campbell 2017): a second attention, over the picture's regions."""

from dataclasses import replace
from typing import Any

from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor

from mmt_plugin.models._adapters import Encoder
from mmt_plugin.models.nmt_gru import NmtGru, NmtGruConfig
from mmt_plugin.modules.gru.doubly_attentive import DoublyAttentiveGru
from mmt_plugin.modules.gru.source import Source


class RegionEncoder(Encoder):
    """Hands the picture's regions on as they are stored."""

    def encode(self, tokens: Tensor, **pictures: Tensor) -> Source:
        return replace(super().encode(tokens), regions=pictures["spatial_features"])


@register_model("doubly_attentive_gru", dataclass=NmtGruConfig)
class DoublyAttentive(NmtGru):
    feature_kind = "spatial"
    translates_with_picture = True

    @classmethod
    def build_encoder(cls, cfg: Any, dictionary: Dictionary, feature_dim: int) -> Encoder:
        return RegionEncoder(dictionary, cfg.encoder_embed_dim, cfg.encoder_hidden_size, cfg.dropout)

    @classmethod
    def build_recurrence(cls, cfg: Any, feature_dim: int) -> DoublyAttentiveGru:
        source_dim = 2 * cfg.encoder_hidden_size
        return DoublyAttentiveGru(
            cfg.decoder_embed_dim, cfg.decoder_hidden_size, source_dim, cfg.attention_dim, feature_dim
        )
