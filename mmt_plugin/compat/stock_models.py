"""Building fairseq's own models, and running them beside one that reads pictures."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from fairseq.models import MODEL_DATACLASS_REGISTRY
from omegaconf import DictConfig, OmegaConf
from torch import Tensor, nn

_PICTURE_INPUTS = ("pictures", "global_features", "spatial_features")


def plain_settings(cfg: Any) -> dict[str, Any]:
    """A model's config, which for fairseq's older models is a `Namespace` of all flags."""
    settings: Any = OmegaConf.to_container(cfg, resolve=True) if isinstance(cfg, DictConfig) else cfg
    return dict(settings if isinstance(settings, Mapping) else vars(settings))


def model_config(settings: dict[str, Any]) -> Any:
    """The inverse of `plain_settings`. It is a new object, since building a model may change it."""
    is_dataclass = settings["_name"] in MODEL_DATACLASS_REGISTRY
    return OmegaConf.create(settings) if is_dataclass else Namespace(**settings)


def clear_unset_buffers(model: nn.Module) -> None:
    """fairseq 0.12.2's sinusoidal positions save a value of uninitialised memory, which may be NaN."""
    for name, values in model.named_buffers():
        if name.endswith("._float_tensor"):
            values.zero_()


def keep_pictures_from(model: Any) -> None:
    """An ensemble hands the whole batch to each member, and a text-only one takes no further arguments."""

    def text(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: values for name, values in inputs.items() if name not in _PICTURE_INPUTS}

    encode = model.encoder.forward_torchscript
    model.encoder.forward_torchscript = lambda inputs: encode(text(inputs))
    model.register_forward_pre_hook(lambda _, args, inputs: (args, text(inputs)), with_kwargs=True)
