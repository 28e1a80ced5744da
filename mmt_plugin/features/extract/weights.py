"""A timm network with its weights, by any of their names, and the preprocessing that belongs to them."""

import contextlib
import logging
import math
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from torchvision.models import WeightsEnum, get_model_weights

from mmt_plugin.errors import InputError
from mmt_plugin.features.extract import hub
from mmt_plugin.features.origin import BACKBONES, PUBLISHED_CHECKSUMS, TORCHVISION_NAME, PicturePreprocessing
from mmt_plugin.features.tensors import load_tensors
from mmt_plugin.files import sha256_of

logger = logging.getLogger(__name__)

Parameters = dict[str, torch.Tensor]

DEFAULT_BACKBONE = "resnet50"
_FILE_SUFFIXES = (".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".tar")


class Weights(NamedTuple):
    backbone: str  # timm's name of the architecture
    name: str  # as feature files record it
    parameters: Parameters
    preprocessing: PicturePreprocessing


def empty_network(backbone: str) -> Any:
    """A timm model without its classifier, and without memory for its parameters."""
    with torch.device("meta"):
        return timm.create_model(backbone, num_classes=0).eval()


def load_weights(
    backbone: str | None, name: str | None, preprocessing: PicturePreprocessing | None = None
) -> Weights:
    """Load weights from a local file or folder, a torchvision name, a hub name or `random:SEED`.

    backbone: follows from the weights where it is None. preprocessing: replaces the weights' own.
    """
    if backbone not in (None, *BACKBONES):
        raise InputError(f"There is no backbone {backbone!r}. Choose one of {', '.join(BACKBONES)}.")
    chosen = backbone or DEFAULT_BACKBONE
    if name is None:
        name = f"timm/{chosen}.a1_in1k" if chosen.startswith("resnet") else "DEFAULT"
    if match := re.fullmatch(r"random:(\d{1,9})", name):
        seed = int(match[1])
        weights = Weights(chosen, f"random:{seed}", _seeded(chosen, seed), PicturePreprocessing())
    elif match := TORCHVISION_NAME.fullmatch(name):
        named = (match[1] or chosen).lower()
        _check_backbone(name, named, backbone)  # before the download
        weights = _from_torchvision(named, match[2].upper())
    else:
        weights = _from_file(name, preprocessing)
        _check_backbone(name, weights.backbone, backbone)
    return weights._replace(preprocessing=preprocessing or weights.preprocessing)


def _check_backbone(name: str, found: str, asked: str | None) -> None:
    if asked not in (None, found):
        raise InputError(
            f"The weights {name} are for {found}, not {asked}. Leave out --backbone, or change it."
        )


def _from_torchvision(backbone: str, name: str) -> Weights:
    """timm has copies of these, but it caches them elsewhere and resizes for some in another way."""
    entries = get_model_weights(backbone).__members__ if backbone in BACKBONES else {}
    if not (entry := entries.get(name)):
        raise InputError(
            f"torchvision has no ResNet weights {name} for {backbone}. "
            f"Choose from {', '.join(entries or BACKBONES)}."
        )
    try:
        # torch announces a download on standard output, which is for results.
        with contextlib.redirect_stdout(sys.stderr):
            loaded = entry.get_state_dict(progress=sys.stderr.isatty(), check_hash=True, weights_only=True)
    except Exception as error:  # of the network, of a wrong checksum, or of a damaged file in torch's cache
        raise InputError(f"The weights {entry.url} can't be loaded ({error}). {hub.OFFLINE_CURE}") from None
    return Weights(backbone, entry.name, _parameters(loaded), _torchvision_preprocessing(entry))


def _from_file(name: str, preprocessing: PicturePreprocessing | None) -> Weights:
    """Weights in a local file or folder, or in a folder that is fetched from the hub."""
    if os.path.exists(name):
        in_folder = (Path(name, file) for file in hub.WEIGHT_FILES)
        if not (path := next(filter(os.path.isfile, (Path(name), *in_folder)), None)):
            raise InputError(
                f"{name} holds no {' or '.join(hub.WEIGHT_FILES)}. Give the weights' file itself."
            )
        recorded = sha256_of(path)
    else:
        recorded = f"timm/{name}" if name.partition(".")[0] in BACKBONES and "." in name else name
        if name.endswith(_FILE_SUFFIXES) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", recorded):
            raise InputError(
                f"The weights {name}: no such file. Give a file, a torchvision name (IMAGENET1K_V1), "
                "a hub name (timm/resnet50.a1_in1k) or random:SEED."
            )
        path = hub.fetch_weights(recorded)
    beside = path.with_name("config.json")
    config = hub.read_config(beside, name) if path.name in hub.WEIGHT_FILES and beside.is_file() else {}
    parameters = _parameters(load_tensors(path))
    for backbone in [config["architecture"]] if "architecture" in config else BACKBONES:
        if _shapes(parameters) == _shapes(empty_network(backbone).state_dict()):
            return Weights(backbone, recorded, parameters, preprocessing or _own(path, recorded, config))
    raise InputError(f"The network in {name} is none of {', '.join(BACKBONES)}. {hub.OTHER_NETWORK_CURE}")


def _own(path: Path, recorded: str, config: dict[str, Any]) -> PicturePreprocessing:
    """The preprocessing that a file's folder states, or else that of the published file of its checksum."""
    if config:
        try:
            return _timm_preprocessing(hub.data_config(config, path.parent))
        except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
            raise InputError(
                f"The settings beside {path} do not say how to prepare pictures ({error!r}). "
                "Give --preprocessing."
            ) from None
    if recorded[:8] not in PUBLISHED_CHECKSUMS:
        logger.warning(
            f"{path} does not say how to prepare pictures. "
            f"Using ImageNet's way ({PicturePreprocessing()}); --preprocessing changes it."
        )
        return PicturePreprocessing()
    backbone, name = PUBLISHED_CHECKSUMS[recorded[:8]]
    if name.startswith("timm/"):
        return _timm_preprocessing(vars(timm.get_pretrained_cfg(name.removeprefix("timm/"))))
    return _torchvision_preprocessing(get_model_weights(backbone)[name])


def _timm_preprocessing(stated: Mapping[str, Any]) -> PicturePreprocessing:
    crop = stated["input_size"][-1]
    resize = math.floor(crop / stated.get("crop_pct", timm.data.DEFAULT_CROP_PCT))
    mean, std = (tuple(map(float, stated[key])) for key in ("mean", "std"))
    return PicturePreprocessing(resize, crop, stated["interpolation"], mean, std)


def _torchvision_preprocessing(entry: WeightsEnum) -> PicturePreprocessing:
    steps = entry.transforms()
    sizes = steps.resize_size[0], steps.crop_size[0]
    return PicturePreprocessing(*sizes, steps.interpolation.value, tuple(steps.mean), tuple(steps.std))


def _parameters(loaded: Any) -> Parameters:
    """The tensors of a saved network, in float32 and under timm's names."""
    for wrapper in ("state_dict", "model"):
        if isinstance(loaded, dict) and isinstance(loaded.get(wrapper), dict):
            loaded = loaded[wrapper]
    return {
        hub.timm_name(str(key).removeprefix("module.")): value.float()
        for key, value in (loaded.items() if isinstance(loaded, dict) else ())
        if isinstance(value, torch.Tensor)
    }


def _shapes(parameters: Parameters) -> dict[str, torch.Size]:
    """Those of the parameters that the features depend on."""
    return {
        key: value.shape
        for key, value in parameters.items()
        if not key.startswith("fc.") and not key.endswith("num_batches_tracked")
    }


def _seeded(backbone: str, seed: int) -> Parameters:
    """An untrained ResNet. numpy's legacy generator never changes, so a seed means the same everywhere."""
    random = np.random.RandomState(seed)
    shapes = _shapes(empty_network(backbone).state_dict())
    last_norm = ".bn3.weight" if "layer1.0.bn3.weight" in shapes else ".bn2.weight"
    blocks = sum(key.endswith(last_norm) for key in shapes)
    parameters = {}
    for key, shape in shapes.items():
        if len(shape) == 4:
            bound = math.sqrt(6 / math.prod(shape[1:]))
            parameters[key] = torch.from_numpy(random.uniform(-bound, bound, shape)).float()
        elif key.endswith(last_norm):
            # Each block would otherwise double the variance, and deep networks would overflow float16.
            parameters[key] = torch.full(shape, blocks**-0.5)
        else:
            parameters[key] = torch.full(shape, float(key.endswith(("weight", "running_var"))))
    return parameters
