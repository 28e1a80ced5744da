"""`imagination_gru` (Elliott and Kádár 2017): in training, the sentence also has to predict its picture."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor

from mmt_plugin.models.nmt_gru import NmtGru, NmtGruConfig
from mmt_plugin.modules.gru.source import Source
from mmt_plugin.modules.kernels.activations import tanh
from mmt_plugin.modules.linear import Linear
from mmt_plugin.modules.ranking import cosines_between, ranking_loss


@dataclass
class ImaginationConfig(NmtGruConfig):
    visual_loss_margin: float = field(default=0.1, metadata={"help": "margin of the ranking loss"})


@register_model("imagination_gru", dataclass=ImaginationConfig)
class Imagination(NmtGru):
    """v' = tanh(W mean(h)), which should be nearer to the line's own v than to any other."""

    feature_kind = "global"
    has_visual_loss = True

    def __init__(self, cfg: Any, source: Dictionary, target: Dictionary, feature_dim: int) -> None:
        super().__init__(cfg, source, target, feature_dim)
        self.imagine = Linear(2 * cfg.encoder_hidden_size, feature_dim)
        self.margin = cfg.visual_loss_margin

    def visual_loss(self, source: Source, **pictures: Tensor) -> Tensor | None:
        imagined = tanh(self.imagine(source.summary))
        if "global_features" not in pictures:
            # A validation batch. In training it is the filler of a process that has run out of batches,
            # which must still give the same gradients and figures as the others.
            return 0 * imagined.float().sum() if self.training else None
        return ranking_loss(imagined, pictures["global_features"], pictures["pictures"], self.margin)

    def picture_scores(self, tokens: Tensor, candidates: Tensor) -> Tensor:
        """The cosine of each sentence with each picture. tokens: B x S; candidates: P x D. Returns B x P."""
        imagined = tanh(self.imagine(self.encoder.encode(tokens).summary))
        return cosines_between(imagined, candidates)
