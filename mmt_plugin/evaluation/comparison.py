"""Several systems against the same references: every metric, significance and rare words."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from mmt_plugin.evaluation.meteor import Meteor
from mmt_plugin.evaluation.metrics import (
    METRIC_TITLES,
    Score,
    bleu,
    check_parallel,
    chrf,
    default_tokenizer,
    tokenize_lines,
)
from mmt_plugin.evaluation.rare_words import WordBucket, word_f1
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
        scores = {metric: self.scores.get(metric) for metric in METRIC_TITLES}
        estimates = {metric: self.estimates.get(metric) for metric in METRIC_TITLES}
        return {
            "name": self.name,
            **{metric: score and score.value for metric, score in scores.items()},
            "p_values": {metric: found and found.p_value for metric, found in estimates.items()},
            "intervals": {
                metric: found
                and {"low": found.low, "high": found.high, "mean": found.mean, "margin": found.margin}
                for metric, found in estimates.items()
            },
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
            "signatures": {metric: self.signatures.get(metric) for metric in METRIC_TITLES},
            "bootstrap": {"resamples": self.resamples, "seed": self.seed} if self.resamples else None,
            "randomisation": {"trials": self.trials, "seed": self.seed} if self.resamples else None,
        }


def score_systems(
    texts: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    tokenize: str,
    lowercase: bool,
    meteor: Meteor | None = None,
) -> dict[str, list[Score]]:
    """By metric, each system's score. `mmt score`, the probe and a study's report all get theirs here."""
    scores = {
        "bleu": [bleu(text, *references, tokenize=tokenize, lowercase=lowercase) for text in texts],
        "chrf": [chrf(text, *references, lowercase=lowercase) for text in texts],
    }
    if meteor:
        scores["meteor"] = meteor.score_all(texts, *references, tokenize=tokenize, lowercase=lowercase)
    return scores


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
    tokenize = tokenize or default_tokenizer(references[0], language)
    scores = score_systems(texts, references, tokenize, lowercase, meteor)
    estimates = {}
    if len(texts) > 1:
        estimates = {
            metric: paired_bootstrap(found, resamples, seed, trials) for metric, found in scores.items()
        }
        if len(references[0]) < _FEW_SENTENCES:
            logger.warning("Intervals from fewer than %d sentences mean little.", _FEW_SENTENCES)

    def buckets_of(text: Sequence[str]) -> list[WordBucket] | None:
        if training_counts is None:
            return None
        # A tokeniser would split <unk> into three words.
        said = tokenize_lines([line.replace("<unk>", " ") for line in text], tokenize, lowercase)
        return word_f1(said, tokenize_lines(references[0], tokenize, lowercase), training_counts)

    results = [
        SystemResult(
            name,
            {metric: found[index] for metric, found in scores.items()},
            {metric: found[index] for metric, found in estimates.items()},
            buckets_of(text),
        )
        for index, (name, text) in enumerate(systems.items())
    ]
    return SystemComparison(results, len(references[0]), resamples if estimates else 0, seed, trials)
