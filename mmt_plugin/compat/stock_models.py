"""Building fairseq's own models, and running them beside one that reads pictures."""

from argparse import Namespace
from collections.abc import Mapping
from types import MethodType
from typing import Any

from fairseq.models import MODEL_DATACLASS_REGISTRY
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase
from omegaconf import DictConfig, OmegaConf
from torch import Tensor, nn

_PICTURE_INPUTS = ("pictures", "global_features", "spatial_features")
_FAST_PATH_COPIES = [
    f"{part}_{kind}" for part in ("in_proj", "out_proj", "fc1", "fc2") for kind in ("weight", "bias")
]


def plain_settings(cfg: Any) -> dict[str, Any]:
    """A model's config, which for fairseq's older models is a `Namespace` of all flags."""
    settings: Any = OmegaConf.to_container(cfg, resolve=True) if isinstance(cfg, DictConfig) else cfg
    return dict(settings if isinstance(settings, Mapping) else vars(settings))


def model_config(settings: dict[str, Any]) -> Any:
    """The inverse of `plain_settings`. It is a new object, since building a model may change it."""
    is_dataclass = settings["_name"] in MODEL_DATACLASS_REGISTRY
    return OmegaConf.create(settings) if is_dataclass else Namespace(**settings)


def mend_transformer_layers(model: nn.Module) -> None:
    """Make fairseq 0.12.2's Transformer what fairseq-fixed's is.

    Its encoder has a fast path that fails with today's torch, and for it copies of weights that get no
    gradient. Its sinusoidal positions save a value of uninitialised memory, which may be NaN.
    """

    def clear(model: nn.Module, _: object = None) -> None:
        for name, values in model.named_buffers():
            if name.endswith("._float_tensor"):
                values.zero_()

    def load_without_copies(layer: nn.Module, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name in _FAST_PATH_COPIES:
            state.pop(prefix + name, None)
        nn.Module._load_from_state_dict(layer, state, prefix, *rest)  # the layer's own turns that path on

    clear(model)
    model.register_load_state_dict_post_hook(clear)
    for layer in model.modules():
        if isinstance(layer, TransformerEncoderLayerBase):
            layer._load_from_state_dict = MethodType(load_without_copies, layer)
            for name in _FAST_PATH_COPIES:
                layer._parameters.pop(name, None)


def keep_pictures_from(model: nn.Module) -> None:
    """An ensemble hands the whole batch to each member, and a text-only one takes no further arguments."""
    model.register_forward_pre_hook(lambda _, args, inputs: (args, _text(inputs)), with_kwargs=True)


def keep_pictures_from_encoder(encoder: Any) -> None:
    """The same for a search, which calls the encoder by itself and without hooks."""
    encode = encoder.forward_torchscript
    encoder.forward_torchscript = lambda inputs: encode(_text(inputs))


def _text(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: values for name, values in inputs.items() if name not in _PICTURE_INPUTS}
