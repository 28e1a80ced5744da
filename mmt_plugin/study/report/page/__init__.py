"""The report as one HTML page that needs no other file, no network and no script."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jinja2

from mmt_plugin.study.report.page import differences, plots
from mmt_plugin.study.report.results import Results, Run
from mmt_plugin.study.report.summary import Summary
from mmt_plugin.study.report.tables import PrintedTable, progress_note


def as_html(
    results: Results, tables: Sequence[Summary], layouts: Sequence[PrintedTable], probes: PrintedTable | None
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    colours = plots.colours_for([run.embedding for run in results.runs])
    return environment.get_template("page.html.jinja").render(
        results=results,
        progress=progress_note(results),
        layouts=layouts,
        probes=probes,
        curves=list(_curves(results.runs, colours)),
        rare_words=[plot for table in tables for plot in _rare_words(table, colours)],
        contrasts=[(table.test, found) for table in tables if (found := differences.contrasts(table))],
    )


def _embedded(image: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(image).decode()}"


def _curves(runs: Sequence[Run], colours: Mapping[str, plots.Colour]) -> Iterator[tuple[str, str]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        if run.history:
            groups.setdefault(f"{run.pair}, {run.architecture}", []).append(run)
    for title, group in groups.items():
        yield title, _embedded(plots.learning_curves(group, colours))


def _rare_words(table: Summary, colours: Mapping[str, plots.Colour]) -> Iterator[tuple[str, str]]:
    test, rows = table.test, [row for row in table.rows if row.runs]
    buckets = differences.word_f1_by_system(table)
    for architecture in dict.fromkeys(row.architecture for row in rows):
        group = [row for row in rows if row.architecture == architecture]
        systems = {row.embedding: buckets[row.system] for row in group}
        baselines = {row.embedding: buckets[row.baseline] for row in group if row.baseline}
        image = plots.rare_words(systems, baselines, len(group[0].runs), colours)
        yield f"{test.pair}, {test.name}, {architecture}", _embedded(image)
