"""Training defaults that depend on the size of the corpus."""

import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from omegaconf import DictConfig

from mmt_plugin.data.pictures import Indices

logger = logging.getLogger(__name__)

FULL_SIZE = 350_000  # tokens; Multi30k has more, as words and as subwords
TO_BE_SCALED = -1  # stands for such a default until the corpus is read


class Scaled(NamedTuple):
    """A default for corpora of `FULL_SIZE` or more. Below that it shrinks with the square root of the size.

    With both the batch and the warm-up scaled, the warm-up takes the same number of epochs on each.
    """

    full: int


def scale_defaults(cfg: DictConfig, defaults: Mapping[str, Any], lengths: Indices) -> None:
    """Set the `Scaled` defaults in fairseq's config. lengths: each training pair's, of its longer side."""
    share = min(1.0, math.sqrt(lengths.sum() / FULL_SIZE))
    for name, default in defaults.items():
        for section in (cfg.dataset, cfg.optimization, cfg.checkpoint, cfg.lr_scheduler):
            if isinstance(default, Scaled) and getattr(section, name, None) == TO_BE_SCALED:
                least = min(int(lengths.max()), default.full) if name == "max_tokens" else 1
                setattr(section, name, value := max(round(default.full * share), least))
                logger.info(f"--{name.replace('_', '-')} is {value} for these {lengths.sum()} tokens")
