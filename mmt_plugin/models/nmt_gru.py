"""`nmt_gru`: the text-only baseline, and the base of the other architectures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Optional

from fairseq.data import Dictionary
from fairseq.dataclass import FairseqDataclass
from fairseq.models import FairseqEncoderDecoderModel, register_model
from torch import Tensor

from mmt_plugin.models._adapters import Decoder, DecoderSteps, Encoder
from mmt_plugin.models.interface import AttentionWeights, MultimodalModel, check_settings
from mmt_plugin.modules.gru.decoder import ConditionalGru
from mmt_plugin.modules.gru.source import Source
from mmt_plugin.modules.kernels.products import autocast_as_products
from mmt_plugin.training.criterion import PLAIN, Losses, Objective


@dataclass
class NmtGruConfig(FairseqDataclass):
    encoder_embed_dim: int = field(default=300, metadata={"help": "size of the source embeddings"})
    encoder_embed_path: Optional[str] = field(default=None, metadata={"help": "pretrained source embeddings"})
    encoder_freeze_embed: bool = field(default=False, metadata={"help": "do not train the source embeddings"})
    encoder_hidden_size: int = field(default=256, metadata={"help": "size of the encoder, in each direction"})
    decoder_embed_dim: int = field(default=300, metadata={"help": "size of the target embeddings"})
    decoder_embed_path: Optional[str] = field(default=None, metadata={"help": "pretrained target embeddings"})
    decoder_freeze_embed: bool = field(default=False, metadata={"help": "do not train the target embeddings"})
    decoder_hidden_size: int = field(default=256, metadata={"help": "size of the decoder"})
    attention_dim: int = field(default=256, metadata={"help": "size of every attention's hidden layer"})
    untie_output_embed: bool = field(default=False, metadata={"help": "give the output layer its own matrix"})
    dropout: float = field(
        default=0.3, metadata={"help": "dropout on source embeddings, encoder states and outputs"}
    )


@register_model("nmt_gru", dataclass=NmtGruConfig)
class NmtGru(MultimodalModel, FairseqEncoderDecoderModel):
    """A bidirectional GRU encoder and a conditional GRU decoder with attention."""

    # The paper's settings.
    training_defaults: ClassVar[Mapping[str, Any]] = {"lr": [4e-4], "batch_size": 64, "clip_norm": 1.0}

    def __init__(self, cfg: Any, source: Dictionary, target: Dictionary, feature_dim: int = 0) -> None:
        check_settings(cfg, NmtGruConfig)
        encoder = self.build_encoder(cfg, source, feature_dim)
        recurrence = self.build_recurrence(cfg, feature_dim)
        decoder = Decoder(target, recurrence, cfg.decoder_embed_dim, cfg.dropout, not cfg.untie_output_embed)
        super().__init__(encoder, decoder)
        encoder.embed_tokens.requires_grad_(not cfg.encoder_freeze_embed)
        decoder.embed_tokens.requires_grad_(not cfg.decoder_freeze_embed)

    @classmethod
    def build_model(cls, cfg: NmtGruConfig, task: Any) -> "NmtGru":
        return cls(cfg, task.source_dictionary, task.target_dictionary, task.feature_dim)

    @classmethod
    def build_encoder(cls, cfg: Any, dictionary: Dictionary, feature_dim: int) -> Encoder:
        return Encoder(dictionary, cfg.encoder_embed_dim, cfg.encoder_hidden_size, cfg.dropout)

    @classmethod
    def build_recurrence(cls, cfg: Any, feature_dim: int) -> ConditionalGru:
        return ConditionalGru(
            cfg.decoder_embed_dim, cfg.decoder_hidden_size, 2 * cfg.encoder_hidden_size, cfg.attention_dim
        )

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor | None,
        prev_output_tokens: Tensor,
        target: Tensor | None = None,
        objective: Objective = PLAIN,
        **pictures: Tensor,
    ) -> Any:
        """The decoder's logits, with its attention and J beside them, or `Losses` if `target` is given."""
        with autocast_as_products(src_tokens.device):
            encoded = self.encoder(src_tokens, src_lengths, **pictures)
            if target is None:
                logits, extra = self.decoder(prev_output_tokens, encoded)
                return logits, extra | {"visual_loss": self.visual_loss(encoded.source, **pictures)}
            losses = self.decoder.losses(prev_output_tokens, target, encoded.source, objective)
            return losses._replace(visual=self.visual_loss(encoded.source, **pictures))

    def visual_loss(self, source: Source, **pictures: Tensor) -> Tensor | None:
        """J, or None if the model has none or the batch has no features."""
        return None

    def losses(self, forward: Callable[..., Any], batch: Mapping[str, Any], objective: Objective) -> Losses:
        """Computes logits only for real tokens, a block at a time."""
        return forward(**batch["net_input"], target=batch["target"], objective=objective)

    def attention(self, inputs: Mapping[str, Tensor], previous: Tensor) -> AttentionWeights:
        return super().attention(inputs, previous)._replace(grounding=self.encoder(**inputs).source.grounding)

    def start_search(self, inputs: Mapping[str, Tensor]) -> DecoderSteps | None:
        if type(self.decoder).forward is not Decoder.forward:
            return None
        return DecoderSteps(self.decoder, self.encoder(**inputs).source)
