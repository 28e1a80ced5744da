"""From an architecture's settings to a model that has the interface."""

from typing import Any

import torch
from fairseq import models

from mmt_plugin.compat.stock_models import keep_pictures_from, mend_transformer_layers, model_config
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
    return model


@torch.no_grad()
def load_embeddings(model: MultimodalModel, settings: dict[str, Any]) -> None:
    """Set the rows of `<unk>` and of the words. Those for padding, start and end stay as they are."""
    loaded: dict[torch.Tensor, str] = {}
    for setting, name in model.pretrained_embeddings.items():
        if not (path := settings.get(setting)):
            continue
        weight = model.get_submodule(name).weight
        if loaded.setdefault(weight, path) != path:
            raise InputError(f"The embeddings are shared, so give one file, not {loaded[weight]} and {path}.")
        dictionary = model.get_submodule(name.partition(".")[0]).dictionary
        first = dictionary.nspecial
        vectors = initial_vectors(path, dictionary.symbols[first:], dictionary.count[first:], weight.shape[1])
        weight[dictionary.unk()] = torch.from_numpy(vectors[0])
        weight[first:] = torch.from_numpy(vectors[1:])
