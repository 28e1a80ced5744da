"""The report's tables as Markdown and CSV. Names stay text in each."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

from tabulate import tabulate

from mmt_plugin.study.report.results import Results
from mmt_plugin.study.report.summary import Figures, Summary
from mmt_plugin.study.report.tables import PrintedTable, folder_notes, progress_note


def as_markdown(results: Results, tables: Sequence[PrintedTable]) -> str:
    blocks = [f"# {_markdown(results.name)}", progress_note(results), *folder_notes(results)]
    for table in tables:
        rows = [list(map(_markdown, row)) for row in table.rows]
        sides = ["left"] * table.text_columns + ["right"] * (len(table.header) - table.text_columns)
        blocks += [
            f"## {_markdown(table.title)}",
            tabulate(rows, table.header, "pipe", colalign=sides, disable_numparse=True),
            "\n".join(f"- {_markdown(note, '')}" for note in table.notes),
        ]
    if failed := [f"{run.name}: {run.note}" for run in results.runs if run.state == "failed"]:
        blocks += ["## Failed cells", "\n".join(f"- {_markdown(cell)}" for cell in failed)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown(text: str, in_tables: str = "|") -> str:
    """Only what could act as markup is escaped, so that the text reads well in a terminal too."""
    markup = rf"[\\`$~&#{in_tables}]|<(?![ 0-9])|\](?=[(\[])|\*(?!$)|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, lambda found: "\\" + found[0], text)


def as_records(tables: Sequence[Summary]) -> list[dict[str, Any]]:
    """One record for each row and metric, in full precision. A row that has no scores yet gets one too."""
    unscored = dict.fromkeys(field.name for field in fields(Figures))
    return [
        {
            "test": table.test.name,
            "pair": table.test.pair,
            "architecture": row.system.architecture,
            "embedding": row.system.embedding,
            "seeds": len(row.runs),
            "planned_seeds": row.planned,
            "metric": metric or None,
            "baseline": row.baseline.title if row.baseline else None,
            **(asdict(row.figures[metric]) if metric else unscored),
            "signature": table.signatures.get(metric),
            "system": row.system.title,
            "study": table.test.study,
            "validation_bleu": row.validation_bleu,
        }
        for table in tables
        for row in table.rows
        for metric in row.figures or [""]
    ]


def as_csv(tables: Sequence[Summary]) -> str:
    records, text = as_records(tables), io.StringIO()
    writer = csv.DictWriter(text, list(records[0]) if records else [], lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _no_formula(value) for key, value in record.items()} for record in records)
    return text.getvalue()


def _no_formula(value: object) -> object:
    """A spreadsheet would compute a name such as `+ R-Drop`, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value
