"""Where two systems differ: by word frequency, and in single sentences."""

import difflib
from dataclasses import dataclass

import numpy as np

from mmt_plugin.evaluation.hypotheses import remove_subword_marks
from mmt_plugin.evaluation.rare_words import WordBucket, count_words
from mmt_plugin.files import read_lines
from mmt_plugin.study.report.results import Run, System
from mmt_plugin.study.report.summary import Row, Summary

SHOWN_EACH_WAY = 3

# Stretches of a sentence, each with whether the other system says something else there.
Marked = list[tuple[str, bool]]


@dataclass(frozen=True)
class Example:
    """`gain` is the system's chrF on this sentence less the baseline's."""

    line: int
    gain: float
    source: str
    reference: str
    baseline: Marked
    system: Marked


@dataclass(frozen=True)
class Contrast:
    """One run against its baseline: how many sentences got better and worse by chrF, and the extremes."""

    run: Run
    baseline: Run
    better: int
    worse: int
    examples: list[Example]


def contrasts(table: Summary) -> list[Contrast]:
    """One for each row that has runs and a baseline."""
    rows = {row.system: row for row in table.rows}
    compared = (row for row in table.rows if row.is_compared)
    return [_contrast(table, row, rows[row.baseline]) for row in compared if row.baseline]


def _contrast(table: Summary, row: Row, baseline: Row) -> Contrast:
    """Two runs with the same seed are taken where there are such."""
    pairs = [(ours, theirs) for ours in row.runs for theirs in baseline.runs]
    run, other = min(pairs, key=lambda pair: pair[0].seed != pair[1].seed)
    ours, theirs = (table.sentence_scores[each.name]["chrf"] for each in (run, other))
    gains = np.apply_along_axis(ours.from_totals, 1, ours.statistics)
    gains -= np.apply_along_axis(theirs.from_totals, 1, theirs.statistics)
    best = [line for line in np.argsort(-gains, kind="stable")[:SHOWN_EACH_WAY] if gains[line] > 0]
    worst = [line for line in np.argsort(gains, kind="stable")[:SHOWN_EACH_WAY] if gains[line] < 0]
    test = table.test
    examples = [
        Example(
            int(line) + 1,
            float(gains[line]),
            test.sources[line] if test.sources else "",
            test.references[line],
            *_marked(other.tests[test.name].translations[line], run.tests[test.name].translations[line]),
        )
        for line in (*best, *worst)
    ]
    return Contrast(run, other, int((gains > 0).sum()), int((gains < 0).sum()), examples)


def _marked(first: str, second: str) -> tuple[Marked, Marked]:
    a, b = first.split(), second.split()
    stretches = difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    return (
        [(" ".join(a[start:stop]), kind != "equal") for kind, start, stop, _, _ in stretches if stop > start],
        [(" ".join(b[start:stop]), kind != "equal") for kind, _, _, start, stop in stretches if stop > start],
    )


def word_f1_by_system(table: Summary) -> dict[System, list[WordBucket]]:
    """Word F1 of each row that has runs, with all its seeds together."""
    test, rows = table.test, [row for row in table.rows if row.runs]
    if not rows:
        return {}
    training = remove_subword_marks(read_lines(test.training_target), test.remove_bpe)
    counts = count_words(test.scorer.words(training))
    return {
        row.system: test.scorer.word_f1([run.tests[test.name].translations for run in row.runs], counts)
        for row in rows
    }
