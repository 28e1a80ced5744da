"""Intervals and p-values for a mean over seeds.

A bootstrap over test sentences says how much a score depends on the test set, and nothing on how much it
depends on the seed. Where there are several seeds, their variance is added to the bootstrap's, and the sum is
used in a t-test with Welch and Satterthwaite's degrees of freedom.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from mmt_plugin.evaluation.metrics import Score
from mmt_plugin.evaluation.significance import (
    RESAMPLES,
    SEED,
    TRIALS,
    Estimate,
    randomisation_p_value,
    resampled,
)

SENTENCES, SEEDS_AND_SENTENCES = "sentences", "seeds and sentences"
_Z_95 = 1.959964

Systems = Sequence[Sequence[Score]]  # each with a score for each of its seeds


class Significance(NamedTuple):
    """A p-value, and the variation that it covers: SENTENCES or SEEDS_AND_SENTENCES."""

    p_value: float
    covers: str


def interval(seeds: Sequence[Score], resamples: int = RESAMPLES, seed: int = SEED) -> tuple[float, float]:
    """A 95% interval for the mean of one system's runs."""
    found = estimate(seeds, resamples, seed)
    return found.low, found.high


def estimate(seeds: Sequence[Score], resamples: int = RESAMPLES, seed: int = SEED) -> Estimate:
    """The mean of one system's runs, with its 95% interval. For a single run it is the bootstrap's."""
    if len(seeds) == 1:
        return Estimate.of(resampled(seeds, resamples, seed)[0])
    error, freedom = _standard_error(_sentence_variance([seeds], [], resamples, seed), [seeds])
    mean, margin = _mean(seeds), error * float(special.stdtrit(freedom, 0.975))
    most = math.inf if seeds[0].metric == "ter" else 100.0
    return Estimate(mean, max(0.0, mean - margin), min(most, mean + margin))


def significance(
    system: Sequence[Score],
    baseline: Sequence[Score],
    resamples: int = RESAMPLES,
    seed: int = SEED,
    trials: int = TRIALS,
) -> Significance:
    """Do the two means differ? The p-value is two-sided. For two single runs it is by randomisation."""
    if len(system) == len(baseline) == 1:
        return Significance(randomisation_p_value(system[0], baseline, trials, seed), SENTENCES)
    error, freedom = _standard_error(
        _sentence_variance([system], [baseline], resamples, seed), [system, baseline]
    )
    gain = abs(_mean(system) - _mean(baseline))
    covers = SEEDS_AND_SENTENCES if min(len(system), len(baseline)) > 1 else SENTENCES
    if gain < 1e-9 or error == 0:
        return Significance(float(gain < 1e-9), covers)
    return Significance(2 * float(special.stdtr(freedom, -gain / error)), covers)


def gain_interval(system: Sequence[Score], baseline: Sequence[Score]) -> tuple[float, float]:
    """A 95% interval for the system's mean less the baseline's, from the t-test's standard error."""
    return contrast_interval([system], [baseline])


def contrast_interval(added: Systems, subtracted: Systems) -> tuple[float, float]:
    """The same for a sum of different systems' means less another, such as the difference of two gains."""
    error, freedom = _standard_error(_sentence_variance(added, subtracted), [*added, *subtracted])
    gain = sum(map(_mean, added)) - sum(map(_mean, subtracted))
    margin = error * float(special.stdtrit(freedom, 0.975))
    return gain - margin, gain + margin


def _mean(seeds: Sequence[Score]) -> float:
    return statistics.fmean(score.value for score in seeds)


def _sentence_variance(
    added: Systems, subtracted: Systems, resamples: int = RESAMPLES, seed: int = SEED
) -> float:
    """The bootstrap's variance of some means less others, with the same sentences drawn for every run."""
    signed = [(1, seeds) for seeds in added] + [(-1, seeds) for seeds in subtracted]
    weights = [sign / len(seeds) for sign, seeds in signed for _ in seeds]
    runs = [score for _, seeds in signed for score in seeds]
    return (Estimate.of(np.dot(weights, resampled(runs, resamples, seed))).margin / _Z_95) ** 2


def _standard_error(sentence_variance: float, systems: Systems) -> tuple[float, float]:
    """Returns the error and its degrees of freedom. The bootstrap's share counts as known exactly."""
    shares = [
        (statistics.variance(score.value for score in seeds) / len(seeds), len(seeds) - 1)
        for seeds in systems
        if len(seeds) > 1
    ]
    variance = sentence_variance + sum(share for share, _ in shares)
    uncertainty = sum(share**2 / freedom for share, freedom in shares)
    return math.sqrt(variance), min(variance**2 / uncertainty, 1e9) if uncertainty else 1e9
