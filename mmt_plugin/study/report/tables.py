"""The table of results as Markdown, CSV and LaTeX. Names stay text in each."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from mmt_plugin.evaluation import runaways
from mmt_plugin.evaluation.metrics import METRIC_TITLES
from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL
from mmt_plugin.study.report.results import Results
from mmt_plugin.study.report.seeds import SEEDS_AND_SENTENCES, SENTENCES
from mmt_plugin.study.report.summary import Figures, Row, Summary

DAGGER = "†"
_ROW_KEYS = ("test", "pair", "architecture", "embedding", "seeds", "planned_seeds", "metric", "baseline")
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    DAGGER: r"$^\dagger$",
}


@dataclass(frozen=True)
class PrintedTable:
    """A table as people read it, for every format. `notes` say what its figures mean."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    text_columns: int = 2


def lay_out(table: Summary, baseline: str) -> PrintedTable:
    header = ["architecture", "embeddings", "seeds"]
    for metric in table.signatures:
        header += [METRIC_TITLES[metric], "gain", "p"]
    rows = []
    for row in table.rows:
        done = str(row.planned) if len(row.runs) == row.planned else f"{len(row.runs)} of {row.planned}"
        figures = (text for metric in table.signatures for text in _texts(row.figures.get(metric)))
        rows.append([row.architecture, row.embedding, done, *figures])
    sentences = f" ({len(table.test.references):,} sentences)" if table.test.references else ""
    return PrintedTable(
        f"{table.test.pair}, {table.test.name}{sentences}", header, rows, _notes(table, baseline)
    )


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
    gain += "*" if figures.p_value < SIGNIFICANCE_LEVEL else ""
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


def as_markdown(results: Results, layouts: Sequence[PrintedTable]) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [f"# {_markdown(results.name)}", "", progress_note(results)]
    for layout in layouts:
        rule = ["---" if column < layout.text_columns else "---:" for column in range(len(layout.header))]
        lines += ["", f"## {_markdown(layout.title)}", "", line(layout.header), line(rule)]
        lines += [line([_markdown(cell) for cell in row]) for row in layout.rows]
        lines += ["", *(f"- {_markdown(note, '')}" for note in layout.notes)] if layout.notes else []
    if failed := [run for run in results.runs if run.state == "failed"]:
        lines += ["", "## Failed cells", "", *(f"- {_markdown(f'{run.name}: {run.note}')}" for run in failed)]
    return "\n".join(lines) + "\n"


def _markdown(text: str, in_tables: str = "|") -> str:
    """Only what could act as markup is escaped, so that the text reads well in a terminal too."""
    markup = rf"[\\`$~&#{in_tables}]|<(?![ 0-9])|\](?=[(\[])|\*(?!$)|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, lambda found: "\\" + found[0], text)


def as_latex(results: Results, layouts: Sequence[PrintedTable]) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    for layout in layouts:
        columns = "l" * layout.text_columns + "r" * (len(layout.header) - layout.text_columns)
        lines += ["", r"\begin{table*}", r"\centering", _SHRINK_TO_FIT]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(layout.header)]
        for index, row in enumerate(layout.rows):
            is_first = index == 0 or row[0] != layout.rows[index - 1][0]
            lines += [r"\midrule", line(row)] if is_first else [line(["", *row[1:]])]
        unfinished = [progress_note(results)] if any(run.state != "finished" for run in results.runs) else []
        caption = " ".join([f"{results.name}: {layout.title}.", *unfinished, *layout.notes])
        lines += [r"\bottomrule", r"\end{tabular}}", rf"\caption{{{_latex(caption)}}}"]
        lines.append(r"\end{table*}")
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def as_records(tables: Sequence[Summary]) -> list[dict[str, Any]]:
    """One record for each row and metric, in full precision. A row that has no scores yet gets one too."""

    def record(table: Summary, row: Row, metric: str) -> dict[str, Any]:
        baseline = " ".join(row.baseline) if row.baseline else None
        labels = (table.test.name, table.test.pair, row.architecture, row.embedding)
        figures = asdict(row.figures[metric]) if metric else {field.name: None for field in fields(Figures)}
        keys = dict(
            zip(_ROW_KEYS, (*labels, len(row.runs), row.planned, metric or None, baseline), strict=True)
        )
        return keys | figures | {"signature": table.signatures[metric] if metric else None}

    return [
        record(table, row, metric)
        for table in tables
        for row in table.rows
        for metric in list(row.figures) or [""]
    ]


def as_csv(tables: Sequence[Summary]) -> str:
    """No name can be taken for a spreadsheet's formula: the study file lets none start with = + - or @."""
    records, text = as_records(tables), io.StringIO()
    writer = csv.DictWriter(text, list(records[0]) if records else _ROW_KEYS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()
