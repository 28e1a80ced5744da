"""95% intervals by bootstrap resampling and p-values by approximate randomisation, as in sacreBLEU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.evaluation.metrics import Score
from mmt_plugin.evaluation.settings import ScoreSettings

SIGNIFICANCE_LEVEL = 0.05
RESAMPLES, TRIALS, SEED = ScoreSettings.resamples, ScoreSettings.trials, ScoreSettings.seed
# numpy draws 32 booleans at a time, so blocks of this many trials get the draws of sacreBLEU's single call.
_BLOCK_TRIALS = 32


@dataclass(frozen=True)
class Estimate:
    """A score's mean and 95% interval over the resamples, and its p-value against the baseline."""

    mean: float
    low: float
    high: float
    p_value: float | None = None

    @classmethod
    def of(cls, resamples: NDArray[np.float64], p_value: float | None = None) -> "Estimate":
        ordered, tail = np.sort(resamples), len(resamples) // 40
        return cls(float(resamples.mean()), float(ordered[tail]), float(ordered[-1 - tail]), p_value)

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
    ScoreSettings(resamples=resamples, trials=trials, seed=seed)  # refuses bad values
    if len({(score.metric, score.signature, score.statistics.shape) for score in scores}) != 1:
        raise ValueError("Give scores by one metric, with one signature, on the same sentences.")
    p_values = [None, *(randomisation_p_value(score, [scores[0]], trials, seed) for score in scores[1:])]
    return list(map(Estimate.of, resampled(scores, resamples, seed), p_values))


def randomisation_p_value(
    system: Score,
    others: Sequence[Score],
    trials: int = TRIALS,
    seed: int = SEED,
    groups: NDArray[np.int64] | None = None,
) -> float:
    """How often chance puts one system as far from the others' mean as `system` is, in either direction.

    If the systems do not differ, a sentence's translations are interchangeable, so each trial deals them out
    anew. With one other system this is paired approximate randomisation (Riezler and Maxwell 2005), and the
    trials are those of `sacrebleu --paired-ar`. One that ties with the real difference counts as chance here,
    where sacreBLEU would call systems significantly different that differ in one sentence or none.
    groups: a number for each sentence. Those that share one, such as a picture's captions, move together.
    """
    counts = np.stack([score.statistics for score in (system, *others)], axis=1)  # N x systems x counts
    totals, systems = counts.sum(axis=0), counts.shape[1]

    def distance(dealt: NDArray) -> float:
        first, *rest = map(system.from_totals, dealt)
        return abs(first - sum(rest) / len(rest))

    observed = distance(totals) - 1e-9  # rounding must lose no tie
    if observed <= 0:
        return 1.0
    if groups is not None:
        counts = _varying_groups(counts, groups)
    fixed, random, as_far = totals - counts.sum(axis=0), np.random.default_rng(seed), 0
    draws = bool if systems == 2 and groups is None else np.int64
    for start in range(0, trials, _BLOCK_TRIALS):
        turns = random.integers(systems, size=(min(_BLOCK_TRIALS, trials - start), len(counts)), dtype=draws)
        as_far += sum(distance(dealt) >= observed for dealt in fixed + _deal(counts, turns))
    return (as_far + 1) / (trials + 1)


def _deal(counts: NDArray[np.int64], turns: NDArray) -> NDArray:
    """The systems' totals once each row's translations are passed on by its `turns` systems.

    counts: N x systems x counts; turns: trials x N -> trials x systems x counts.
    """
    rows, systems = np.arange(len(counts))[:, None], np.arange(counts.shape[1])
    if len(systems) == 2:  # a matrix multiplication, which is many times faster
        moved = turns @ (counts[:, 1] - counts[:, 0]).astype(np.float64)
        return counts.sum(axis=0) + np.stack([moved, -moved], axis=1)
    return np.stack([counts[rows, (turn[:, None] + systems) % len(systems)].sum(axis=0) for turn in turns])


def _varying_groups(counts: NDArray[np.int64], groups: NDArray[np.int64]) -> NDArray[np.int64]:
    """The sums of the groups in which the systems differ: sentences x systems x counts -> groups x ..."""
    numbers = np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((numbers.max() + 1, *counts.shape[1:]), dtype=np.int64)
    np.add.at(sums, numbers, counts)
    return sums[(sums != sums[:, :1]).any(axis=(1, 2))]


def resampled(scores: Sequence[Score], resamples: int = RESAMPLES, seed: int = SEED) -> NDArray[np.float64]:
    """Systems x resamples, of the same sentences for all. Drawn one at a time, to keep memory small."""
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
