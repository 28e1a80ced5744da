"""`vagnet_gru` (Zhou, Cheng, Lee and Yu 2018): the picture attends over the sentence."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor

from mmt_plugin.models._adapters import Encoder
from mmt_plugin.models.imagination_gru import ImaginationConfig
from mmt_plugin.models.interface import check_settings
from mmt_plugin.models.nmt_gru import NmtGru
from mmt_plugin.modules.gru.grounding import VisualGrounding
from mmt_plugin.modules.gru.source import Source
from mmt_plugin.modules.kernels.activations import tanh
from mmt_plugin.modules.linear import Linear
from mmt_plugin.modules.ranking import ranking_loss, unit_length


@dataclass
class VagNetConfig(ImaginationConfig):
    shared_space_dim: int = field(default=512, metadata={"help": "size of the shared text-image space"})


class GroundedEncoder(Encoder):
    """The decoder starts from 0.5 t + 0.5 mean(h). Without a picture, t = mean(h)."""

    def __init__(self, cfg: Any, dictionary: Dictionary, feature_dim: int) -> None:
        super().__init__(dictionary, cfg.encoder_embed_dim, cfg.encoder_hidden_size, cfg.dropout)
        self.grounding = VisualGrounding(2 * cfg.encoder_hidden_size, feature_dim, cfg.attention_dim)

    def encode(self, tokens: Tensor, **pictures: Tensor) -> Source:
        text = super().encode(tokens)
        grounded, weights = self.grounding(text.states, text.mask, pictures["global_features"][:, None])
        present = pictures["pictures"][:, None] >= 0
        grounded = torch.where(present, grounded[:, 0], text.summary)
        weights = torch.where(present, weights[:, 0], text.mask / text.mask.sum(1, keepdim=True))
        return replace(
            text, summary=0.5 * grounded + 0.5 * text.summary, grounded=grounded, grounding=weights
        )

    def ground_in_each(self, tokens: Tensor, candidates: Tensor) -> Tensor:
        """t for every sentence with every picture. tokens: B x S; candidates: P x D. Returns B x P x 2H."""
        text = super().encode(tokens)
        return self.grounding(text.states, text.mask, candidates)[0]


@register_model("vagnet_gru", dataclass=VagNetConfig)
class VagNet(NmtGru):
    """J ranks tanh(W t + b) against tanh(W v + b), in both directions."""

    feature_kind = "global"
    translates_with_picture = True
    has_visual_loss = True

    def __init__(self, cfg: Any, source: Dictionary, target: Dictionary, feature_dim: int) -> None:
        check_settings(cfg, VagNetConfig)
        super().__init__(cfg, source, target, feature_dim)
        self.shared_sentence = Linear(2 * cfg.encoder_hidden_size, cfg.shared_space_dim, bias=True)
        self.shared_picture = Linear(feature_dim, cfg.shared_space_dim, bias=True)
        self.margin = cfg.visual_loss_margin

    @classmethod
    def build_encoder(cls, cfg: Any, dictionary: Dictionary, feature_dim: int) -> Encoder:
        return GroundedEncoder(cfg, dictionary, feature_dim)

    def visual_loss(self, source: Source, **pictures: Tensor) -> Tensor:
        sentences = tanh(self.shared_sentence(source.grounded))
        images = tanh(self.shared_picture(pictures["global_features"]))
        return ranking_loss(sentences, images, pictures["pictures"], self.margin, both_ways=True)

    def picture_scores(self, tokens: Tensor, candidates: Tensor) -> Tensor:
        """The cosine of each sentence with each picture. tokens: B x S; candidates: P x D. Returns B x P.

        t is made anew for each candidate: made once with the line's own picture, it would leak the answer.
        """
        sentences = tanh(self.shared_sentence(self.encoder.ground_in_each(tokens, candidates)))
        return (unit_length(sentences) * unit_length(tanh(self.shared_picture(candidates)))).sum(2)
