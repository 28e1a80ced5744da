"""95% intervals by bootstrap resampling and p-values by approximate randomisation, as in sacreBLEU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import Score

SIGNIFICANCE_LEVEL = 0.05
RESAMPLES = 1000
TRIALS = 10_000
SEED = 12345
MAX_RESAMPLES = 1_000_000
# numpy draws 32 booleans at a time, so blocks of this many trials get the draws of sacreBLEU's single call.
_BLOCK_TRIALS = 32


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


def paired_bootstrap(
    scores: Sequence[Score], resamples: int = RESAMPLES, seed: int = SEED, trials: int = TRIALS
) -> list[Estimate]:
    """An estimate for each of `scores`, which are by one metric on the same sentences.

    The intervals are those of `sacrebleu --paired-bs` (Koehn 2004). The first score is the baseline, and each
    other has a `randomisation_p_value` against it.
    """
    for name, count in (("resamples", resamples), ("trials", trials)):
        if not 1 <= count <= MAX_RESAMPLES:
            raise InputError(f"{count:,} {name} were asked for. Give from 1 to {MAX_RESAMPLES:,}.")
    if len({(score.metric, score.signature, score.statistics.shape) for score in scores}) != 1:
        raise ValueError("Give scores by one metric, with one signature, on the same sentences.")
    samples = _resampled(scores, resamples, seed)
    tail = resamples // 40
    estimates = []
    for index, (score, values) in enumerate(zip(scores, samples, strict=True)):
        p_value = randomisation_p_value(score, scores[0], trials, seed) if index else None
        ordered = np.sort(values)
        estimates.append(
            Estimate(float(values.mean()), float(ordered[tail]), float(ordered[-1 - tail]), p_value)
        )
    return estimates


def randomisation_p_value(system: Score, baseline: Score, trials: int = TRIALS, seed: int = SEED) -> float:
    """The two-sided p-value of paired approximate randomisation (Riezler and Maxwell 2005).

    The trials are those of `sacrebleu --paired-ar`. One that ties with the real difference counts as chance
    here, where sacreBLEU would call systems significantly different that differ in one sentence or none.
    """
    swaps = (baseline.statistics - system.statistics).astype(np.float64)  # sentences x counts
    ours, theirs = system.statistics.sum(axis=0), baseline.statistics.sum(axis=0)
    observed = abs(system.from_totals(ours) - system.from_totals(theirs)) - 1e-9  # rounding must lose no tie
    if observed <= 0:
        return 1.0
    random, as_far = np.random.default_rng(seed), 0
    for start in range(0, trials, _BLOCK_TRIALS):
        swapped = random.integers(2, size=(min(_BLOCK_TRIALS, trials - start), len(swaps)), dtype=bool)
        for moved in swapped @ swaps:
            as_far += abs(system.from_totals(ours + moved) - system.from_totals(theirs - moved)) >= observed
    return (as_far + 1) / (trials + 1)


def _resampled(scores: Sequence[Score], resamples: int, seed: int) -> NDArray[np.float64]:
    """Returns systems x resamples. Drawn one at a time, so memory does not grow with their number."""
    random = np.random.default_rng(seed)
    statistics = np.stack([score.statistics for score in scores]).astype(np.float64)
    sentences = statistics.shape[1]
    samples = np.empty((len(scores), resamples))
    for resample in range(resamples):
        times_drawn = np.bincount(random.integers(sentences, size=sentences), minlength=sentences)
        # sacreBLEU scores its resamples in float32, and a rounding can move an interval.
        totals = (times_drawn @ statistics).astype(np.float32)
        samples[:, resample] = [score.from_totals(row) for score, row in zip(scores, totals, strict=True)]
    return samples
