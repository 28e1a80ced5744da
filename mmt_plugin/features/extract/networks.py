"""Building a timm network with its weights in place."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import timm
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmt_plugin.errors import InputError, first_line
from mmt_plugin.features.extract.hub import OFFLINE_CURE
from mmt_plugin.features.extract.weights import Parameters, Weights, empty_network
from mmt_plugin.features.origin import RESNETS


def build_network(weights: Weights, crop: int) -> Any:
    """The timm model, in evaluation mode, for squares of `crop` pixels."""
    if weights.backbone in RESNETS:
        # They have no buffers that are computed, so the time that timm takes to initialise them can be saved.
        network = empty_network(weights.backbone)
    else:
        with torch.random.fork_rng(devices=[]):  # fairseq's --seed should alone decide what is sampled
            network = _from_timm(weights, crop).eval()
    if weights.seed is not None:
        network.load_state_dict(_seeded(_seeded_shapes(network), weights.seed), strict=False, assign=True)
    elif weights.backbone in RESNETS:
        network.load_state_dict(weights.parameters, strict=False, assign=True)
    if weights.backbone in RESNETS:
        _fold_batch_norms(network)
        network.to(memory_format=torch.channels_last)
    return network


def _from_timm(weights: Weights, crop: int) -> Any:
    """timm's loader knows each family's older parameter names, and fits position embeddings to the crop."""
    name = weights.backbone
    overlay: dict[str, Any] = {"input_size": (3, crop, crop)}
    try:
        if weights.seed is not None:
            return timm.create_model(name, num_classes=0, pretrained_cfg_overlay=overlay)
        if weights.parameters is None:
            name = weights.name.removeprefix("timm/")
            return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay)
        # The classifier is kept, as timm lets any parameter be missing once it has to drop that one.
        overlay |= {"state_dict": weights.parameters, **_classifier(weights)}
        arguments = weights.config.get("model_args") or {}
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **arguments)
    except Exception as error:  # of any of timm's families, or of its download
        if weights.seed is None and weights.parameters is None:
            raise InputError(
                f"The weights {weights.name} can't be loaded ({first_line(error)}). {OFFLINE_CURE}"
            ) from None
        raise InputError(
            f"The weights {weights.path or weights.name} do not fit {name} with a crop of {crop} "
            f"({first_line(error)}). Check --weights, --backbone and --preprocessing."
        ) from None


def _classifier(weights: Weights) -> dict[str, Any]:
    """The classifier's size, under timm's keys: from the model's settings, or else from its parameters."""
    stated = weights.config.get("pretrained_cfg", {}) | weights.config
    if "num_classes" not in stated:
        names = getattr(timm.get_pretrained_cfg(weights.backbone), "classifier", None) or "head"
        matrix = (weights.parameters or {}).get(f"{names if isinstance(names, str) else names[0]}.weight", ())
        stated = {"num_classes": len(matrix)}
    return {"num_classes": stated["num_classes"], "label_offset": stated.get("label_offset") or 0}


def _seeded_shapes(network: nn.Module) -> tuple[tuple[str, torch.Size], ...]:
    learnt = dict(network.named_parameters())
    return tuple(
        (key, value.shape)
        for key, value in network.state_dict().items()
        if key in learnt or key.endswith(("running_mean", "running_var"))
    )


def _seeded(shapes: tuple[tuple[str, torch.Size], ...], seed: int) -> Parameters:
    """Untrained parameters. numpy's legacy generator never changes, so a seed means the same everywhere."""
    random = np.random.RandomState(seed)
    last_norm = ".bn3.weight" if any(key.endswith(".bn3.weight") for key, _ in shapes) else ".bn2.weight"
    blocks = sum(key.endswith(last_norm) for key, _ in shapes)
    parameters = {}
    for key, shape in shapes:
        if len(shape) > 1:
            bound = math.sqrt(6 / math.prod(shape[1:]))
            parameters[key] = torch.from_numpy(random.uniform(-bound, bound, shape)).float()
        elif key.endswith(last_norm):
            # Each block of a ResNet would otherwise double the variance, and so overflow float16.
            parameters[key] = torch.full(shape, blocks**-0.5)
        else:
            parameters[key] = torch.full(shape, float(not key.endswith(("bias", "running_mean"))))
    return parameters


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each of a ResNet's batch norms into the convolution before it, which saves a pass."""
    for parent in list(network.modules()):
        for (name, layer), (next_name, next_layer) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(next_layer, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(layer, next_layer))
                setattr(parent, next_name, nn.Identity())
