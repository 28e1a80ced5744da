"""What a probe found, and the one sentence that says it."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mmt_plugin.evaluation.metrics import METRIC_TITLES, Score, by_metric
from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL
from mmt_plugin.inference.probe.colors import HiddenColors
from mmt_plugin.inference.probe.retrieval import Retrieval

FORMAT_VERSION = 1
WHOLE_SOURCE = "none"


@dataclass(frozen=True)
class Outcome:
    """The translations with one choice of pictures. There is one run, or one for each shuffle.

    Attributes:
        runs: each run's scores, by metric.
        changed: the percentage of translations that differ from those with the right pictures.
        p_values: by metric, against the right pictures; empty for those themselves.
        translations: runs x sentences.
        color_accuracy: the percentage of the hidden colours that the runs name, if any are hidden.
        color_p_value: of that, against the right pictures.
    """

    runs: list[dict[str, float]]
    changed: float = 0.0
    p_values: dict[str, float] = field(default_factory=dict)
    translations: list[list[str]] = field(default_factory=list, repr=False)
    color_accuracy: float | None = None
    color_p_value: float | None = None

    @property
    def scores(self) -> dict[str, float]:
        """The mean of the runs."""
        first = self.runs[0]
        # From the differences, so that equal runs give exactly their own score.
        return {m: first[m] + sum(run[m] - first[m] for run in self.runs) / len(self.runs) for m in first}

    def as_dict(self) -> dict[str, Any]:
        return {
            **by_metric(self.scores),
            "color_accuracy": self.color_accuracy,
            "color_p_value": self.color_p_value,
            "changed": self.changed,
            "p_values": by_metric(self.p_values),
            "runs": self.runs,
        }


def compare_runs(
    runs: list[list[str]],
    scores: Sequence[Mapping[str, Score]],
    test: Callable[[Score, list[Score]], float],
    colors: HiddenColors | None,
) -> tuple[Outcome, Outcome, Outcome]:
    """The outcomes with the right pictures (the first run), with shuffled ones and with none (the last).

    The only run of a model that can't see the picture stands for all three. `test` gives a p-value.
    """
    named = [colors.accuracy(run) for run in runs] if colors and colors.count else []

    def outcome(places: Sequence[int], tested: bool = True) -> Outcome:
        texts, found = [runs[place] for place in places], [scores[place] for place in places]
        changed = statistics.fmean(a != b for text in texts for a, b in zip(text, runs[0], strict=True))
        p_values = {m: test(right, [run[m] for run in found]) for m, right in scores[0].items() if tested}
        values = [{metric: score.value for metric, score in run.items()} for run in found]
        accuracy = statistics.fmean(named[place].value for place in places) if named else None
        color_p_value = test(named[0], [named[place] for place in places]) if named and tested else None
        return Outcome(values, 100 * changed, p_values, texts, accuracy, color_p_value)

    last = len(runs) - 1
    return outcome([0], tested=False), outcome(range(1, last) or [0]), outcome([last])


@dataclass(frozen=True)
class Condition:
    """One form of the source text. `mask`, as in --mask-source, hides `hidden` percent of its tokens.

    `hidden_colors` counts the references' colours that it lacks, or is None for a language without a list.
    """

    mask: str
    hidden: float
    right: Outcome
    shuffled: Outcome
    none: Outcome
    hidden_colors: int | None = None

    @property
    def metric(self) -> str:
        """The metric that decides. BLEU is 0 whatever the words if no sentence has four of them."""
        return "bleu" if self.right.scores["bleu"] or self.shuffled.scores["bleu"] else "chrf"

    @property
    def gain(self) -> float:
        """What the right pictures add to shuffled ones."""
        return self.right.scores[self.metric] - self.shuffled.scores[self.metric]

    @property
    def p_value(self) -> float:
        return self.shuffled.p_values[self.metric]

    def figures(self) -> str:
        right, shuffled = self.right.scores[self.metric], self.shuffled.scores[self.metric]
        return (
            f"{METRIC_TITLES[self.metric]} is {right:.2f} with the right pictures and {shuffled:.2f} "
            f"with shuffled ones (p = {format_p(self.p_value)})"
        )

    def color_figures(self) -> str:
        return (
            f"it names {self.right.color_accuracy:.1f}% of {self.hidden_colors:,} hidden colours "
            f"with the right pictures and {self.shuffled.color_accuracy:.1f}% with shuffled ones "
            f"(p = {format_p(self.shuffled.color_p_value or 1)})"
        )

    def as_dict(self) -> dict[str, Any]:
        outcomes = {name: getattr(self, name).as_dict() for name in ("right", "shuffled", "none")}
        return {"mask": self.mask, "hidden": self.hidden, "hidden_colors": self.hidden_colors, **outcomes}


@dataclass(frozen=True)
class Findings:
    """The first of the `conditions` has the source as it was in training."""

    architecture: str
    split: str
    sentences: int
    trains_with_picture: bool
    translates_with_picture: bool
    conditions: list[Condition]
    retrieval: Retrieval | None
    signatures: dict[str, str]
    settings: dict[str, float | None]  # beam, max_length, lenpen, shuffles, trials and seed

    @property
    def uses_picture(self) -> bool:
        """Whether the right pictures are significantly better than shuffled ones under some condition."""
        return bool(self._evidence() or self._color_evidence())

    @property
    def verdict(self) -> str:
        """One plain sentence on what the figures show."""
        first, evidence = self.conditions[0], self._evidence()
        if not self.translates_with_picture:
            return self._text_only_verdict()
        if evidence is first:
            masked = "" if first.mask == WHOLE_SOURCE else f"{_situation(first)}, "
            return f"The model uses the picture: {masked}{first.figures()}."
        if evidence:
            return (
                f"The model uses the picture {_situation(evidence)}, where {evidence.figures()}, but there "
                f"is no evidence that it helps {_situation(first)}, where {first.figures()}."
            )
        if colored := self._color_evidence():
            return (
                f"The model uses the picture for colours: {_situation(colored)}, {colored.color_figures()}, "
                f"while {colored.figures()}."
            )
        if not any(condition.shuffled.changed for condition in self.conditions):
            return (
                "The model does not use the picture on this split: "
                f"wrong pictures changed none of its {self.sentences:,} translations."
            )
        if first.p_value < SIGNIFICANCE_LEVEL:
            return f"The model does better with a wrong picture than with the right one: {first.figures()}."
        return (
            f"There is no evidence that the picture helps the model: wrong pictures change "
            f"{first.shuffled.changed:.1f}% of its {self.sentences:,} translations, but {first.figures()}, "
            "which is no significant difference."
        )

    def as_dict(self) -> dict[str, Any]:
        """What `mmt probe --json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "architecture": self.architecture,
            "split": self.split,
            "sentences": self.sentences,
            "translates_with_picture": self.translates_with_picture,
            "conditions": [condition.as_dict() for condition in self.conditions],
            "retrieval": self.retrieval.as_dict() if self.retrieval else None,
            "signatures": by_metric(self.signatures),
            "settings": self.settings,
            "uses_picture": self.uses_picture,
            "verdict": self.verdict,
        }

    def _evidence(self) -> Condition | None:
        """The first condition under which the picture raises the score."""
        for index, condition in enumerate(self.conditions):
            level = self._further_level if index else SIGNIFICANCE_LEVEL
            if condition.gain > 0 and condition.p_value < level:
                return condition
        return None

    def _color_evidence(self) -> Condition | None:
        """The condition that hides the most colours, if the picture gives more of them away."""
        most = max(self.conditions, key=lambda condition: condition.hidden_colors or 0)
        right, shuffled = most.right.color_accuracy, most.shuffled.color_accuracy
        if right is None or shuffled is None or right <= shuffled:
            return None
        return most if (most.shuffled.color_p_value or 1) < self._further_level else None

    @property
    def _further_level(self) -> float:
        """The tests of further masks and the one of colours share one level (Bonferroni)."""
        has_colors = any(condition.hidden_colors for condition in self.conditions)
        return SIGNIFICANCE_LEVEL / (len(self.conditions) - 1 + has_colors)

    def _text_only_verdict(self) -> str:
        if not self.trains_with_picture:
            return f"The model does not use the picture: {self.architecture} never sees one."
        verdict = (
            f"The model does not use the picture to translate: {self.architecture} sees it in training only"
        )
        if not self.retrieval:
            return f"{verdict}."
        k = max((k for k in self.retrieval.recall if 2 * k <= self.retrieval.pictures), default=1)
        return (
            f"{verdict}, and has the right one in its top {k} for {self.retrieval.recall[k]:.1f}% of the "
            f"sentences (chance is {self.retrieval.chance[k]:.1f}%)."
        )


def format_p(p_value: float) -> str:
    """Three decimals, or as many as keep a p-value from being printed as 0."""
    return f"{p_value:.{max(3, -math.floor(math.log10(1.05 * p_value)))}f}"


def _situation(condition: Condition) -> str:
    return (
        "with the whole source" if condition.mask == WHOLE_SOURCE else f"with words masked ({condition.mask})"
    )
