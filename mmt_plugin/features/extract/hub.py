"""Model folders as huggingface.co serves them: fetching one, and reading timm's or transformers' settings."""

import logging
import math
import re
from pathlib import Path
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.features.origin import BACKBONES, PicturePreprocessing
from mmt_plugin.files import read_json

logger = logging.getLogger(__name__)

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
OFFLINE_CURE = "Go online, or copy the weights here and give their file in --weights."
_PATIENCE_SECONDS = 30
_RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}  # Pillow's numbers
_TRANSFORMERS_NAMES = (
    (r"^resnet\.", ""),
    (r"^embedder\.embedder\.convolution", "conv1"),
    (r"^embedder\.embedder\.normalization", "bn1"),
    (r"^encoder\.stages\.(\d)\.layers", lambda match: f"layer{int(match[1]) + 1}"),
    (r"\.layer\.(\d)\.convolution", lambda match: f".conv{int(match[1]) + 1}"),
    (r"\.layer\.(\d)\.normalization", lambda match: f".bn{int(match[1]) + 1}"),
    (r"\.shortcut\.convolution", ".downsample.0"),
    (r"\.shortcut\.normalization", ".downsample.1"),
)


def fetch_weights(name: str) -> Path:
    """The weight file of a model on the hub, with its settings beside it. A cached one needs no network."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    def fetch(*, cached: bool) -> Path:
        config = Path(hf_hub_download(name, "config.json", local_files_only=cached))
        if _is_transformers(_read_config(config, name)):
            hf_hub_download(name, "preprocessor_config.json", local_files_only=cached)
        try:
            return Path(hf_hub_download(name, WEIGHT_FILES[0], local_files_only=cached))
        except EntryNotFoundError:
            return Path(hf_hub_download(name, WEIGHT_FILES[1], local_files_only=cached))

    try:
        try:
            return fetch(cached=True)
        except EntryNotFoundError:
            # A download retries for a long time when there is no network; this one request does not.
            timeout = min(constants.HF_HUB_ETAG_TIMEOUT, _PATIENCE_SECONDS)
            get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=timeout)
            logger.info("Downloading %s.", name)
            return fetch(cached=False)
    except InputError:
        raise
    except Exception as error:  # The errors' types depend on the HTTP library of the hub's version.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise InputError(
                f"The weights {name} are neither a file nor a model that the hub serves (HTTP {status}). "
                "Check the name; timm/resnet50.a1_in1k is one."
            ) from None
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"The weights {name} can't be downloaded ({reason}). {OFFLINE_CURE}") from None


def stated_preprocessing(weights: Path) -> PicturePreprocessing | None:
    """The preprocessing that the settings beside a model folder's weight file give, if there are any."""
    path = weights.with_name("config.json")
    if weights.name not in WEIGHT_FILES or not path.is_file():
        return None
    config = _read_config(path, str(weights))
    try:
        if _is_transformers(config):
            path = weights.with_name("preprocessor_config.json")
            stated = read_json(path)
            crop = stated["size"] if isinstance(stated["size"], int) else stated["size"]["shortest_edge"]
            interpolation, mean, std = (
                _RESAMPLING[stated["resample"]],
                stated["image_mean"],
                stated["image_std"],
            )
        else:
            stated = config.get("pretrained_cfg", config)
            crop = stated["input_size"][-1]
            interpolation, mean, std = stated["interpolation"], stated["mean"], stated["std"]
        resize = math.floor(crop / stated.get("crop_pct", 0.875))
        return PicturePreprocessing(
            resize, crop, interpolation, tuple(map(float, mean)), tuple(map(float, std))
        )
    except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{path} does not say how to prepare pictures ({error!r}). Give --preprocessing."
        ) from None


def torchvision_name(parameter: str) -> str:
    """What torchvision calls a parameter of transformers' ResNet. Other names stay as they are."""
    for pattern, replacement in _TRANSFORMERS_NAMES:
        parameter = re.sub(pattern, replacement, parameter)
    return parameter


def _is_transformers(config: dict[str, Any]) -> bool:
    return "model_type" in config


def _read_config(path: Path, name: str) -> dict[str, Any]:
    """A model's settings. Variants of ResNet with the same parameters but other arithmetic are refused."""
    config = read_json(path)
    if not isinstance(config, dict):
        raise InputError(f"{path} does not hold a model's settings. Remove or correct it.")
    if _is_transformers(config):
        network = config["model_type"]
        altered = config.get("downsample_in_bottleneck") or config.get("downsample_in_first_stage")
        known = network == "resnet" and not altered and config.get("hidden_act", "relu") == "relu"
    else:
        network = config.get("architecture", "network of unknown kind")
        known = network in BACKBONES
    if not known:
        raise InputError(
            f"{name} is a {network}, not one of torchvision's {', '.join(BACKBONES)}. "
            "Compute its features with its own library, and bring them in with `mmt features import`."
        )
    return config
