"""The report as one HTML page that needs no other file, no network and no script."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jinja2

from mmt_plugin.study.report.page import differences, plots
from mmt_plugin.study.report.results import Results, Run, System
from mmt_plugin.study.report.summary import Summary
from mmt_plugin.study.report.tables import PrintedTable, folder_notes, progress_note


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
    colours = plots.colours_for([run.system for run in results.runs])
    return environment.get_template("page.html.jinja").render(
        results=results,
        progress=progress_note(results),
        folder_notes=folder_notes(results),
        layouts=layouts,
        probes=probes,
        curves=list(_curves(results, colours)),
        rare_words=[plot for table in tables for plot in _rare_words(results, table, colours)],
        contrasts=[(table.test, found) for table in tables if (found := differences.contrasts(table))],
    )


def _embedded(image: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(image).decode()}"


def _plot_of(system: System) -> str:
    """A system with several embeddings has plots of its own. All the others share theirs."""
    return "" if system.is_alone else system.name


def _curves(results: Results, colours: Mapping[System, plots.Colour]) -> Iterator[tuple[str, str]]:
    groups: dict[str, list[Run]] = {}
    for run in results.runs:
        if run.history:
            groups.setdefault(results.heading(run.study, run.pair, _plot_of(run.system)), []).append(run)
    for title, group in groups.items():
        yield title, _embedded(plots.learning_curves(group, colours))


def _rare_words(
    results: Results, table: Summary, colours: Mapping[System, plots.Colour]
) -> Iterator[tuple[str, str]]:
    test, rows = table.test, [row for row in table.rows if row.runs]
    buckets = differences.word_f1_by_system(table)
    for name in dict.fromkeys(_plot_of(row.system) for row in rows):
        group = [row for row in rows if _plot_of(row.system) == name]
        systems = {row.system: buckets[row.system] for row in group}
        baselines = {row.system: buckets[row.baseline] for row in group if row.baseline in buckets}
        image = plots.rare_words(systems, baselines, len(group[0].runs), colours)
        yield results.heading(test.study, test.pair, test.name, name), _embedded(image)
