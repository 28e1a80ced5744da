"""Several systems against the same references: every metric, significance and rare words."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from mmt_plugin.evaluation import seeds
from mmt_plugin.evaluation.meteor import Meteor
from mmt_plugin.evaluation.metrics import (
    ON_REQUEST,
    Bleu,
    Chrf,
    Score,
    brevity,
    by_metric,
    check_parallel,
    default_tokenizer,
    tokenize_lines,
)
from mmt_plugin.evaluation.rare_words import UNKNOWN_WORD, WordBucket, word_f1
from mmt_plugin.evaluation.settings import ScoreSettings
from mmt_plugin.evaluation.significance import RESAMPLES, SEED, TRIALS, Estimate

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_FEW_SENTENCES = 30


@dataclass(frozen=True)
class Run:
    """One text's scores, by metric."""

    name: str
    scores: dict[str, Score]

    def as_dict(self) -> dict[str, Any]:
        values = {metric: score.value for metric, score in self.scores.items()}
        return {"name": self.name, **by_metric(values), **brevity(self.scores["bleu"])}


@dataclass(frozen=True)
class MeanScore:
    """The mean of several runs' scores."""

    value: float
    signature: str


@dataclass(frozen=True)
class SystemResult:
    """One system's results, by metric: bleu, chrf and the others that ran. Its `runs` differ in their seed.

    `estimates` is empty for a run scored alone. `p_covers` names the variation that their p-values cover, and
    is None for the baseline. `word_f1` is of all runs together, and None without training counts.
    """

    name: str
    runs: list[Run]
    estimates: dict[str, Estimate]
    p_covers: str | None
    word_f1: list[WordBucket] | None

    @property
    def scores(self) -> Mapping[str, Score | MeanScore]:
        if len(self.runs) == 1:
            return self.runs[0].scores
        return {
            metric: MeanScore(statistics.fmean(self._values(metric)), score.signature)
            for metric, score in self.runs[0].scores.items()
        }

    @property
    def deviations(self) -> dict[str, float]:
        """The sample standard deviations between the runs; empty for a single one."""
        return {metric: statistics.stdev(self._values(metric)) for metric in self.scores if self.runs[1:]}

    @property
    def brevity(self) -> dict[str, float]:
        """The means of the runs' `metrics.brevity`."""
        each = [brevity(run.scores["bleu"]) for run in self.runs]
        return {key: statistics.fmean(figures[key] for figures in each) for key in each[0]}

    def _values(self, metric: str) -> list[float]:
        return [run.scores[metric].value for run in self.runs]

    def as_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for whatever is absent."""
        return {
            "name": self.name,
            **by_metric({metric: score.value for metric, score in self.scores.items()}),
            **self.brevity,
            "runs": [run.as_dict() for run in self.runs],
            "deviations": by_metric(self.deviations),
            "p_covers": self.p_covers,
            "p_values": by_metric({metric: found.p_value for metric, found in self.estimates.items()}),
            "intervals": by_metric(
                {
                    metric: {"low": found.low, "high": found.high, "mean": found.mean, "margin": found.margin}
                    for metric, found in self.estimates.items()
                }
            ),
            "word_f1": self.word_f1 and [{**asdict(bucket), "f1": bucket.f1} for bucket in self.word_f1],
        }


@dataclass(frozen=True)
class SystemComparison:
    """The systems in the order given; the first is the baseline. `resamples` is 0 for a single run."""

    systems: list[SystemResult]
    sentences: int
    resamples: int
    seed: int
    trials: int

    @property
    def signatures(self) -> dict[str, str]:
        """The settings of each metric that ran."""
        return {metric: score.signature for metric, score in self.systems[0].scores.items()}

    def as_dict(self) -> dict[str, Any]:
        """What `mmt score --json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "systems": [system.as_dict() for system in self.systems],
            "sentences": self.sentences,
            "signatures": by_metric(self.signatures),
            "bootstrap": {"resamples": self.resamples, "seed": self.seed} if self.resamples else None,
            "randomisation": {"trials": self.trials, "seed": self.seed} if self.resamples else None,
        }


@dataclass(frozen=True)
class Scorer:
    """A test set and the way that it is scored. `mmt score`, the probe and a study's report all use one."""

    references: Sequence[Sequence[str]]
    tokenize: str
    lowercase: bool = False
    meteor: Meteor | None = None
    metrics: Sequence[str] = ()  # further ones, from ON_REQUEST

    def scores(self, texts: Sequence[Sequence[str]]) -> list[dict[str, Score]]:
        """Each system's scores, by metric."""
        metrics = [Bleu(), Chrf(), self.meteor] if self.meteor else [Bleu(), Chrf()]
        metrics += [metric for name, metric in ON_REQUEST.items() if name in self.metrics]
        found = [
            metric.score_all(texts, *self.references, tokenize=self.tokenize, lowercase=self.lowercase)
            for metric in metrics
        ]
        return [{score.metric: score for score in scores} for scores in zip(*found, strict=True)]

    def words(self, lines: Sequence[str]) -> list[str]:
        """The lines as BLEU sees them."""
        return tokenize_lines(lines, self.tokenize, self.lowercase)

    def word_f1(self, texts: Sequence[Sequence[str]], training_counts: Mapping[str, int]) -> list[WordBucket]:
        """Word F1 of the texts together, against the first list of references."""
        # A tokeniser would split <unk> into three words.
        said = self.words([line.replace(UNKNOWN_WORD, " ") for text in texts for line in text])
        return word_f1(said, self.words(self.references[0]) * len(texts), training_counts)


def compare_systems(
    systems: Mapping[str, Sequence[str]],
    *references: Sequence[str],
    language: str | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
    meteor: Meteor | None = None,
    training_counts: Mapping[str, int] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    trials: int = TRIALS,
    metrics: Sequence[str] = (),
    runs: Mapping[str, Sequence[str]] | None = None,
) -> SystemComparison:
    """Score each system's translations, by name, and test each against the first.

    metrics: chrf++ or ter, to be added. runs: for each system that was trained with one or more seeds, the
    names in `systems` of their translations; by default each of those is a system of its own.
    Word F1 is against the first list of references. Nothing checks here that both sides were prepared
    alike: `find_mismatches` does, and `score_files` calls it.
    """
    if not systems:
        raise ValueError("Give at least one system.")
    metrics = ScoreSettings(resamples=resamples, trials=trials, seed=seed, metric=tuple(metrics)).metric
    runs = runs or {name: [name] for name in systems}
    if not all(runs.values()) or sorted(name for names in runs.values() for name in names) != sorted(systems):
        raise ValueError("Give each system at least one run, and each text to exactly one system.")
    texts = list(systems.values())
    check_parallel(texts[0], references)
    tokenize = tokenize or default_tokenizer(references[0], language)
    scorer = Scorer(references, tokenize, lowercase, meteor, metrics)
    scores = dict(zip(systems, scorer.scores(texts), strict=True))
    if len(texts) > 1 and len(references[0]) < _FEW_SENTENCES:
        logger.warning("Intervals from fewer than %d sentences mean little.", _FEW_SENTENCES)
    results: list[SystemResult] = []
    for system, names in runs.items():
        own, estimates, covers = [Run(name, scores[name]) for name in names], {}, None
        for metric in own[0].scores if len(texts) > 1 else ():
            ours = [run.scores[metric] for run in own]
            estimates[metric] = seeds.estimate(ours, resamples, seed)
            if results:
                baseline = [run.scores[metric] for run in results[0].runs]
                p_value, covers = seeds.significance(ours, baseline, resamples, seed, trials)
                estimates[metric] = replace(estimates[metric], p_value=p_value)
        said = [systems[name] for name in names]
        if len(set(map(tuple, said))) < len(said):
            logger.warning(
                "Some runs of %s have the same translations. Check that their seeds differ.", system
            )
        f1 = None if training_counts is None else scorer.word_f1(said, training_counts)
        results.append(SystemResult(system, own, estimates, covers, f1))
    return SystemComparison(results, len(references[0]), resamples if len(texts) > 1 else 0, seed, trials)
