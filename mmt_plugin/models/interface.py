"""What a model is. Training, translating, probing, exporting and studies ask nothing else of one.

Everything has a plain default, so a model on fairseq's own classes works as it is, as a text-only model.
Shapes use B sentences, S source tokens, T target tokens, L picture regions and P candidate pictures.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from fairseq.models import ARCH_MODEL_REGISTRY, BaseFairseqModel, FairseqEncoderDecoderModel
from torch import Tensor

from mmt_plugin.errors import InputError
from mmt_plugin.modules.kernels.dropout import Dropout
from mmt_plugin.search.beam import Steps
from mmt_plugin.training.criterion import Losses, Objective, visual_loss_in
from mmt_plugin.training.optimizer import OPTIMIZER_NAME


class AttentionWeights(NamedTuple):
    """Where a model looks. It leaves out what it does not have."""

    source: Tensor | None = None  # B x T x S
    regions: Tensor | None = None  # B x T x L
    grounding: Tensor | None = None  # B x S, the weight that the picture gives each source token
    source_regions: Tensor | None = None  # B x S x L, where it is the encoder that attends to the picture
    gate: Tensor | None = None  # B x S, how much of the picture each source token takes in, from 0 to 1


class MultimodalModel(BaseFairseqModel):
    """Add this to the bases of a `FairseqEncoderDecoderModel`, and its `--arch` brings our task.

    A model that reads features gets them as keyword arguments of its own and its encoder's `forward`:
    `global_features` (B x D) or `spatial_features` (B x L x C), float16, and `pictures` (B), which numbers
    them and is -1 for a line without one. `task.feature_dim` in `build_model` is D or C.
    """

    feature_kind: ClassVar[str | None] = None  # "global" or "spatial", if the model trains on pictures
    translates_with_picture: ClassVar[bool] = False
    has_visual_loss: ClassVar[bool] = False
    default_beam: ClassVar[int] = 1  # of `mmt translate` and `load`
    # Defaults for fairseq-train's flags, by their names with underscores. A model gives those that differ.
    # A batch size or a number of updates may be `Scaled` to the corpus.
    training_defaults: ClassVar[Mapping[str, Any]] = {
        "optimizer": OPTIMIZER_NAME,
        "lr": [3e-4],
        "clip_norm": 1.0,
        "batch_size": 64,
        "lr_scheduler": "reduce_lr_on_plateau",
        "lr_shrink": 0.5,
        "lr_patience": 1,
        "patience": 10,
    }
    # The settings that name a file of word vectors, and the embeddings that start from it.
    pretrained_embeddings: ClassVar[Mapping[str, str]] = {
        "encoder_embed_path": "encoder.embed_tokens",
        "decoder_embed_path": "decoder.embed_tokens",
    }

    def losses(self, forward: Callable[..., Any], batch: Mapping[str, Any], objective: Objective) -> Losses:
        """A batch's losses. The visual loss is "visual_loss" in the dictionary that comes with the logits.

        forward: call it in place of `self`, so that several processes share their gradients.
        """
        output = forward(**batch["net_input"])
        scores, target = self.get_normalized_probs(output, log_probs=True), batch["target"]
        real = target != self.decoder.dictionary.pad()
        loss = nll = -(scores.gather(2, target[..., None])[..., 0] * real).sum()
        if objective.label_smoothing:
            loss = torch.lerp(nll, -(scores.mean(2) * real).sum(), objective.label_smoothing)
        divergence = None
        if objective.consistency_weight:
            first, second = scores[::2], scores[1::2]
            divergence = (((first.exp() - second.exp()) * (first - second)).sum(2) * real[::2]).sum()
            loss = loss + objective.consistency_weight * divergence
        if (visual := visual_loss_in(output)) is None and self.has_visual_loss and self.training:
            raise InputError(
                f'{type(self).__name__} sets has_visual_loss. Return "visual_loss" with its logits.'
            )
        return Losses(loss, nll, divergence, visual)

    def attention(self, inputs: Mapping[str, Tensor], previous: Tensor) -> AttentionWeights:
        """For plots and for copying unknown words. inputs: the encoder's; previous: B x T, the decoder's.

        By default these are "attn" and "picture_attn" in what comes with the logits.
        """
        _, extra = self(**inputs, prev_output_tokens=previous)
        extra = extra if isinstance(extra, Mapping) else {"attn": extra}  # as from fairseq's `lstm`
        found = (extra.get(name) for name in ("attn", "picture_attn"))
        return AttentionWeights(*(weights[0] if isinstance(weights, list) else weights for weights in found))

    def picture_scores(self, tokens: Tensor, candidates: Tensor) -> Tensor:
        """Optional: how well each sentence suits each picture. tokens: B x S; candidates: P x D -> B x P."""
        raise NotImplementedError

    def start_search(self, inputs: Mapping[str, Tensor]) -> Steps | None:
        """Optional: a decoder that goes one token at a time, for our faster beam search."""
        return None

    def make_generation_fast_(self, retain_dropout: bool = False, **options: Any) -> None:
        super().make_generation_fast_(retain_dropout=retain_dropout, **options)
        for module in self.modules():
            if isinstance(module, Dropout):
                module.when_decoding = retain_dropout

    @classmethod
    def offers(cls, method: str) -> bool:
        """Whether the model has one of the optional methods."""
        return getattr(cls, method) is not getattr(MultimodalModel, method)


def interface_of(architecture: str) -> type[MultimodalModel]:
    """The class of an `--arch`, with the interface's defaults for all that it does not say itself."""
    model = ARCH_MODEL_REGISTRY.get(architecture)
    if model is None:
        raise InputError(
            f"The architecture {architecture} is neither fairseq's nor this release's. If it is your own, "
            "give the folder with its code in --user-dir (in Python, user_dir)."
        )
    if not issubclass(model, FairseqEncoderDecoderModel):
        raise InputError(f"{architecture} is not an encoder-decoder, so it can't translate. Choose another.")
    model = with_interface(model)
    if model.feature_kind not in ("global", "spatial") and (
        model.feature_kind or model.translates_with_picture
    ):
        raise InputError(
            f'{model.__name__}.feature_kind is {model.feature_kind!r}. Make it "global" or "spatial".'
        )
    return model


def check_settings(cfg: Any, config: Any) -> None:
    """Refuse a size below 1 and a rate of dropout that is no probability. config: the dataclass to check."""
    for name in (flag.name for flag in dataclasses.fields(config)):
        value = getattr(cfg, name)
        problem = f"--{name.replace('_', '-')} is {value}. It must be at least"
        if name.endswith(("_dim", "_size", "_heads", "coder_layers")) and value < 1:
            raise InputError(f"{problem} 1.")
        if name.endswith(("dropout", "layerdrop")) and not 0 <= value < 1:
            raise InputError(f"{problem} 0 and below 1.")


@functools.cache
def with_interface(model: type) -> type[MultimodalModel]:
    return model if issubclass(model, MultimodalModel) else type(model.__name__, (model, MultimodalModel), {})
