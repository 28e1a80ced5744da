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
from mmt_plugin.evaluation.significance import Estimate, paired_bootstrap, randomisation_p_value, resampled

SENTENCES, SEEDS_AND_SENTENCES = "sentences", "seeds and sentences"
_Z_95 = 1.959964


class Significance(NamedTuple):
    """A p-value, and the variation that it covers: SENTENCES or SEEDS_AND_SENTENCES."""

    p_value: float
    covers: str


def interval(seeds: Sequence[Score]) -> tuple[float, float]:
    """A 95% interval for the mean of one system's runs. For a single run it is `mmt score`'s."""
    if len(seeds) == 1:
        (estimate,) = paired_bootstrap(seeds)
        return estimate.low, estimate.high
    error, freedom = _standard_error(_sentence_variance(seeds, []), [seeds])
    mean, margin = _mean(seeds), error * float(special.stdtrit(freedom, 0.975))
    return max(0.0, mean - margin), min(100.0, mean + margin)


def significance(system: Sequence[Score], baseline: Sequence[Score]) -> Significance:
    """Do the two means differ? The p-value is two-sided. For two single runs it is `mmt score`'s."""
    if len(system) == len(baseline) == 1:
        return Significance(randomisation_p_value(system[0], baseline), SENTENCES)
    error, freedom = _standard_error(_sentence_variance(system, baseline), [system, baseline])
    gain = abs(_mean(system) - _mean(baseline))
    covers = SEEDS_AND_SENTENCES if min(len(system), len(baseline)) > 1 else SENTENCES
    if gain < 1e-9 or error == 0:
        return Significance(float(gain < 1e-9), covers)
    return Significance(2 * float(special.stdtr(freedom, -gain / error)), covers)


def _mean(seeds: Sequence[Score]) -> float:
    return statistics.fmean(score.value for score in seeds)


def _sentence_variance(added: Sequence[Score], subtracted: Sequence[Score]) -> float:
    """The bootstrap's variance of one mean less another, with the same sentences drawn for every run."""
    weights = [1 / len(added)] * len(added) + [-1 / len(subtracted) for _ in subtracted]
    return (Estimate.of(np.dot(weights, resampled([*added, *subtracted]))).margin / _Z_95) ** 2


def _standard_error(sentence_variance: float, systems: Sequence[Sequence[Score]]) -> tuple[float, float]:
    """Returns the error and its degrees of freedom. The bootstrap's share counts as known exactly."""
    shares = [
        (statistics.variance(score.value for score in seeds) / len(seeds), len(seeds) - 1)
        for seeds in systems
        if len(seeds) > 1
    ]
    variance = sentence_variance + sum(share for share, _ in shares)
    uncertainty = sum(share**2 / freedom for share, freedom in shares)
    return math.sqrt(variance), min(variance**2 / uncertainty, 1e9) if uncertainty else 1e9
