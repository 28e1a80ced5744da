"""Writing a study's report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmt_plugin.files import PathLike, write_text
from mmt_plugin.study.plan.steps import FORMAT_VERSION
from mmt_plugin.study.report import formats, latex, page, tables
from mmt_plugin.study.report.probes import lay_out_probes
from mmt_plugin.study.report.results import read_results
from mmt_plugin.study.report.summary import summarise


@dataclass(frozen=True)
class Report:
    """The files that were written, the Markdown one's text, and the figures as plain data."""

    files: list[Path]
    markdown: str
    data: dict[str, Any]


def write_report(
    folder: PathLike,
    output: PathLike | None = None,
    baseline: str | None = None,
    meteor_jar: PathLike | None = None,
) -> Report:
    """Write results.md, results.csv, results.tex and report.html into `output`, by default `folder`/report.

    The study may be unfinished, or running. Gains are over `baseline`: a system, an embedding or an
    architecture. By default they are over random embeddings, or else over the first system.
    METEOR's p-values need its program. That is never taken from the folder, which may be someone else's.
    """
    results = read_results(Path(folder))
    summary = summarise(results, baseline, meteor_jar)
    layouts = [tables.lay_out(results, table) for table in summary]
    probes = lay_out_probes(results)
    contents = {
        "results.md": formats.as_markdown(results, [*layouts, probes] if probes else layouts),
        "results.csv": formats.as_csv(summary),
        "results.tex": latex.as_latex(results, summary, probes),
        "report.html": page.as_html(results, summary, layouts, probes),
    }
    destination = Path(folder) / "report" if output is None else Path(output)
    for name, content in contents.items():
        write_text(destination / name, content)
    cells = [
        {
            **{key: getattr(run, key) for key in ("name", "study", "pair", "seed")},
            "system": run.system.title,
            "architecture": run.system.architecture,
            "embedding": run.system.embedding,
            **{key: getattr(run, key) for key in ("folder", "state", "note", "probes")},
            "scores": {test: scored.scores for test, scored in run.tests.items()},
        }
        for run in results.runs
    ]
    data = {
        "format_version": FORMAT_VERSION,
        "name": results.name,
        "rows": formats.as_records(summary),
        "cells": cells,
    }
    return Report([destination / name for name in contents], contents["results.md"], data)
