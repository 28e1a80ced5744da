"""How long a translation may be. Without a limit, a weak model's repetitions decide its corpus scores."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RATIO_HEADROOM = 1.5
OFFSET_HEADROOM = 5
# The rest are misaligned pairs, one of which would lift the limit for every sentence.
COVERED_SHARE = 0.999


@dataclass(frozen=True)
class LengthLimit:
    """At most `ratio` times the source's tokens plus `offset`. End-of-sentence tokens do not count."""

    ratio: float = 2.0
    offset: int = 10

    @classmethod
    def learn(cls, sources: NDArray[np.int64], targets: NDArray[np.int64]) -> "LengthLimit":
        """The default limit, raised as far as the training pairs need. sources, targets: their lengths."""
        ratio = max(cls.ratio, round(RATIO_HEADROOM * int(targets.sum()) / max(int(sources.sum()), 1), 2))
        excess = np.quantile(targets - ratio * sources, COVERED_SHARE, method="higher")
        return cls(ratio, max(cls.offset, math.ceil(excess) + OFFSET_HEADROOM))

    def __or__(self, other: "LengthLimit") -> "LengthLimit":
        """A limit that allows what either does."""
        return LengthLimit(max(self.ratio, other.ratio), max(self.offset, other.offset))

    def __call__(self, source_length: int) -> int:
        return int(self.ratio * source_length + self.offset)

    def __str__(self) -> str:
        return f"{self.ratio:g} times the source's tokens plus {self.offset}"
