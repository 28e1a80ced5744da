"""Several systems against the same references: every metric, significance and rare words."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from mmt_plugin.evaluation.meteor import Meteor
from mmt_plugin.evaluation.metrics import (
    Bleu,
    Chrf,
    Score,
    by_metric,
    check_parallel,
    default_tokenizer,
    tokenize_lines,
)
from mmt_plugin.evaluation.rare_words import UNKNOWN_WORD, WordBucket, word_f1
from mmt_plugin.evaluation.significance import RESAMPLES, SEED, TRIALS, Estimate, paired_bootstrap

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_FEW_SENTENCES = 30


@dataclass(frozen=True)
class SystemResult:
    """One system's results. `scores` and `estimates` are by metric: bleu, chrf and, if it ran, meteor.

    `estimates` is empty for a system scored alone, and `word_f1` is None without training counts.
    """

    name: str
    scores: dict[str, Score]
    estimates: dict[str, Estimate]
    word_f1: list[WordBucket] | None

    def as_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for whatever is absent."""
        return {
            "name": self.name,
            **by_metric({metric: score.value for metric, score in self.scores.items()}),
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
    """The systems in the order given; the first is the baseline. `resamples` is 0 for a single system."""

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

    def scores(self, texts: Sequence[Sequence[str]]) -> list[dict[str, Score]]:
        """Each system's scores, by metric."""
        metrics = [Bleu(), Chrf(), self.meteor] if self.meteor else [Bleu(), Chrf()]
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
) -> SystemComparison:
    """Score each system's translations, by name, and test each against the first.

    Word F1 is against the first list of references. Nothing checks here that both sides were prepared
    alike: `find_mismatches` does, and `score_files` calls it.
    """
    if not systems:
        raise ValueError("Give at least one system.")
    texts = list(systems.values())
    check_parallel(texts[0], references)
    scorer = Scorer(references, tokenize or default_tokenizer(references[0], language), lowercase, meteor)
    scores, estimates = scorer.scores(texts), {}
    if len(texts) > 1:
        for metric in scores[0]:
            estimates[metric] = paired_bootstrap([found[metric] for found in scores], resamples, seed, trials)
        if len(references[0]) < _FEW_SENTENCES:
            logger.warning("Intervals from fewer than %d sentences mean little.", _FEW_SENTENCES)
    results = [
        SystemResult(
            name,
            scores[index],
            {metric: found[index] for metric, found in estimates.items()},
            None if training_counts is None else scorer.word_f1([text], training_counts),
        )
        for index, (name, text) in enumerate(systems.items())
    ]
    return SystemComparison(results, len(references[0]), resamples if estimates else 0, seed, trials)
