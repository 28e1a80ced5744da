"""The table of results as people read it: its figures as text, and the notes that explain them."""

from collections import Counter
from dataclasses import dataclass, field

from mmt_plugin.evaluation import runaways
from mmt_plugin.evaluation.metrics import METRIC_TITLES
from mmt_plugin.evaluation.seeds import SEEDS_AND_SENTENCES, SENTENCES
from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL
from mmt_plugin.study.report.results import Results
from mmt_plugin.study.report.summary import Figures, Summary

DAGGER = "†"


@dataclass(frozen=True)
class PrintedTable:
    """A table as people read it, for every format. `notes` say what its figures mean."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    text_columns: int = 2
    significant_gains: dict[tuple[int, int], float] = field(default_factory=dict)  # by row and column


def lay_out(table: Summary, baseline: str) -> PrintedTable:
    header = ["architecture", "embeddings", "seeds"]
    for metric in table.signatures:
        header += [METRIC_TITLES[metric], "gain", "p"]
    rows: list[list[str]] = []
    gains = {}
    for row in table.rows:
        done = str(row.planned) if len(row.runs) == row.planned else f"{len(row.runs)} of {row.planned}"
        cells = [row.architecture, row.embedding, done]
        for figures in map(row.figures.get, table.signatures):
            if figures and figures.gain and figures.is_significant:
                gains[len(rows), len(cells) + 1] = figures.gain
            cells += _texts(figures)
        rows.append(cells)
    sentences = f" ({len(table.test.references):,} sentences)" if table.test.references else ""
    title = f"{table.test.pair}, {table.test.name}{sentences}"
    return PrintedTable(title, header, rows, _notes(table, baseline), significant_gains=gains)


def _texts(figures: Figures | None) -> list[str]:
    if figures is None:
        return ["", "", ""]
    score = f"{figures.mean:.2f}"
    if figures.deviation is not None:
        score += f" ± {figures.deviation:.2f}"
    elif figures.low is not None:
        score += f" [{figures.low:.1f}, {figures.high:.1f}]"
    gain = "" if figures.gain is None else f"{figures.gain:+.2f}".replace("-", "−")
    if figures.p_value is None:
        return [score, gain, ""]
    gain += "*" if figures.is_significant else ""
    return [score, gain, p_text(figures.p_value) + (DAGGER if figures.p_covers == SENTENCES else "")]


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.0005 else f"{p_value:.3f}"


def _notes(table: Summary, baseline: str) -> list[str]:
    figures = [found for row in table.rows for found in row.figures.values()]
    covered = {found.p_covers for found in figures}
    notes = []
    if any(found.deviation is not None for found in figures):
        notes.append("A score with ± is the mean and the standard deviation over seeds.")
    if any(found.deviation is None and found.low is not None for found in figures):
        notes.append("A score with brackets is one seed's, with its 95% interval over test sentences.")
    if any(row.baseline for row in table.rows):
        same = "embeddings" if any(row.architecture == baseline for row in table.rows) else "architecture"
        notes.append(
            f"Gain is over {baseline} with the same {same}. An asterisk marks a two-sided "
            f"p < {SIGNIFICANCE_LEVEL}, not corrected for the number of comparisons."
        )
    if SEEDS_AND_SENTENCES in covered:
        notes.append(
            f"A p-value without {DAGGER} covers the variation between seeds and between test sentences "
            "(Welch's t-test, with a paired bootstrap's variance added)."
        )
    if SENTENCES in covered:
        notes.append(
            f"A p-value with {DAGGER} does not cover the variation between seeds, as one side or both have a "
            "single seed. It covers the choice of test sentences; another seed may reverse the result."
        )
    if counts := _runaway_counts(table):
        notes.append(
            f"Runaway translations ({runaways.DEFINITION}) lower the BLEU of {', '.join(counts)}. "
            "max-len-a and max-len-b under 'decoding' limit their length, with no new training."
        )
    return notes + [f"{METRIC_TITLES[metric]}: {signature}" for metric, signature in table.signatures.items()]


def _runaway_counts(table: Summary) -> list[str]:
    test, counts = table.test, []
    for row in table.rows:
        texts = [run.tests[test.name].translations for run in row.runs]
        if count := sum(len(runaways.find_runaways(text, test.references)) for text in texts):
            counts.append(f"{row.architecture} {row.embedding} ({count:,} of {sum(map(len, texts)):,})")
    return counts


def progress_note(results: Results) -> str:
    """How far the study has come."""
    states = Counter(run.state for run in results.runs)
    finished = states.pop("finished", 0)
    if not states:
        return f"The study is finished: {finished} of {finished} cells."
    rest = ", ".join(f"{count} {state}" for state, count in states.items())
    return f"The study is unfinished: {finished} of {len(results.runs)} cells are finished; {rest}."
