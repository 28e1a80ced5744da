"""`mmt study run` and `mmt study report`."""

import dataclasses
import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mmt_plugin.cli.output import print_json, print_table

if TYPE_CHECKING:
    from mmt_plugin.study.run import StepWarning, StudyResult

LOG_LINES = 12
MAX_WARNINGS = 20


@click.group()
def study() -> None:
    """Train and compare the systems of one YAML file, and report on them.

    \b
    Example:
      mmt study run study.yaml --output results --jobs 2
      mmt study report results
    """


@study.command()
@click.argument("file", metavar="STUDY.yaml")
@click.option("--output", metavar="DIR", help="The study's folder.  [default: the file's 'output']")
@click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1, 1024),
    help="Run N cells at a time, sharing out the cores and GPUs.  [default: 1; on Slurm, no limit]",
)
@click.option("--executor", type=click.Choice(["local", "slurm"]), default="local", help="Where cells run.")
@click.option(
    "--only",
    metavar="PATTERN",
    multiple=True,
    help="Run only this system, or the cells whose name holds this; * is any text. Repeat it for more.",
)
@click.option("--dry-run", is_flag=True, help="Print the commands that are left to run, one a line.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")
def run(file: str, output: str | None, dry_run: bool, as_json: bool, **settings: Any) -> None:
    """Prepare, train, decode and score every cell of a study.

    Run it again at any time: finished cells stay, unfinished ones resume, and changed ones start anew.
    The exit status is 1 if a cell failed. docs/studies.md describes the file; this is a small one:

    \b
      format_version: 1
      data: data-bin                # from `mmt prepare`
      systems:
        Text only: {architecture: nmt_transformer}
        Gated: {architecture: gated_transformer}
        Less dropout: {architecture: gated_transformer, training: {dropout: 0.1}}
      grid: {pairs: en-de, seeds: [1, 2, 3]}

    \b
    Examples:
      mmt study run examples/multi30k/paper.yaml --dry-run
      mmt study run study.yaml --output results --jobs 2 --only 'Text only'
    """
    from mmt_plugin.study.run import run_study, study_commands

    if dry_run:
        commands = study_commands(file, output, **settings)
        if as_json:
            print_json({"commands": commands})
        elif commands:
            click.echo("\n".join(commands))
        return
    result = run_study(file, output, **settings)
    if as_json:
        print_json(json.loads(json.dumps(dataclasses.asdict(result), default=str)))
    else:
        _print_scores(result)
    _print_warnings(result)
    if _print_failures(result):
        raise SystemExit(1)
    click.echo(f"For tables and plots: mmt study report {shlex.quote(str(result.folder))}", err=True)


@study.command()
@click.argument("folder", metavar="DIR")
@click.option("--output", metavar="DIR", help="Where to write the four files.  [default: report in DIR]")
@click.option(
    "--baseline",
    metavar="NAME",
    help="What gains are over: a system, an embedding such as 'glove none', or an architecture.  "
    "[default: random embeddings, or else the first system]",
)
@click.option(
    "--meteor-jar", metavar="FILE", help="For METEOR's p-values.  [default: METEOR_JAR, or the installed one]"
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON for programs, in place of the Markdown.")
def report(
    folder: str, output: str | None, baseline: str | None, meteor_jar: str | None, as_json: bool
) -> None:
    """Write a study's table as Markdown, CSV and LaTeX, and an HTML page.

    The page adds learning curves, rare words and the sentences on which systems differ most. The study may
    be unfinished or still running.

    \b
    Examples:
      mmt study report results
      mmt study report results --baseline nmt_gru --output results/pictures
    """
    from mmt_plugin.study.report.writing import write_report

    written = write_report(folder, output, baseline, meteor_jar)
    if as_json:
        print_json(written.data)
    else:
        click.echo(written.markdown, nl=False)
    for path in written.files:
        click.echo(f"Wrote {path}", err=True)


def _print_scores(result: "StudyResult") -> None:
    rows = []
    for cell in result.cells:
        for test, scores in cell.scores.items():
            rows.append(
                [cell.name, test, *("-" if score is None else f"{score:.2f}" for score in scores.values())]
            )
        if cell.failures:
            rows.append([cell.name, "failed", "", "", ""])
    print_table(["cell", "test set", "BLEU", "chrF", "METEOR"], rows, text_columns=2)


def _print_warnings(result: "StudyResult") -> None:
    by_message: dict[str, list[StepWarning]] = {}
    for warning in dict.fromkeys(warning for cell in result.cells for warning in cell.warnings):
        by_message.setdefault(warning.message, []).append(warning)
    for first, *others in list(by_message.values())[:MAX_WARNINGS]:
        more = f" and {len(others)} more" if others else ""
        click.echo(f"Warning: {first.message}\n  From {first.step}{more}. Log: {first.log}", err=True)
    if len(by_message) > MAX_WARNINGS:
        click.echo(f"These are {MAX_WARNINGS} of {len(by_message)} warnings. --json lists all.", err=True)


def _print_failures(result: "StudyResult") -> bool:
    failures = list(dict.fromkeys(failure for cell in result.cells for failure in cell.failures))
    for failure in failures:
        click.echo(f"\nFailed: {failure.step}: {failure.reason.rstrip('.')}.", err=True)
        if failure.log.is_file():
            click.echo(f"The end of {failure.log}:\n{_end_of(failure.log)}", err=True)
    if failures:
        count = sum(bool(cell.failures) for cell in result.cells)
        click.echo(
            f"\n{count} of {len(result.cells)} cells failed. Running the study again retries them.", err=True
        )
    return bool(failures)


def _end_of(log: Path) -> str:
    with open(log, "rb") as stream:
        stream.seek(max(0, log.stat().st_size - 20_000))
        lines = stream.read().decode(errors="replace").splitlines()
    return "\n".join(f"  {line[:1000]}" for line in lines[-LOG_LINES:])
