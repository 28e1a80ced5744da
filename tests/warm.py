"""What the server of `forked.run` does once, so that each program starts sooner.

It leaves the plugin alone: importing that is part of what is tested.
"""

import copy
import functools
import gc
import importlib
import sys

import fairseq_cli.train  # noqa: F401 (first, as it sets up logging)
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser

_LIBRARIES = "torch._dynamo h5py PIL.Image sacrebleu filelock regex pydantic.main sentencepiece xopen orjson"
for name in _LIBRARIES.split():
    importlib.import_module(name)

# Most of a tiny run's time would go to hydra, which copies all known configs and parses 300 overrides.
ConfigStore.__deepcopy__ = lambda store, memo: store
_parse = functools.cache(OverridesParser.create().parse_rule)
OverridesParser.parse_rule = lambda parser, text, rule: copy.copy(_parse(text, rule))
convert_namespace_to_omegaconf(
    options.parse_args_and_arch(options.get_training_parser(), ["data", "--arch", "lstm"])
)
convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_generation_parser(), ["data"]))
sys.dont_write_bytecode = False  # or each program compiles the plugin anew
gc.freeze()
