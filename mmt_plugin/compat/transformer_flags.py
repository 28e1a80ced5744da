"""The flags of fairseq's Transformer as one flat dataclass, so that a checkpoint holds them as plain data.

fairseq's own dataclass is nested, and its parser drops the nested flags unless the model is registered in the
older way, which stores an `argparse.Namespace`.
"""

import dataclasses
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from fairseq.dataclass import FairseqDataclass
from fairseq.models.transformer import TransformerConfig
from omegaconf import II

# These fail in fairseq's own model, or belong to its language models.
_LEFT_OUT = ("layers_to_keep", "merge_src_tgt_embed", "xformers_att_config", "char_inputs", "_name")
_FOLLOWING = {
    "decoder_embed_dim": II("model.encoder_embed_dim"),
    "decoder_ffn_embed_dim": II("model.encoder_ffn_embed_dim"),
    "decoder_input_dim": II("model.decoder_embed_dim"),
    "decoder_output_dim": II("model.decoder_embed_dim"),
    "max_source_positions": II("task.max_source_positions"),
    "max_target_positions": II("task.max_target_positions"),
}


def transformer_flags(**defaults: Any) -> Any:
    """A base for a model's config, with other defaults for some flags."""
    defaults = _FOLLOWING | defaults
    fields = [
        (name, flag.type, dataclasses.field(default=defaults.get(name, flag.default), metadata=flag.metadata))
        for name, flag in _flattened(TransformerConfig)
    ]
    return dataclasses.make_dataclass("TransformerFlags", fields, bases=(FairseqDataclass,))


def nested_config(settings: dict[str, Any]) -> Any:
    """The config that fairseq's Transformer is built from."""
    return TransformerConfig.from_namespace(Namespace(**settings))


def _flattened(config: Any, prefix: str = "") -> Iterator[tuple[str, dataclasses.Field[Any]]]:
    for flag in dataclasses.fields(config):
        if dataclasses.is_dataclass(flag.type):
            yield from _flattened(flag.type, f"{flag.name}_")
        elif flag.name not in _LEFT_OUT:
            yield prefix + flag.name, flag
