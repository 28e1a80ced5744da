"""The settings of a pretraining run, and each method's defaults."""

import math
import os
import re
from dataclasses import MISSING, dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from mmt_plugin.settings import Between, CommandSettings, Count, OneOf, Positive, setting

METHODS = ("word2vec", "glove", "fasttext")
# The settings that only some methods use.
_ONLY_FOR = {
    "negatives": ("word2vec", "fasttext"),
    "x_max": ("glove",),
    "memory": ("glove",),
    "buckets": ("fasttext",),
}


def available_cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parse_memory(size: str | int) -> int:
    """The bytes in `512M`, `1.5 GB` or `4`. Text without a unit counts gigabytes, as in GloVe's programs."""
    text = size.strip().lower() if isinstance(size, str) else f"{size}b"
    match = re.fullmatch(r"(\d{1,24}\.?\d*|\.\d+) ?(?:([kmgt])i?)?(b?)", text)
    if not match or float(match[1]) == 0:
        raise ValueError("It must be a size such as 512M or 4G.")
    return math.ceil(float(match[1]) * 1024 ** "bkmgt".index(match[2] or match[3] or "g"))


@dataclass(frozen=True)
class Settings(CommandSettings):
    """Make one with `Settings.of`, which knows each method's defaults.

    These are the paper's where it states them, and else those of the method's reference program.
    The limits are far above real use, and inside what the libraries' integers hold.
    """

    method: Annotated[str, OneOf(*METHODS)] = setting(MISSING, "The training method.")
    dim: Annotated[int, Between(1, 10_000)] = setting(300, "The vectors' dimension.")
    window: Annotated[int, Between(1, 1000)] = setting(5, "Context words on each side.", shown="5; glove: 10")
    min_count: Count = setting(5, "Rarer words get no vector.")
    epochs: Annotated[int, Between(1, 100_000)] = setting(5, "Passes over the corpus.", shown="5; glove: 25")
    learning_rate: Positive = setting(0.05, "The initial learning rate.", "RATE")
    threads: Annotated[int, Between(1, 1024)] = setting(
        available_cores(), "Cores to use.", shown="all", in_study=False
    )
    seed: Annotated[int, Between(0, 2**31 - 2000)] = setting(
        1, "With --threads 1, word2vec and glove repeat exactly."
    )
    negatives: Annotated[int, Between(1, 1000)] = setting(5, "word2vec, fasttext: negative samples per word.")
    x_max: Positive = setting(100.0, "glove: the count that gets full weight.")
    memory: Annotated[int, BeforeValidator(parse_memory)] = setting(
        4 << 30,
        "glove: counts beyond this size, such as 512M, go to disk. A bare number is GB.",
        "SIZE",
        "4G",
    )
    buckets: Annotated[int, Between(100, 100_000_000)] = setting(
        2_000_000, "fasttext: rows for character n-grams."
    )

    @classmethod
    def of(cls, method: str, **given: Any) -> "Settings":
        """The method's defaults, with each given setting that is not None in its default's place."""
        defaults: dict[str, Any] = {"window": 10, "epochs": 25} if method == "glove" else {}
        return cls(method, **defaults | {name: value for name, value in given.items() if value is not None})

    def uses(self, name: str) -> bool:
        """Whether a setting has any effect on this method."""
        return self.method in _ONLY_FOR.get(name, METHODS)
