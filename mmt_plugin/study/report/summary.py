"""From single runs to the paper's table: one row for each system, over its seeds."""

import logging
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation import seeds
from mmt_plugin.evaluation.meteor import Meteor
from mmt_plugin.evaluation.metrics import METRIC_TITLES, Score, composed
from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL
from mmt_plugin.files import PathLike
from mmt_plugin.progress import progress
from mmt_plugin.study.report.baselines import baselines_of, check_baseline
from mmt_plugin.study.report.results import Results, Run, System, TestSet

logger = logging.getLogger(__name__)


@dataclass
class Figures:
    """One metric of one row. The intervals are of 95%. With one seed they cover only the test sentences."""

    mean: float
    deviation: float | None = None
    low: float | None = None
    high: float | None = None
    gain: float | None = None
    p_value: float | None = None
    p_covers: str | None = None
    gain_low: float | None = None
    gain_high: float | None = None

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class Row:
    """`runs` are the scored ones of its `planned` seeds, and its gains are over `baseline`."""

    system: System
    planned: int
    runs: list[Run]
    baseline: System | None
    figures: dict[str, Figures]

    @property
    def is_compared(self) -> bool:
        """Whether it has a baseline, and both have scores."""
        return any(figures.gain is not None for figures in self.figures.values())

    @property
    def validation_bleu(self) -> float | None:
        """The mean over the same seeds as the test scores, or None unless each of them has one."""
        scores = [run.validation_bleu for run in self.runs if run.validation_bleu is not None]
        return statistics.fmean(scores) if scores and len(scores) == len(self.runs) else None


@dataclass(frozen=True)
class Summary:
    """One test set of one language pair. `sentence_scores` is by a run's name, then by metric."""

    test: TestSet
    rows: list[Row]
    signatures: dict[str, str]
    sentence_scores: dict[str, dict[str, Score]]

    @property
    def baselines(self) -> dict[System, System]:
        return {row.system: row.baseline for row in self.rows if row.baseline}


def summarise(
    results: Results, baseline: str | None = None, meteor_jar: PathLike | None = None
) -> list[Summary]:
    """`baselines_of` says what `baseline` may be."""
    check_baseline([run.system for run in results.runs], baseline)
    with progress("Resampling", sum(len(run.tests) for run in results.runs)) as advance:
        return [_table(results, test, baseline, meteor_jar, advance) for test in results.tests]


def _table(
    results: Results,
    test: TestSet,
    baseline: str | None,
    meteor_jar: PathLike | None,
    advance: Callable[[float], None],
) -> Summary:
    planned: dict[System, list[Run]] = {}
    for run in results.runs:
        if (run.study, run.pair) == (test.study, test.pair):
            planned.setdefault(run.system, []).append(run)
    scored = {system: [run for run in runs if test.name in run.tests] for system, runs in planned.items()}
    runs = [run for group in scored.values() for run in group]
    signatures = _signatures(runs, test)
    sentence_scores = _sentence_scores(runs, test, signatures, meteor_jar)

    rows = []
    order = list(dict.fromkeys(system.name for system in planned))
    systems = sorted(planned, key=lambda system: order.index(system.name))
    baselines = baselines_of(systems, baseline)
    for system in systems:
        other = baselines.get(system)
        against = scored[other] if other else []
        figures = {
            metric: _figures(metric, test.name, scored[system], against, sentence_scores)
            for metric in (signatures if scored[system] else ())
        }
        rows.append(Row(system, len(planned[system]), scored[system], other, figures))
        advance(len(scored[system]))
    return Summary(test, rows, signatures, sentence_scores)


def _signatures(runs: Sequence[Run], test: TestSet) -> dict[str, str]:
    """The metrics by which all runs were scored alike. A library's version is no setting."""
    signatures = {}
    for metric, title in METRIC_TITLES.items():
        found = [run.tests[test.name].signatures.get(metric, "") for run in runs]
        if len({signature.partition("|version:")[0] for signature in found}) > 1:
            logger.warning(
                "%s is left out for %s %s, as the cells were not scored alike. Delete their *.score.* files "
                "and run the study again.",
                *(title, test.pair, test.name),
            )
        elif any(found):
            signatures[metric] = found[0]
    return signatures


def _sentence_scores(
    runs: Sequence[Run], test: TestSet, signatures: dict[str, str], meteor_jar: PathLike | None
) -> dict[str, dict[str, Score]]:
    texts, found = [run.tests[test.name].translations for run in runs], None
    if "meteor" in signatures:
        try:
            found = _with_meteor(texts, test, signatures["meteor"], meteor_jar)
        except InputError as error:
            logger.warning("METEOR gets no intervals or p-values: %s", error)
    found = found or test.scorer.scores(texts)
    for run, text, scores in zip(runs, texts, found, strict=True):
        recorded, lines = run.tests[test.name].scores.get("bleu", 0.0), [*text, *test.references]
        # The first release recorded its scores without normalising the text.
        if abs(scores["bleu"].value - recorded) > 0.005 and composed(lines) == lines:
            raise InputError(
                f"The translations in {run.folder} no longer give the BLEU that was recorded. "
                "Delete its *.decode.* and *.score.* files and run the study again."
            )
    return {run.name: scores for run, scores in zip(runs, found, strict=True)}


def _with_meteor(
    texts: list[list[str]], test: TestSet, signature: str, jar: PathLike | None
) -> list[dict[str, Score]]:
    meteor = Meteor.load(test.pair.partition("-")[2], jar)
    found = replace(test.scorer, meteor=meteor).scores(texts)
    if found[0]["meteor"].signature != signature:
        raise InputError(f"{meteor.jar} has other modules than the one that scored the cells.")
    return found


def _figures(
    metric: str, test: str, runs: Sequence[Run], against: Sequence[Run], scores: dict[str, dict[str, Score]]
) -> Figures:
    """A metric that could not be run again has only its recorded values, and so no interval or p-value."""
    was_run = metric in scores[runs[0].name]

    def value(run: Run) -> float:
        return scores[run.name][metric].value if was_run else run.tests[test].scores[metric]

    values = list(map(value, runs))
    figures = Figures(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)
    if against:
        figures.gain = figures.mean - statistics.fmean(map(value, against))
    if was_run:
        ours, theirs = ([scores[run.name][metric] for run in side] for side in (runs, against))
        figures.low, figures.high = seeds.interval(ours)
        if theirs:
            figures.p_value, figures.p_covers = seeds.significance(ours, theirs)
            figures.gain_low, figures.gain_high = seeds.gain_interval(ours, theirs)
    return figures
