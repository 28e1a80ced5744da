"""A ResNet's weights, by any of their names, with the preprocessing that belongs to them."""

import contextlib
import logging
import math
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision import models

from mmt_plugin.errors import InputError
from mmt_plugin.features.extract import hub
from mmt_plugin.features.origin import BACKBONES, PUBLISHED_CHECKSUMS, TORCHVISION_NAME, PicturePreprocessing
from mmt_plugin.features.tensors import load_tensors
from mmt_plugin.files import sha256_of

logger = logging.getLogger(__name__)

Parameters = dict[str, torch.Tensor]

DEFAULT_BACKBONE = "resnet50"
_A1_PREPROCESSING = PicturePreprocessing(235, 224, "bicubic")  # of timm's a1_in1k weights
_FILE_SUFFIXES = (".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".tar")


@dataclass(frozen=True)
class Weights:
    backbone: str
    name: str  # as feature files record it
    parameters: Parameters
    preprocessing: PicturePreprocessing


def empty_network(backbone: str) -> models.ResNet:
    """A ResNet without its classifier, and without memory for its parameters."""
    with torch.device("meta"):
        network = models.get_model(backbone)
    network.fc = torch.nn.Identity()
    return network


def load_weights(
    backbone: str | None, name: str | None, preprocessing: PicturePreprocessing | None = None
) -> Weights:
    """Load weights from a local file or folder, a torchvision name, a hub name or `random:SEED`.

    backbone: follows from the weights where it is None. preprocessing: replaces the weights' own.
    """
    if backbone is not None and backbone not in BACKBONES:
        raise InputError(f"There is no backbone {backbone!r}. Choose one of {', '.join(BACKBONES)}.")
    chosen = backbone or DEFAULT_BACKBONE
    if name is None:
        name = f"timm/{chosen}.a1_in1k" if chosen.startswith("resnet") else "DEFAULT"
    if match := re.fullmatch(r"random:(\d{1,9})", name):
        seed = int(match[1])
        return Weights(
            chosen, f"random:{seed}", _seeded(chosen, seed), preprocessing or PicturePreprocessing()
        )
    if match := TORCHVISION_NAME.fullmatch(name):
        named = (match[1] or chosen).lower()
        _check_backbone(name, named, backbone)
        entry = _torchvision_entry(named, match[2].upper())
        return Weights(named, entry.name, _download(entry), preprocessing or _preprocessing_of(entry))

    if os.path.exists(name):
        path = _weight_file(Path(name))
        recorded = sha256_of(path)
    else:
        recorded = _hub_name(name)
        path = hub.fetch_weights(recorded)
    found, parameters = _recognise(load_tensors(path), name)
    _check_backbone(name, found, backbone)
    return Weights(found, recorded, parameters, preprocessing or _own_preprocessing(path, recorded))


def _check_backbone(name: str, found: str, asked: str | None) -> None:
    if asked not in (None, found):
        raise InputError(
            f"The weights {name} are for {found}, not {asked}. Leave out --backbone, or change it."
        )


def _hub_name(name: str) -> str:
    if not name.endswith(_FILE_SUFFIXES):
        if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
            return name
        if re.fullmatch(rf"({'|'.join(BACKBONES)})\.\w+", name):
            return f"timm/{name}"
    raise InputError(
        f"The weights {name}: no such file. Give a file, a torchvision name (IMAGENET1K_V1), "
        "a hub name (timm/resnet50.a1_in1k) or random:SEED."
    )


def _weight_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in hub.WEIGHT_FILES:
        if (path / name).is_file():
            return path / name
    raise InputError(f"{path} holds no {' or '.join(hub.WEIGHT_FILES)}. Give the weights' file itself.")


def _own_preprocessing(path: Path, recorded: str) -> PicturePreprocessing:
    if stated := hub.stated_preprocessing(path):
        return stated
    if recorded[:8] in PUBLISHED_CHECKSUMS:
        backbone, name = PUBLISHED_CHECKSUMS[recorded[:8]]
        return _A1_PREPROCESSING if "/" in name else _preprocessing_of(_torchvision_entry(backbone, name))
    logger.warning(
        "%s does not say how to prepare pictures. Using ImageNet's way (%s); --preprocessing changes it.",
        path,
        PicturePreprocessing(),
    )
    return PicturePreprocessing()


def _torchvision_entry(backbone: str, name: str) -> models.WeightsEnum:
    entries = models.get_model_weights(backbone).__members__ if backbone in BACKBONES else {}
    if name not in entries:
        raise InputError(
            f"torchvision has no ResNet weights {name} for {backbone}. "
            f"Choose from {', '.join(entries or BACKBONES)}."
        )
    return entries[name]


def _preprocessing_of(entry: models.WeightsEnum) -> PicturePreprocessing:
    steps = entry.transforms()
    return PicturePreprocessing(
        steps.resize_size[0],
        steps.crop_size[0],
        steps.interpolation.value,
        tuple(steps.mean),
        tuple(steps.std),
    )


def _download(entry: models.WeightsEnum) -> Parameters:
    try:
        # torch announces a download on standard output, which is for results.
        with contextlib.redirect_stdout(sys.stderr):
            loaded = entry.get_state_dict(progress=sys.stderr.isatty(), check_hash=True, weights_only=True)
    except Exception as error:  # of the network, of a wrong checksum, or of a damaged file in torch's cache
        raise InputError(f"The weights {entry.url} can't be loaded ({error}). {hub.OFFLINE_CURE}") from None
    return _recognise(loaded, entry.url)[1]


def _recognise(loaded: Any, name: str) -> tuple[str, Parameters]:
    """The backbone whose parameters these are, and the parameters under torchvision's names."""
    for wrapper in ("state_dict", "model"):
        if isinstance(loaded, dict) and isinstance(loaded.get(wrapper), dict):
            loaded = loaded[wrapper]
    parameters = {
        hub.torchvision_name(str(key).removeprefix("module.")): value.float()
        for key, value in (loaded.items() if isinstance(loaded, dict) else ())
        if isinstance(value, torch.Tensor)
    }
    parameters = _without_extras(parameters)
    shapes = {key: value.shape for key, value in parameters.items()}
    for backbone in BACKBONES:
        expected = _without_extras(empty_network(backbone).state_dict())
        if shapes == {key: value.shape for key, value in expected.items()}:
            return backbone, parameters
    raise InputError(
        f"The weights {name} fit none of torchvision's {', '.join(BACKBONES)}. "
        "For another network, compute the features yourself and bring them in with `mmt features import`."
    )


def _without_extras(parameters: Parameters) -> Parameters:
    return {
        key: value
        for key, value in parameters.items()
        if not key.startswith(("fc.", "classifier.")) and not key.endswith("num_batches_tracked")
    }


def _seeded(backbone: str, seed: int) -> Parameters:
    """Untrained weights. numpy's legacy generator never changes, so a seed means the same everywhere."""
    random = np.random.RandomState(seed)
    expected = _without_extras(empty_network(backbone).state_dict())
    last_norm = ".bn3.weight" if "layer1.0.bn3.weight" in expected else ".bn2.weight"
    blocks = sum(key.endswith(last_norm) for key in expected)
    parameters = {}
    for key, value in expected.items():
        if value.ndim == 4:
            bound = math.sqrt(6 / math.prod(value.shape[1:]))
            parameters[key] = torch.from_numpy(random.uniform(-bound, bound, value.shape)).float()
        elif key.endswith(last_norm):
            # Each block would otherwise double the variance, and deep networks would overflow float16.
            parameters[key] = torch.full(value.shape, blocks**-0.5)
        else:
            parameters[key] = torch.full(value.shape, float(key.endswith(("weight", "running_var"))))
    return parameters
