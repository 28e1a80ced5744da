"""From an architecture's settings to a model that has the interface."""

import inspect
from typing import Any

import torch
from fairseq import models

from mmt_plugin.compat.stock_models import (
    keep_pictures_from,
    keep_pictures_from_encoder,
    mend_transformer_layers,
    model_config,
)
from mmt_plugin.embeddings.initial import initial_vectors
from mmt_plugin.errors import InputError
from mmt_plugin.models.interface import MultimodalModel, interface_of, with_interface


def build_model(settings: dict[str, Any], task: Any) -> MultimodalModel:
    """A model with random weights. It is not told of its vector files, as `load_embeddings` reads them."""
    files = interface_of(settings["_name"]).pretrained_embeddings
    try:
        model = models.build_model(model_config(settings | {n: None for n in files if n in settings}), task)
    except ValueError as error:  # how fairseq's models refuse their flags
        raise InputError(f"--arch {settings['_name']} can't be built: {error}") from None
    built: type = type(model)
    model.__class__ = with_interface(built)
    mend_transformer_layers(model)
    if model.feature_kind is None:
        keep_pictures_from(model)
    else:
        _check_arguments(model)
    if not model.translates_with_picture:
        keep_pictures_from_encoder(model.encoder)
    return model


def _check_arguments(model: MultimodalModel) -> None:
    """A `forward` that does not suit the class's attributes might fail only at the first validation."""
    name, features = type(model).__name__, f"{model.feature_kind}_features"
    text = dict.fromkeys(("src_tokens", "src_lengths", "prev_output_tokens"))
    calls = {f"Let it take {features} and **pictures.": text | dict.fromkeys((features, "pictures"))}
    if not model.translates_with_picture:
        calls["Set translates_with_picture, or give the picture's arguments defaults."] = text
    for fix, arguments in calls.items():
        try:
            inspect.signature(model.forward).bind(**arguments)
        except TypeError as error:
            raise InputError(f"{name}.forward can't be called with a batch ({error}). {fix}") from None


@torch.no_grad()
def load_embeddings(model: MultimodalModel, settings: dict[str, Any]) -> None:
    """Set the rows of `<unk>` and of the words. Those for padding, start and end stay as they are."""
    loaded: dict[torch.Tensor, str] = {}
    for setting, name in model.pretrained_embeddings.items():
        if not (path := settings.get(setting)):
            continue
        weight = model.get_submodule(name).weight
        if loaded.setdefault(weight, path) != path:
            raise InputError(
                f"The embeddings are shared, so give one file, not {loaded[weight]} and {path}. "
                "`mmt embeddings prepare` makes it from several --vectors."
            )
        dictionary = model.get_submodule(name.partition(".")[0]).dictionary
        first = dictionary.nspecial
        vectors = initial_vectors(path, dictionary.symbols[first:], dictionary.count[first:], weight.shape[1])
        weight[dictionary.unk()] = torch.from_numpy(vectors[0])
        weight[first:] = torch.from_numpy(vectors[1:])
