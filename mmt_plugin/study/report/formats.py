"""The report's tables as Markdown, LaTeX and CSV. Names stay text in each."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import asdict, fields
from itertools import groupby
from operator import itemgetter
from typing import Any

from tabulate import LATEX_ESCAPE_RULES, SEPARATING_LINE, tabulate

from mmt_plugin.study.report.results import Results
from mmt_plugin.study.report.summary import Figures, Summary
from mmt_plugin.study.report.tables import DAGGER, PrintedTable, progress_note

_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%"
# tabulate escapes LaTeX's special characters. These others need another font, or a formula.
_LATEX_SYMBOLS = {"|": r"\textbar{}", "±": r"$\pm$", "−": "$-$", DAGGER: r"$^\dagger$"}


def as_markdown(results: Results, tables: Sequence[PrintedTable]) -> str:
    blocks = [f"# {_markdown(results.name)}", progress_note(results)]
    for table in tables:
        blocks += [
            f"## {_markdown(table.title)}",
            _tabulate(table, [list(map(_markdown, row)) for row in table.rows], "pipe"),
            "\n".join(f"- {_markdown(note, '')}" for note in table.notes),
        ]
    if failed := [f"{run.name}: {run.note}" for run in results.runs if run.state == "failed"]:
        blocks += ["## Failed cells", "\n".join(f"- {_markdown(cell)}" for cell in failed)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown(text: str, in_tables: str = "|") -> str:
    """Only what could act as markup is escaped, so that the text reads well in a terminal too."""
    markup = rf"[\\`$~&#{in_tables}]|<(?![ 0-9])|\](?=[(\[])|\*(?!$)|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, lambda found: "\\" + found[0], text)


def as_latex(results: Results, tables: Sequence[PrintedTable]) -> str:
    lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    unfinished = [progress_note(results)] if any(run.state != "finished" for run in results.runs) else []
    for table in tables:
        rows: list[Sequence[str]] = []
        for _, (first, *rest) in groupby(table.rows, itemgetter(0)):
            rows += [SEPARATING_LINE, first, *(["", *row[1:]] for row in rest)]
        caption = " ".join([f"{results.name}: {table.title}.", *unfinished, *table.notes])
        lines += ["", r"\begin{table*}", r"\centering", _SHRINK_TO_FIT]
        lines += [_tabulate(table, rows[1:], "latex_booktabs") + "}"]
        lines += [rf"\caption{{{caption.translate(str.maketrans(LATEX_ESCAPE_RULES))}}}", r"\end{table*}"]
    return "\n".join(lines).translate(str.maketrans(_LATEX_SYMBOLS)) + "\n"


def _tabulate(table: PrintedTable, rows: Sequence[Sequence[str]], style: str) -> str:
    sides = ["left"] * table.text_columns + ["right"] * (len(table.header) - table.text_columns)
    return tabulate(rows, table.header, style, colalign=sides, disable_numparse=True)


def as_records(tables: Sequence[Summary]) -> list[dict[str, Any]]:
    """One record for each row and metric, in full precision. A row that has no scores yet gets one too."""
    unscored = dict.fromkeys(field.name for field in fields(Figures))
    return [
        {
            "test": table.test.name,
            "pair": table.test.pair,
            "architecture": row.architecture,
            "embedding": row.embedding,
            "seeds": len(row.runs),
            "planned_seeds": row.planned,
            "metric": metric or None,
            "baseline": " ".join(row.baseline) if row.baseline else None,
            **(asdict(row.figures[metric]) if metric else unscored),
            "signature": table.signatures.get(metric),
        }
        for table in tables
        for row in table.rows
        for metric in row.figures or [""]
    ]


def as_csv(tables: Sequence[Summary]) -> str:
    """No name can be taken for a spreadsheet's formula: the study file lets none start with = + - or @."""
    records, text = as_records(tables), io.StringIO()
    writer = csv.DictWriter(text, list(records[0]) if records else [], lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()
