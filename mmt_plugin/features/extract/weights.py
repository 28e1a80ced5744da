"""A timm network's weights, by any of their names, and the preprocessing that belongs to them."""

import contextlib
import logging
import math
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import timm
import torch
from torchvision.models import WeightsEnum, get_model_weights

from mmt_plugin.errors import InputError
from mmt_plugin.features.extract import hub
from mmt_plugin.features.origin import PUBLISHED_CHECKSUMS, RESNETS, TORCHVISION_NAME, PicturePreprocessing
from mmt_plugin.features.tensors import load_tensors
from mmt_plugin.files import sha256_of

logger = logging.getLogger(__name__)

Parameters = dict[str, torch.Tensor]

DEFAULT_BACKBONE = "resnet50"
_FILE_SUFFIXES = (".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".tar")


@dataclass(frozen=True)
class Weights:
    """With neither `parameters` nor a `seed`, they lie outside timm's hub pages, and timm fetches them."""

    backbone: str  # timm's name of the architecture
    name: str  # as feature files record it
    parameters: Parameters | None = None
    seed: int | None = None
    path: Path | None = None
    config: dict[str, Any] = field(default_factory=dict)  # the config.json beside `path`


def empty_network(backbone: str) -> Any:
    """A timm model without its classifier, and without memory for its parameters."""
    with torch.device("meta"):
        return timm.create_model(backbone, num_classes=0).eval()


def load_weights(backbone: str | None, name: str | None) -> Weights:
    """Load weights from a local file or folder, a torchvision name, a hub name or `random:SEED`.

    backbone: follows from the weights where it is None.
    """
    if backbone and ("." in backbone or not timm.is_model(backbone)):
        raise InputError(
            f"There is no backbone {backbone!r}. Give an architecture of timm's, and a name with a tag in "
            f"--weights. {hub.suggestion(backbone, timm.list_models())}"
        )
    chosen = backbone or DEFAULT_BACKBONE
    if name is None and chosen in RESNETS:
        name = f"timm/{chosen}.a1_in1k" if chosen.startswith("resnet") else "DEFAULT"
    name = f"timm/{chosen}" if name is None else name
    if match := re.fullmatch(r"random:(\d{1,9})", name):
        return Weights(chosen, f"random:{int(match[1])}", seed=int(match[1]))
    if match := TORCHVISION_NAME.fullmatch(name):
        named = (match[1] or chosen).lower()
        _check_backbone(name, named, backbone)  # before the download
        return _from_torchvision(named, match[2].upper())
    weights = _from_path(name, backbone) if os.path.exists(name) else _from_hub(name, backbone)
    _check_backbone(name, weights.backbone, backbone)
    return weights


def _check_backbone(name: str, found: str, asked: str | None) -> None:
    if asked not in (None, found):
        raise InputError(
            f"The weights {name} are for {found}, not {asked}. Leave out --backbone, or change it."
        )


def _from_torchvision(backbone: str, name: str) -> Weights:
    """timm has copies of these, but it caches them elsewhere and resizes for some in another way."""
    entries = get_model_weights(backbone).__members__ if backbone in RESNETS else {}
    if not (entry := entries.get(name)):
        raise InputError(
            f"torchvision has no ResNet weights {name} for {backbone}. "
            f"Choose from {', '.join(entries or RESNETS)}."
        )
    try:
        # torch announces a download on standard output, which is for results.
        with contextlib.redirect_stdout(sys.stderr):
            loaded = entry.get_state_dict(progress=sys.stderr.isatty(), check_hash=True, weights_only=True)
    except Exception as error:  # of the network, of a wrong checksum, or of a damaged file in torch's cache
        raise InputError(f"The weights {entry.url} can't be loaded ({error}). {hub.OFFLINE_CURE}") from None
    return Weights(backbone, entry.name, _parameters(loaded))


def _from_path(name: str, backbone: str | None) -> Weights:
    in_folder = (Path(name, file) for file in hub.WEIGHT_FILES)
    if not (path := next(filter(os.path.isfile, (Path(name), *in_folder)), None)):
        raise InputError(f"{name} holds no {' or '.join(hub.WEIGHT_FILES)}. Give the weights' file itself.")
    return replace(_read(path, name, backbone), name=sha256_of(path))


def _from_hub(given: str, backbone: str | None) -> Weights:
    name = re.sub(r"^hf[-_]hub:", "", given)
    name = f"timm/{name}" if "/" not in name and timm.is_model(name.partition(".")[0]) else name
    if name.endswith(_FILE_SUFFIXES) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise InputError(
            f"The weights {given}: no such file. Give a file, a torchvision name (IMAGENET1K_V1), "
            "a hub name (timm/resnet50.a1_in1k) or random:SEED."
        )
    if not name.startswith("timm/"):
        return _read(hub.fetch_weights(name), name, backbone)
    full_name, record = hub.timm_weights(name.removeprefix("timm/"))
    name, architecture = f"timm/{full_name}", full_name.partition(".")[0]
    _check_backbone(name, architecture, backbone)  # before the download
    if not (record.hf_hub_id or "").startswith("timm/"):
        return Weights(architecture, name)
    # Architectures can share a file: CLIP's with GELU and with QuickGELU do.
    return replace(_read(hub.fetch_weights(record.hf_hub_id), name, backbone), backbone=architecture)


def _read(path: Path, name: str, backbone: str | None) -> Weights:
    """The weights in a file. Their architecture is the one stated beside it, or asked for, or a ResNet."""
    beside = path.with_name("config.json")
    config = hub.read_config(beside, name) if path.name in hub.WEIGHT_FILES and beside.is_file() else {}
    parameters = _parameters(load_tensors(path))
    stated: str = config.get("architecture", backbone or DEFAULT_BACKBONE)
    if stated not in RESNETS and parameters:
        return Weights(stated, name, parameters, path=path, config=config)
    parameters = {hub.timm_name(key): value for key, value in parameters.items()}
    for resnet in [stated] if config.get("architecture") in RESNETS else RESNETS:
        if _shapes(parameters) == _shapes(empty_network(resnet).state_dict()):
            return Weights(resnet, name, parameters, path=path, config=config)
    raise InputError(
        f"The network in {name} is none of {', '.join(RESNETS)}. If it is another of timm's, give its "
        "architecture in --backbone; if not, compute the features yourself and use `mmt features import`."
    )


def preprocessing_for(weights: Weights, asked: PicturePreprocessing | str | None) -> PicturePreprocessing:
    """What is asked for, or else the weights' own.

    What a text leaves out is the weights' own too, but for torchvision's ResNets it is ImageNet's usual.
    """
    if isinstance(asked, PicturePreprocessing):
        return asked
    if asked and weights.backbone in RESNETS:
        return PicturePreprocessing.parse(asked)
    try:
        own = _own_preprocessing(weights)
    except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        if asked:
            return PicturePreprocessing.parse(asked)
        raise InputError(
            f"The settings of {weights.path or weights.name} give no way to prepare pictures that can be run "
            f"here ({error!r}). Give --preprocessing."
        ) from None
    if asked:
        return PicturePreprocessing.parse(asked, own)
    if weights.path and not weights.config and weights.name[:8] not in PUBLISHED_CHECKSUMS:
        logger.warning(
            f"{weights.path} does not say how to prepare pictures. "
            f"Using the usual way for {weights.backbone} ({own}); --preprocessing changes it."
        )
    return own


def _own_preprocessing(weights: Weights) -> PicturePreprocessing:
    """That which the weights' folder states, or else their publisher's, or else the architecture's usual."""
    if weights.path and weights.config:
        return _timm_preprocessing(hub.data_config(weights.config, weights.path.parent))
    backbone, name = PUBLISHED_CHECKSUMS.get(weights.name[:8], (weights.backbone, weights.name))
    if TORCHVISION_NAME.fullmatch(name):
        return _torchvision_preprocessing(get_model_weights(backbone)[name])
    if name.startswith("timm/"):
        return _timm_preprocessing(vars(timm.get_pretrained_cfg(name.removeprefix("timm/"))))
    usual = None if backbone in RESNETS else timm.get_pretrained_cfg(backbone)
    return _timm_preprocessing(vars(usual)) if usual else PicturePreprocessing()


def _timm_preprocessing(stated: Mapping[str, Any]) -> PicturePreprocessing:
    sides = stated["input_size"][-2:]
    if (crop := sides[-1]) != sides[0]:
        raise ValueError("the crop is not a square")
    resize = math.floor(crop / stated.get("crop_pct", timm.data.DEFAULT_CROP_PCT))
    mean, std = (tuple(map(float, stated[key])) for key in ("mean", "std"))
    mode = stated.get("crop_mode") or "center"
    return PicturePreprocessing(resize, crop, stated["interpolation"], mean, std, mode)


def _torchvision_preprocessing(entry: WeightsEnum) -> PicturePreprocessing:
    steps = entry.transforms()
    sizes = steps.resize_size[0], steps.crop_size[0]
    return PicturePreprocessing(*sizes, steps.interpolation.value, tuple(steps.mean), tuple(steps.std))


def _parameters(loaded: Any) -> Parameters:
    """The tensors of a saved network, in float32."""
    for wrapper in ("state_dict", "model"):
        if isinstance(loaded, dict) and isinstance(loaded.get(wrapper), dict):
            loaded = loaded[wrapper]
    return {
        str(key).removeprefix("module."): value.float()
        for key, value in (loaded.items() if isinstance(loaded, dict) else ())
        if isinstance(value, torch.Tensor)
    }


def _shapes(parameters: Parameters) -> dict[str, torch.Size]:
    """Those of a ResNet's parameters that the features depend on."""
    return {
        key: value.shape
        for key, value in parameters.items()
        if not key.startswith("fc.") and not key.endswith("num_batches_tracked")
    }
