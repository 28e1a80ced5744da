"""Where a model looked while it translated one sentence."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.inference.decoding import Hypothesis, LoadedModel

Weights = NDArray[np.float32]


@dataclass(frozen=True)
class Attention:
    """For S source tokens and T target tokens, of which the last is the end mark on both sides.

    Attributes:
        source: T x S; each target token's weights over the source.
        unknown: S; true where the model saw `<unk>`: the token is not in its dictionary, or was masked.
        regions: T x L; each target token's weights over the picture, if the decoder attends to it.
        grounding: S; the weight that the picture gives each source token, if the encoder is grounded.
        pixels: side x side x 3; the part of the picture that the backbone saw, if it came from a file.
        grid: (H, W) of the L regions, which cover `pixels` row by row.
    """

    source: Weights
    unknown: NDArray[np.bool_]
    regions: Weights | None = None
    grounding: Weights | None = None
    pixels: NDArray[np.uint8] | None = None
    grid: tuple[int, int] | None = None


@torch.no_grad()
def attention_of(model: LoadedModel, dataset: MultimodalDataset, hypothesis: Hypothesis) -> Attention:
    """Run the model over a translation again: a search keeps only the weights over the source."""
    inputs = model.collate(dataset, np.array([hypothesis.line]))["net_input"]
    encoded = model.network.encoder(**inputs)
    # The end mark also starts the decoder.
    _, weights = model.network.decoder(hypothesis.tokens.roll(1)[None].to(model.device), encoded)
    has_picture = "pictures" in inputs and bool(inputs["pictures"][0] >= 0)
    regions = weights["picture_attn"][0] if has_picture and "picture_attn" in weights else None
    grounding = encoded.source.grounding if has_picture else None
    return Attention(
        source=weights["attn"][0][0].cpu().numpy(),
        unknown=(inputs["src_tokens"][0] == dataset.src_dict.unk()).cpu().numpy(),
        regions=None if regions is None else regions[0].cpu().numpy(),
        grounding=None if grounding is None else grounding[0].cpu().numpy(),
    )
