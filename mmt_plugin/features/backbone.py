"""The network that turns pictures into features."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image

from mmt_plugin.errors import InputError, first_line
from mmt_plugin.features.extract.networks import build_network
from mmt_plugin.features.extract.pictures import as_shown, crop_picture, open_picture
from mmt_plugin.features.extract.weights import load_weights, preprocessing_for
from mmt_plugin.features.origin import Origin, PicturePreprocessing, is_checksum
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.features.store import KINDS, Features, all_finite, times
from mmt_plugin.files import PathLike

logger = logging.getLogger(__name__)

_ELSEWHERE = "the features as the others were, and give them in a feature file"


class Backbone:
    """A timm model in float32. `global` is its pooled output, before any classifier or projection.

    `spatial` is its last feature map: a ViT's output tokens, without class and register tokens.
    For a ResNet it is the map before ("res4f"), as in Multi30k's published features.

    backbone: timm's name of an architecture; by default the one that the weights are for, or resnet50.
    weights: a hub name such as `timm/NAME`, a torchvision name, a local file or folder, or `random:SEED`.
    preprocessing: by default the one that belongs to the weights. A text is read as `--preprocessing` is.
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
        preprocessing: PicturePreprocessing | str | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.device = _usable_device(device)
        loaded = load_weights(backbone, None if weights is None else os.fspath(weights))
        self.preprocessing = preprocessing_for(loaded, preprocessing)
        self.origin = Origin(loaded.backbone, loaded.name, str(self.preprocessing))
        crop = self.preprocessing.crop
        self._network = build_network(loaded, crop).to(self.device)
        try:
            tried = self._run([np.zeros((crop, crop, 3), np.uint8)], KINDS)
            height, width, channels = tried["spatial"].shape[1:]
        except Exception as error:  # Each of timm's families has its own ways to refuse a size.
            raise InputError(
                f"{loaded.backbone} gives no features for a crop of {crop} ({first_line(error)}). "
                "Try another crop in --preprocessing, or another network."
            ) from None
        self.grid = (height, width)
        self.shapes: dict[str, tuple[int, ...]] = {
            "global": tuple(tried["global"].shape[1:]),
            "spatial": (height * width, channels),
        }

    @classmethod
    def like(
        cls,
        specs: Sequence[FeatureSpec],
        weights: PathLike | None = None,
        *,
        device: str | torch.device | None = None,
    ) -> "Backbone":
        """The network that made some models' training features. `from_origin` explains `weights`."""
        origin = max((spec.origin for spec in specs), key=lambda origin: origin.known)
        network = cls.from_origin(origin, weights, device=device)
        for spec in specs:
            if spec.origin.conflicts_with(origin):
                raise InputError(
                    f"One model's features came from {origin}, and another's from {spec.origin}. "
                    "Use models that were trained on the same features."
                )
            if network.shapes[spec.kind] != spec.shape:
                raise InputError(
                    f"The model was trained on `{spec.kind}` features of size {times(spec.shape)}, but "
                    f"{network.origin} gives {times(network.shapes[spec.kind])}. Give the weights that "
                    f"made them in --weights, or compute {_ELSEWHERE}."
                )
        if not origin.known:
            logger.warning("The training features' origin is unknown, so nothing shows if --weights differ.")
        return network

    @classmethod
    def from_origin(
        cls, origin: Origin, weights: PathLike | None = None, *, device: str | torch.device | None = None
    ) -> "Backbone":
        """The network that made features of this origin.

        weights: needed where the origin is unknown or a local file's checksum. They must agree with it.
        """
        if origin.backbone and not timm.is_model(origin.backbone):
            raise InputError(
                f"The features are from {origin}, and only timm's networks can be run here. "
                f"Compute {_ELSEWHERE}."
            )
        try:
            preprocessing = PicturePreprocessing.parse(origin.preprocessing) if origin.preprocessing else None
        except InputError:
            if weights is None:
                raise InputError(
                    f"The features' preprocessing, {origin.preprocessing!r}, can't be run here. If it is "
                    f"their weights' own, give those in --weights; if not, compute {_ELSEWHERE}."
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
        computed = self._run(crops, kinds)
        computed["spatial"] = computed["spatial"].flatten(1, 2)
        features = {kind: computed[kind].half().contiguous().cpu().numpy() for kind in kinds}
        if not all(all_finite(values) for values in features.values()):
            raise InputError(f"{self.origin} gives NaN or values that overflow float16. Use other weights.")
        return features

    def _run(self, crops: Sequence[NDArray[np.uint8]], kinds: Sequence[str]) -> dict[str, torch.Tensor]:
        """B x H x W x C under "spatial" and, if it is among `kinds`, B x D under "global"."""
        is_resnet = isinstance(self._network, timm.models.ResNet)
        # TensorFloat-32, cuDNN's default, would make a GPU's features differ from a CPU's.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            mean, std = torch.tensor([self.preprocessing.mean, self.preprocessing.std], device=self.device)
            pixels = torch.from_numpy(np.stack(crops)).to(self.device).float().div_(255).sub_(mean).div_(std)
            last, (regions,) = self._network.forward_intermediates(  # regions: B x C x H x W
                pixels.permute(0, 3, 1, 2),
                indices=[-2 if is_resnet else -1],
                norm=True,
                stop_early=is_resnet and "global" not in kinds,
            )
            computed = {"spatial": regions.permute(0, 2, 3, 1)}
            if "global" in kinds:
                computed["global"] = self._network.forward_head(last, pre_logits=True)
        return computed


def _usable_device(device: str | torch.device | None) -> torch.device:
    try:
        return torch.zeros(1, device=device or ("cuda" if torch.cuda.is_available() else "cpu")).add(1).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {device} can't be used ({first_line(error)}). Try --device cpu."
        ) from None
