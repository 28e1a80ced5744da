"""Where two systems differ: by word frequency, and in single sentences."""

import difflib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmt_plugin.evaluation.hypotheses import remove_subword_marks
from mmt_plugin.evaluation.metrics import tokenize_lines
from mmt_plugin.evaluation.rare_words import UNKNOWN_WORD, WordBucket, count_words, word_f1
from mmt_plugin.files import read_lines
from mmt_plugin.study.report.results import Run, TestSet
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


def contrast(table: Summary, row: Row, baseline: Row) -> Contrast:
    """Two runs with the same seed are taken where there are such."""
    pairs = [(ours, theirs) for ours in row.runs for theirs in baseline.runs]
    run, other = min(pairs, key=lambda pair: pair[0].seed != pair[1].seed)
    ours, theirs = (table.sentence_scores["chrf"][each.name] for each in (run, other))
    gains = np.array(
        [
            ours.from_totals(a) - theirs.from_totals(b)
            for a, b in zip(ours.statistics, theirs.statistics, strict=True)
        ]
    )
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


def training_counts(test: TestSet, scoring: Mapping[str, Any]) -> Counter[str]:
    lines = remove_subword_marks(read_lines(test.training_target), scoring.get("remove-bpe"))
    return count_words(_words(lines, test, scoring))


def pooled_word_f1(
    row: Row, test: TestSet, counts: Mapping[str, int], scoring: Mapping[str, Any]
) -> list[WordBucket]:
    """Word F1 of all a row's seeds together."""
    # A tokeniser would split <unk> into three words.
    said = [line.replace(UNKNOWN_WORD, " ") for run in row.runs for line in run.tests[test.name].translations]
    return word_f1(
        _words(said, test, scoring), _words(test.references, test, scoring) * len(row.runs), counts
    )


def _words(lines: list[str], test: TestSet, scoring: Mapping[str, Any]) -> list[str]:
    return tokenize_lines(lines, test.tokenize, scoring.get("lowercase", False))
