"""`mmt score` and `mmt install-meteor`."""

from typing import TYPE_CHECKING, Any

import click

from mmt_plugin.cli import options
from mmt_plugin.cli.output import print_json, print_table
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.hypotheses import SUBWORD_KINDS
from mmt_plugin.evaluation.settings import ScoreSettings
from mmt_plugin.overwriting import reserve_outputs

if TYPE_CHECKING:
    from mmt_plugin.evaluation.comparison import SystemComparison

DEFAULT_PLOT = "word-f1.png"


class _ScoreCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep a bare --remove-bpe from taking the file after it for its value."""
        words = [
            "--remove-bpe=auto" if word == "--remove-bpe" and following not in SUBWORD_KINDS else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, words)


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
    "--language",
    metavar="CODE",
    help="The references' language, such as de or zh, for the tokeniser and METEOR.",
)
@click.option(
    "--remove-bpe",
    metavar="[KIND]",
    help="Join subwords: subword_nmt (or '@@ ') or sentencepiece. Alone, it goes by the marks in the file.",
)
@options.of(ScoreSettings)
@click.option(
    "--train-text", metavar="FILE", help="The training text's target side: adds word F1 by frequency."
)
@click.option(
    "--plot", metavar="FILE", help=f"Word F1's plot: .png, .svg or .pdf.  [default: {DEFAULT_PLOT}]"
)
@click.option("--no-plot", is_flag=True, help="Write no plot.")
@options.as_json
def score(
    hypotheses: tuple[str, ...],
    references: tuple[str, ...],
    train_text: str | None,
    plot: str | None,
    no_plot: bool,
    no_meteor: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score translations with BLEU, chrF and METEOR.

    HYP is plain text or fairseq-generate's output as it is; - is standard input. With several, each gets
    a 95% interval and a two-sided p-value against the first.

    \b
    Examples:
      mmt score out.txt --reference test.de --language de
      mmt score nmt.txt vagnet.txt --reference test.de --language de --train-text train.de
    """
    from mmt_plugin.evaluation.rare_words import plot_format, plot_word_f1
    from mmt_plugin.evaluation.score_files import score_files

    if plot and (no_plot or train_text is None):
        raise InputError("--plot draws word F1 by training frequency: give --train-text, and not --no-plot.")
    if train_text is not None and not no_plot:
        plot = plot or DEFAULT_PLOT
        plot_format(plot)
        reserve_outputs(plot)
    comparison = score_files(hypotheses, *references, meteor=not no_meteor, train_text=train_text, **settings)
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
    from mmt_plugin.evaluation.metrics import METRIC_TITLES
    from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL

    header = ["system"]
    for metric in comparison.signatures:
        header += [METRIC_TITLES[metric], "p"] if comparison.resamples else [METRIC_TITLES[metric]]
    rows = []
    for system in comparison.systems:
        row = [system.name]
        for metric, found in system.scores.items():
            if estimate := system.estimates.get(metric):
                row += [f"{found.value:.2f} ± {estimate.margin:.2f}", _p_cell(estimate.p_value)]
            else:
                row.append(f"{found.value:.2f}")
        rows.append(row)
    print_table(header, rows)
    click.echo()
    if comparison.resamples:
        click.echo(
            f"± is half the 95% interval. p is against the first system; * marks p < {SIGNIFICANCE_LEVEL}.\n"
            f"{comparison.sentences:,} sentences, {comparison.resamples:,} bootstrap resamples, "
            f"{comparison.trials:,} trials of two-sided approximate randomisation, seed {comparison.seed}."
        )
    for metric, signature in comparison.signatures.items():
        click.echo(f"{METRIC_TITLES[metric]:<7}{signature}")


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
