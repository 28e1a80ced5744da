"""The table of results as people read it: its figures as text, and the notes that explain them."""

from collections import Counter
from dataclasses import dataclass, field

from mmt_plugin.evaluation import runaways
from mmt_plugin.evaluation.metrics import METRIC_TITLES
from mmt_plugin.evaluation.seeds import SEEDS_AND_SENTENCES, SENTENCES
from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL
from mmt_plugin.study.report import baselines
from mmt_plugin.study.report.results import Results
from mmt_plugin.study.report.summary import Figures, Row, Summary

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


def lay_out(results: Results, table: Summary) -> PrintedTable:
    systems = [row.system for row in table.rows]
    header = ["architecture" if all(system.name == system.architecture for system in systems) else "system"]
    shows_embeddings = any(system.title != system.name for system in systems)
    header += ["embeddings"] * shows_embeddings
    text_columns = len(header)
    header.append("seeds")
    for metric in table.signatures:
        header += [METRIC_TITLES[metric], "gain", "p"]
    is_validated = any(row.validation_bleu is not None for row in table.rows)
    header += ["validation BLEU"] * is_validated
    rows: list[list[str]] = []
    gains = {}
    for row in table.rows:
        done = str(row.planned) if len(row.runs) == row.planned else f"{len(row.runs)} of {row.planned}"
        cells = [row.system.name, *[row.system.embedding] * shows_embeddings, done]
        for figures in map(row.figures.get, table.signatures):
            if figures and figures.gain and figures.is_significant:
                gains[len(rows), len(cells) + 1] = figures.gain
            cells += _texts(row, figures)
        cells += ["" if row.validation_bleu is None else f"{row.validation_bleu:.2f}"] * is_validated
        rows.append(cells)
    test = table.test
    sentences = f" ({len(test.references):,} sentences)" if test.references else ""
    title = results.heading(test.study, test.pair, test.name + sentences)
    return PrintedTable(title, header, rows, _notes(table), text_columns, gains)


def _texts(row: Row, figures: Figures | None) -> list[str]:
    if figures is None:
        return ["", "", ""]
    score = f"{figures.mean:.2f}"
    if figures.deviation is not None:
        score += f" ± {figures.deviation:.2f}"
    elif figures.low is not None:
        score += f" [{figures.low:.1f}, {figures.high:.1f}]"
    if figures.gain is None:
        return [score, "" if row.baseline else "baseline", ""]
    gain, p = f"{figures.gain:+.2f}", ""
    if figures.p_value is not None:
        gain += "*" * figures.is_significant + f" [{figures.gain_low:+.2f}, {figures.gain_high:+.2f}]"
        p = p_text(figures.p_value) + (DAGGER if figures.p_covers == SENTENCES else "")
    return [score, gain.replace("-", "−"), p]


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.0005 else f"{p_value:.3f}"


def _notes(table: Summary) -> list[str]:
    figures = [found for row in table.rows for found in row.figures.values()]
    covered = {found.p_covers for found in figures}
    notes = []
    if any(found.deviation is not None for found in figures):
        notes.append("A score with ± is the mean and the standard deviation over seeds.")
    if any(found.deviation is None and found.low is not None for found in figures):
        notes.append("A score with brackets is one seed's, with its 95% interval over test sentences.")
    if table.baselines:
        notes.append(
            f"Gain is over {baselines.in_words(table.baselines)}, with its 95% interval. An asterisk marks a "
            f"two-sided p < {SIGNIFICANCE_LEVEL}, not corrected for the number of comparisons."
        )
    if awaited := {
        row.baseline.title for row in table.rows if row.baseline and row.runs and not row.is_compared
    }:
        notes.append(f"Gains over {' and '.join(sorted(awaited))} are empty until that has scores.")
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
    if any(row.validation_bleu is not None for row in table.rows):
        notes.append(
            "Choose settings by validation BLEU. It is the mean over the decoded checkpoints, as training "
            "measured it: by default at beam 1, whatever the test sets' beam."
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
            counts.append(f"{row.system.title} ({count:,} of {sum(map(len, texts)):,})")
    return counts


def progress_note(results: Results) -> str:
    """How far the study has come."""
    states = Counter(run.state for run in results.runs)
    finished = states.pop("finished", 0)
    if not states:
        return f"The study is finished: {finished} of {finished} cells."
    rest = ", ".join(f"{count} {state}" for state, count in states.items())
    return f"The study is unfinished: {finished} of {len(results.runs)} cells are finished; {rest}."


def folder_notes(results: Results) -> list[str]:
    """What else the folder holds than the cells of one study."""
    notes = []
    if len(results.studies) > 1:
        notes.append(
            f"{len(results.studies)} study files have run in this folder, and each has its own tables. To "
            "compare their systems, name them all in one file: no finished cell trains again."
        )
    if results.left_out:
        notes.append(
            f"Trained cells that are left out: {results.left_out}. The study file no longer names them, or "
            "their settings or inputs have changed. Their folders are still in cells/."
        )
    return notes
