"""Model folders as huggingface.co serves them: fetching one, and reading its settings.

timm's own loader asks the hub at every start, and reads none of the ResNets that transformers saved.
"""

import difflib
import logging
import re
from pathlib import Path
from typing import Any

import timm

from mmt_plugin.errors import InputError, first_line
from mmt_plugin.files import read_json

logger = logging.getLogger(__name__)

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
OFFLINE_CURE = "Go online, or copy the weights here and give their file or folder in --weights."
_PATIENCE_SECONDS = 30
_RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}  # Pillow's numbers
_TRANSFORMERS_NAMES = (
    (r"^resnet\.", ""),
    (r"^classifier\.", "fc."),
    (r"^embedder\.embedder\.convolution", "conv1"),
    (r"^embedder\.embedder\.normalization", "bn1"),
    (r"^encoder\.stages\.(\d)\.layers", lambda match: f"layer{int(match[1]) + 1}"),
    (r"\.layer\.(\d)\.convolution", lambda match: f".conv{int(match[1]) + 1}"),
    (r"\.layer\.(\d)\.normalization", lambda match: f".bn{int(match[1]) + 1}"),
    (r"\.shortcut\.convolution", ".downsample.0"),
    (r"\.shortcut\.normalization", ".downsample.1"),
)


def timm_weights(name: str) -> tuple[str, Any]:
    """The full name of timm's weights ARCHITECTURE[.TAG], and timm's record of them (a `PretrainedCfg`)."""
    known = timm.list_pretrained()
    if name not in known and timm.is_model(name) and "." not in name:
        name += f".{getattr(timm.get_pretrained_cfg(name), 'tag', None) or ''}".rstrip(".")
    if name not in known:
        raise InputError(f"timm {timm.__version__} has no weights {name}. {suggestion(name, known)}")
    return name, timm.get_pretrained_cfg(name)


def suggestion(name: str, known: list[str]) -> str:
    """What to do about a name that timm does not know."""
    close = difflib.get_close_matches(name, known)
    return f"{'Did you mean ' + ' or '.join(close) + '? ' if close else ''}See https://huggingface.co/timm."


def fetch_weights(name: str) -> Path:
    """The weight file of a model on the hub, with its settings beside it. A cached one needs no network."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    def fetch(*, cached: bool) -> Path:
        config = Path(hf_hub_download(name, "config.json", local_files_only=cached))
        if "model_type" in read_config(config, name):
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
        raise InputError(
            f"The weights {name} can't be downloaded ({first_line(error)}). {OFFLINE_CURE}"
        ) from None


def read_config(path: Path, name: str) -> dict[str, Any]:
    """A model's config.json. Of transformers' models, only the plain ResNets can be run."""
    config = read_json(path)
    if not isinstance(config, dict):
        raise InputError(f"{path} does not hold a model's settings. Remove or correct it.")
    if network := config.get("model_type"):  # transformers' key
        altered = config.get("downsample_in_bottleneck") or config.get("downsample_in_first_stage")
        known = network == "resnet" and not altered and config.get("hidden_act", "relu") == "relu"
    else:
        network = config.get("architecture", "network of unknown kind")
        known = isinstance(network, str) and timm.is_model(network)
    if not known:
        raise InputError(
            f"{name} is a {network}, which timm {timm.__version__} can't load. Give timm's copy of it "
            "(https://huggingface.co/timm), or compute the features yourself and use `mmt features import`."
        )
    return config


def data_config(config: dict[str, Any], folder: Path) -> dict[str, Any]:
    """How a model's pictures are prepared, under timm's keys."""
    if "model_type" not in config:
        return config.get("pretrained_cfg", config)
    stated = read_json(folder / "preprocessor_config.json")
    size = stated["size"]
    return stated | {
        "input_size": [size if isinstance(size, int) else size["shortest_edge"]],
        "interpolation": _RESAMPLING[stated["resample"]],
        "mean": stated["image_mean"],
        "std": stated["image_std"],
    }


def timm_name(parameter: str) -> str:
    """What timm and torchvision call a parameter of transformers' ResNet. Other names stay as they are."""
    for pattern, replacement in _TRANSFORMERS_NAMES:
        parameter = re.sub(pattern, replacement, parameter)
    return parameter
