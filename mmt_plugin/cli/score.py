"""`mmt score` and `mmt install-meteor`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from mmt_plugin.cli import options
from mmt_plugin.cli.output import print_json, print_table
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.hypotheses import SUBWORD_KINDS
from mmt_plugin.evaluation.settings import ScoreSettings
from mmt_plugin.overwriting import reserve_outputs

if TYPE_CHECKING:
    from mmt_plugin.evaluation.comparison import SystemComparison, SystemResult

DEFAULT_PLOT = "word-f1.png"
_SYSTEM = "\0"  # marks a system's name among the files; no argument can hold it


class _ScoreCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click keeps no order between options and files, so each --system NAME is put among the files.

        A bare --remove-bpe is kept from taking the file after it for its value.
        """
        words: list[str] = []
        for word, following in zip(args, [*args[1:], ""], strict=False):
            if words[-1:] == ["--system"]:
                words[-1] = _SYSTEM + word
            elif word.startswith("--system="):
                words.append(_SYSTEM + word.removeprefix("--system="))
            elif word == "--remove-bpe" and following not in SUBWORD_KINDS:
                words.append("--remove-bpe=auto")
            else:
                words.append(word)
        return super().parse_args(ctx, words)


def _systems(words: Sequence[str]) -> dict[str, list[str]]:
    """Each system's files. Those before any --system are systems of their own."""
    from mmt_plugin.evaluation.score_files import unused_name

    systems: dict[str, list[str]] = {}
    name = None
    for word in words:
        if word.startswith(_SYSTEM):
            name = word.removeprefix(_SYSTEM)
            if name in systems:
                raise InputError(f"Two systems are named {name}. Give all of its files after one --system.")
            if os.path.isfile(name) or name.startswith("-") or not name:
                raise InputError(
                    f"--system needs a name that is no file or option before its files, not {name!r}."
                )
            systems[name] = []
        elif name is None:
            systems[unused_name(word, systems)] = [word]
        else:
            systems[name].append(word)
    return systems


@click.command(cls=_ScoreCommand)
@click.argument("hypotheses", metavar="HYP...", nargs=-1, required=True)
@click.option(
    "--reference",
    "references",
    metavar="FILE",
    required=True,
    multiple=True,
    help="One reference a line. Repeat it for more references.",
)
@click.option(
    "--system",
    metavar="NAME HYP...",
    multiple=True,
    expose_value=False,
    help="The files after NAME are one system's runs with different seeds. Repeat it for each system.",
)
@click.option(
    "--language",
    metavar="CODE",
    help="The references' language, such as de or zh, for the tokeniser and METEOR.",
)
@click.option(
    "--remove-bpe",
    metavar="[KIND]",
    help="Join subwords: subword_nmt (or '@@ ') or sentencepiece. Without a value it is detected.",
)
@options.of(ScoreSettings)
@click.option(
    "--train-text", metavar="FILE", help="The training text's target side: adds word F1 by frequency."
)
@click.option(
    "--plot", metavar="FILE", help=f"Word F1's plot: .png, .svg or .pdf.  [default: {DEFAULT_PLOT}]"
)
@click.option("--no-plot", is_flag=True, help="Write no plot.")
@click.option(
    "--save-translations",
    metavar="FILE",
    multiple=True,
    help="Write the translations as plain text in order, for COMET and the like. Give it once for each HYP.",
)
@options.as_json
def score(
    hypotheses: tuple[str, ...],
    references: tuple[str, ...],
    train_text: str | None,
    plot: str | None,
    no_plot: bool,
    no_meteor: bool,
    metric: tuple[str, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Score translations with BLEU, chrF and METEOR, and on request chrF++ and TER.

    HYP is plain text or fairseq-generate's output as it is; - is standard input. With several, each gets
    a 95% interval and a two-sided p-value against the first.

    \b
    Examples:
      mmt score out.txt --reference test.de --language de
      mmt score nmt.txt vagnet.txt --reference test.de --language de --train-text train.de
      mmt score --system text nmt.seed*.txt --system gated gated.seed*.txt --reference test.de --metric ter
    """
    from mmt_plugin.evaluation.rare_words import plot_format, plot_word_f1
    from mmt_plugin.evaluation.score_files import score_files

    if plot and (no_plot or train_text is None):
        raise InputError("--plot draws word F1 by training frequency: give --train-text, and not --no-plot.")
    if train_text is not None and not no_plot:
        plot = plot or DEFAULT_PLOT
        plot_format(plot)
        reserve_outputs(plot)
    comparison = score_files(
        _systems(hypotheses),
        *references,
        meteor=not no_meteor,
        metrics=metric,
        train_text=train_text,
        **settings,
    )
    if as_json:
        print_json(comparison.as_dict())
    else:
        _print_scores(comparison)
        if train_text is not None:
            _print_word_f1(comparison)
    if plot:
        plot_word_f1({system.name: system.word_f1 or [] for system in comparison.systems}, plot)
        click.echo(f"Wrote {plot}", err=True)


def _print_scores(comparison: "SystemComparison") -> None:
    from mmt_plugin.evaluation.metrics import ALL_TITLES

    metrics = list(comparison.signatures)
    seeded = any(system.deviations for system in comparison.systems)
    # A table that is wider than the terminal would have its figures folded.
    at_once = 1 if seeded else 2 if comparison.resamples else len(metrics)
    for start in range(0, len(metrics), at_once):
        _print_metrics(comparison.systems, metrics[start : start + at_once], seeded)
        click.echo()
    if comparison.resamples:
        click.echo("\n".join(_legend(comparison, seeded)))
    for metric, signature in comparison.signatures.items():
        click.echo(f"{ALL_TITLES[metric]:<7}{signature}" + " (lower is better)" * (metric == "ter"))


def _print_metrics(systems: Sequence["SystemResult"], metrics: Sequence[str], seeded: bool) -> None:
    """A row for each system, and for each of its runs if it has several."""
    from mmt_plugin.evaluation.metrics import ALL_TITLES
    from mmt_plugin.evaluation.seeds import SENTENCES

    compared = len(systems) > 1

    def row(system: "SystemResult") -> list[str]:
        cells, deviations = [system.name], system.deviations
        for metric in metrics:
            estimate = system.estimates.get(metric)
            cells.append(
                f"{system.scores[metric].value:.2f}" + (f" ± {estimate.margin:.2f}" if estimate else "")
            )
            if seeded:
                cells.append(f"{deviations[metric]:.2f}" if deviations else "")
            if compared:
                dagger = "†" * (seeded and system.p_covers == SENTENCES)
                cells.append(_p_cell(estimate.p_value) + dagger if estimate else "")
        return cells + [f"{figure:.3f}" for figure in system.brevity.values() if "bleu" in metrics]

    header, rows = ["system"], []
    for metric in metrics:
        header += [ALL_TITLES[metric], *["SD"] * seeded, *["p"] * compared]
    for system in systems:
        rows.append(row(system))
        if system.deviations:
            rows += [
                row(replace(system, name=f"  {run.name}", runs=[run], estimates={})) for run in system.runs
            ]
    print_table(header + ["brevity penalty", "length ratio"] * ("bleu" in metrics), rows)


def _legend(comparison: "SystemComparison", seeded: bool) -> list[str]:
    from mmt_plugin.evaluation.seeds import SENTENCES
    from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL

    baseline, *others = comparison.systems
    lines = ["± is half the 95% interval."]
    if others:
        lines[0] += f" p is against the first system; * marks p < {SIGNIFICANCE_LEVEL}."
    if seeded:
        lines.append(
            "Several runs give their mean and standard deviation (SD), and a t-test over seeds and sentences."
        )
    if seeded and any(system.p_covers == SENTENCES for system in others):
        lines.append("† marks a p-value with a single run on one side, whose seed it does not cover.")
    randomised = any(len(system.runs) == len(baseline.runs) == 1 for system in others)
    trials = f"{comparison.trials:,} trials of two-sided approximate randomisation, " * randomised
    draws = f"{comparison.resamples:,} bootstrap resamples, {trials}seed {comparison.seed}"
    return [*lines, f"{comparison.sentences:,} sentences, {draws}."]


def _p_cell(p_value: float | None) -> str:
    from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL

    if p_value is None:
        return ""
    return ("*" if p_value < SIGNIFICANCE_LEVEL else "") + ("<0.0001" if p_value < 5e-5 else f"{p_value:.4f}")


def _print_word_f1(comparison: "SystemComparison") -> None:
    click.echo("\nWord F1 by training frequency")
    rows = [
        [buckets[0].label, f"{buckets[0].reference_tokens:,}"]
        + ["-" if bucket.f1 is None else f"{bucket.f1:.1f}" for bucket in buckets]
        for buckets in zip(*(system.word_f1 or [] for system in comparison.systems), strict=True)
    ]
    print_table(["frequency", "reference tokens", *(system.name for system in comparison.systems)], rows)


@click.command("install-meteor")
@click.option(
    "--url", metavar="URL", help="An address or a path of meteor-1.5.tar.gz.  [default: the authors' site]"
)
@click.option("--folder", metavar="DIR", help="Where to put it.  [default: ~/.local/share/mmt/meteor-1.5]")
@click.option("--sha256", metavar="HEX", help="Refuse an archive with another checksum.")
def install_meteor(url: str | None, folder: str | None, sha256: str | None) -> None:
    """Fetch the official METEOR 1.5, check that it runs, and print the jar's path. It needs Java.

    \b
    Examples:
      mmt install-meteor
      mmt install-meteor --url downloads/meteor-1.5.tar.gz
    """
    from mmt_plugin.evaluation import meteor_install
    from mmt_plugin.evaluation.meteor.program import install_folder

    jar = meteor_install.install_meteor(url or meteor_install.RELEASE_URL, folder, sha256)
    if jar.parent != install_folder().resolve():
        click.echo("For `mmt score` to find it there, set METEOR_JAR to this path:", err=True)
    click.echo(jar)
