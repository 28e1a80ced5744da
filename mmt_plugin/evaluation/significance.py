"""95% intervals and p-values by paired bootstrap resampling (Koehn 2004), as sacreBLEU draws them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.level import SIGNIFICANCE_LEVEL
from mmt_plugin.evaluation.metrics import Score

RESAMPLES = 1000
SEED = 12345
MAX_RESAMPLES = 1_000_000
P_VALUE_CAVEAT = (
    "p is sacreBLEU's, about half of a two-sided one: "
    f"for a {SIGNIFICANCE_LEVEL:.0%} risk, ask for p < {SIGNIFICANCE_LEVEL / 2}."
)


@dataclass(frozen=True)
class Estimate:
    """A score's mean and 95% interval over the resamples, and its p-value against the baseline."""

    mean: float
    low: float
    high: float
    p_value: float | None

    @property
    def margin(self) -> float:
        """Half the interval's width: the figure that sacreBLEU prints after its ±."""
        return (self.high - self.low) / 2


def paired_bootstrap(scores: Sequence[Score], resamples: int = RESAMPLES, seed: int = SEED) -> list[Estimate]:
    """An estimate for each of `scores`, which are by one metric on the same sentences.

    The first is the baseline and has no p-value. The results are those of `sacrebleu --paired-bs`, except
    that a system that scores as the baseline does in every resample gets 1. A loss counts as a gain does, but
    only one tail is summed, so a small p-value is about half of a two-sided one.
    """
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"{resamples:,} resamples were asked for. Give from 1 to {MAX_RESAMPLES:,}.")
    if len({(score.metric, score.signature, score.statistics.shape) for score in scores}) != 1:
        raise ValueError("Give scores by one metric, with one signature, on the same sentences.")
    samples = _resampled(scores, resamples, seed)
    tail = resamples // 40
    estimates = []
    for index, (score, values) in enumerate(zip(scores, samples, strict=True)):
        p_value = _p_value(values - samples[0], score.value - scores[0].value) if index else None
        ordered = np.sort(values)
        estimates.append(
            Estimate(float(values.mean()), float(ordered[tail]), float(ordered[-1 - tail]), p_value)
        )
    return estimates


def _resampled(scores: Sequence[Score], resamples: int, seed: int) -> NDArray[np.float64]:
    """Returns systems x resamples. Drawn one at a time, so memory does not grow with their number."""
    random = np.random.default_rng(seed)
    statistics = np.stack([score.statistics for score in scores]).astype(np.float64)
    sentences = statistics.shape[1]
    samples = np.empty((len(scores), resamples))
    for resample in range(resamples):
        times_drawn = np.bincount(random.integers(sentences, size=sentences), minlength=sentences)
        # sacreBLEU scores its resamples in float32, and a rounding can move a p-value by one step.
        totals = (times_drawn @ statistics).astype(np.float32)
        samples[:, resample] = [score.from_totals(row) for score, row in zip(scores, totals, strict=True)]
    return samples


def _p_value(differences: NDArray[np.float64], observed: float) -> float:
    if not differences.any():
        return 1.0
    distances = np.abs(differences)
    more_extreme = int(np.sum(distances - distances.mean() > abs(observed)))
    return (more_extreme + 1) / (len(differences) + 1)
