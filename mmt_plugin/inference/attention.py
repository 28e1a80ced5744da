"""Where a model looked while it translated one sentence."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.errors import InputError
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
        source_regions: S x L; each source token's weights over the picture, if the encoder attends to it.
        gate: S; the mean of each source token's gate, from 0 (it takes nothing from the picture) to 1.
        pixels: side x side x 3; the part of the picture that the backbone saw, if it came from a file.
        grid: (H, W) of the L regions, which cover `pixels` row by row.
    """

    source: Weights
    unknown: NDArray[np.bool_]
    regions: Weights | None = None
    grounding: Weights | None = None
    pixels: NDArray[np.uint8] | None = None
    grid: tuple[int, int] | None = None
    source_regions: Weights | None = None
    gate: Weights | None = None


@torch.no_grad()
def attention_of(model: LoadedModel, dataset: MultimodalDataset, hypothesis: Hypothesis) -> Attention:
    """Run the model over one sentence and its translation again, so that no padding is in the way."""
    inputs = model.collate(dataset, np.array([hypothesis.line]))["net_input"]
    # The end-of-sentence token also starts the decoder.
    weights = model.network.attention(inputs, hypothesis.tokens.roll(1)[None].to(model.device))
    parts = {
        name: part[0].float().cpu().numpy() for name, part in weights._asdict().items() if part is not None
    }
    if "source" not in parts:
        raise InputError(
            f"{model.architecture} gives no attention weights. Leave out --plot and --replace-unknown."
        )
    unknown = (inputs["src_tokens"][0] == dataset.src_dict.unk()).cpu().numpy()
    has_picture = "pictures" in inputs and bool(inputs["pictures"][0] >= 0)
    return Attention(unknown=unknown, **(parts if has_picture else {"source": parts["source"]}))
