"""The network that turns pictures into features."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmt_plugin.errors import InputError
from mmt_plugin.features.extract.pictures import as_shown, crop_picture, open_picture
from mmt_plugin.features.extract.weights import empty_network, load_weights
from mmt_plugin.features.origin import BACKBONES, Origin, PicturePreprocessing, is_checksum
from mmt_plugin.features.store import KINDS, Features, all_finite
from mmt_plugin.files import PathLike

_SPATIAL_STAGE = -2  # among timm's feature maps of a network: a ResNet's `layer3`


class Backbone:
    """A timm model in float32. `global` is its pooled last stage, and `spatial` the one before ("res4f").

    backbone: one of `origin.BACKBONES`; by default the one that the weights are for, or resnet50.
    weights: a torchvision name, a hub name, a local file or `random:SEED`; by default timm's a1_in1k.
    preprocessing: by default the one that belongs to the weights.
    device: by default CUDA if there is one.

    Attributes:
        origin: what a feature file records of it.
        shapes: one picture's (D,) under "global" and (L, C) under "spatial".
        grid: (H, W) of the L regions.
    """

    def __init__(
        self,
        backbone: str | None = None,
        weights: PathLike | None = None,
        *,
        preprocessing: PicturePreprocessing | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.device = _usable_device(device)
        loaded = load_weights(backbone, None if weights is None else os.fspath(weights), preprocessing)
        self.preprocessing = loaded.preprocessing
        self.origin = Origin(loaded.backbone, loaded.name, str(loaded.preprocessing))

        self._network = network = empty_network(loaded.backbone)
        network.load_state_dict(loaded.parameters, strict=False, assign=True)
        _fold_batch_norms(network)
        network.to(self.device, memory_format=torch.channels_last)

        stage = network.feature_info[_SPATIAL_STAGE]
        side = math.ceil(self.preprocessing.crop / stage["reduction"])
        self.grid = (side, side)
        self.shapes: dict[str, tuple[int, ...]] = {
            "global": (network.head_hidden_size,),
            "spatial": (side * side, stage["num_chs"]),
        }

    @classmethod
    def from_origin(
        cls, origin: Origin, weights: PathLike | None = None, *, device: str | torch.device | None = None
    ) -> "Backbone":
        """The network that made features of this origin.

        weights: needed where the origin is unknown or a local file's checksum. They must agree with it.
        """
        if origin.backbone not in (None, *BACKBONES):
            raise InputError(
                f"The features are from {origin}, and only ResNets can be run here. "
                "Compute the picture's features as the others were, and give them in a feature file."
            )
        try:
            preprocessing = PicturePreprocessing.parse(origin.preprocessing) if origin.preprocessing else None
        except InputError:
            if weights is None:
                raise InputError(
                    f"The features' preprocessing, {origin.preprocessing!r}, can't be run here. If it is "
                    "their weights' own, give those in --weights; if not, give features in --image-features."
                ) from None
            preprocessing = None
        if weights is None:
            weights = origin.canonical().weights
            if not weights:
                raise InputError(
                    "The features' origin is unknown. Give the weights that made them in --weights."
                )
            if is_checksum(weights):
                raise InputError(
                    f"The features were made with a local file of SHA-256 {weights}. Give it in --weights."
                )
        network = cls(origin.canonical().backbone, weights, preprocessing=preprocessing, device=device)
        network.origin = replace(
            network.origin, preprocessing=origin.preprocessing or str(network.preprocessing)
        )
        if origin.conflicts_with(network.origin):
            raise InputError(
                f"The features are from {origin}, but {weights} is {network.origin}. Give the same weights."
            )
        return network

    def crop(self, picture: PathLike | Image.Image) -> NDArray[np.uint8]:
        """The pixels that the network sees, over which `grid` lies: crop x crop x 3, RGB."""
        shown = as_shown(picture) if isinstance(picture, Image.Image) else open_picture(picture)
        return crop_picture(shown, self.preprocessing)

    def features(
        self, pictures: Sequence[PathLike | Image.Image], kinds: Sequence[str] = KINDS
    ) -> dict[str, Features]:
        """The float16 features of B pictures: B x D under "global", B x L x C under "spatial"."""
        return self.features_of_crops([self.crop(picture) for picture in pictures], kinds)

    def features_of_crops(
        self, crops: Sequence[NDArray[np.uint8]], kinds: Sequence[str]
    ) -> dict[str, Features]:
        """`features` for pictures that have been through `crop`."""
        # TensorFloat-32, cuDNN's default, would make a GPU's features differ from a CPU's.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            mean, std = torch.tensor([self.preprocessing.mean, self.preprocessing.std], device=self.device)
            pixels = torch.from_numpy(np.stack(crops)).to(self.device).float().div_(255).sub_(mean).div_(std)
            last, (regions,) = self._network.forward_intermediates(  # regions: B x C x H x W
                pixels.permute(0, 3, 1, 2), indices=[_SPATIAL_STAGE], stop_early="global" not in kinds
            )
            computed = {"spatial": regions.permute(0, 2, 3, 1).flatten(1, 2)}
            if "global" in kinds:
                computed["global"] = self._network.forward_head(last, pre_logits=True)
            features = {kind: computed[kind].half().contiguous().cpu().numpy() for kind in kinds}
        if not all(all_finite(values) for values in features.values()):
            raise InputError(f"{self.origin} gives NaN or values that overflow float16. Use other weights.")
        return features


def _usable_device(device: str | torch.device | None) -> torch.device:
    try:
        return torch.zeros(1, device=device or ("cuda" if torch.cuda.is_available() else "cpu")).add(1).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"The device {device} can't be used ({reason}). Try --device cpu.") from None


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution before it, which saves a pass over every activation."""
    for parent in list(network.modules()):
        for (name, layer), (next_name, next_layer) in pairwise(list(parent.named_children())):
            if (
                isinstance(layer, nn.Conv2d) and type(next_layer) is nn.BatchNorm2d
            ):  # timm's subclasses do more
                setattr(parent, name, fuse_conv_bn_eval(layer, next_layer))
                setattr(parent, next_name, nn.Identity())
