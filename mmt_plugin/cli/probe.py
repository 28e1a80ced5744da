"""`mmt probe`."""

from typing import TYPE_CHECKING, Any

import click

from mmt_plugin.cli import options
from mmt_plugin.cli.output import print_json, print_table
from mmt_plugin.evaluation.settings import ComparingSettings, ProbeSettings
from mmt_plugin.text.colors import COLORS

if TYPE_CHECKING:
    from mmt_plugin.inference.probe.findings import Findings
    from mmt_plugin.inference.probe.retrieval import Retrieval


@click.command()
@click.argument("data", callback=options.existing_folder)
@options.checkpoint
@click.option("--split", metavar="NAME", default="test", help="The split of DATA to translate.")
@click.option(
    "--reference",
    metavar="FILE",
    callback=options.existing_file,
    help="Its translations.  [default: the split's own target side]",
)
@click.option("--image-features", metavar="FILE", help="Its features.  [default: {data}/{split}.features.h5]")
@options.allow_missing_images
@click.option("--output", metavar="DIR", help="Keep the translations of every row there.")
@options.of(ComparingSettings)
@options.of(ProbeSettings)
@click.option("--meteor-jar", metavar="FILE", help="meteor-1.5.jar. It implies --meteor.")
@options.device
@options.user_dir
@options.as_json
def probe(
    data: str, checkpoint: list[str], mask_source: tuple[str, ...], as_json: bool, **settings: Any
) -> None:
    """Find out whether a model uses the picture.

    Translates a split of the binarised folder DATA with the right pictures, with shuffled ones and with none,
    and again with source words hidden. It gives BLEU, chrF and the share of hidden colours that are named
    correctly. For a model with a shared space it also finds each sentence's picture.

    \b
    Examples:
      mmt probe data-bin --checkpoint checkpoints/checkpoint_best.pt
      mmt probe data-bin --checkpoint model.pt --split valid --mask-source colors --mask-source after:6
    """
    from mmt_plugin.inference.probe import probe as run_probe

    findings = run_probe(data, checkpoint, masks=mask_source, **settings)
    if as_json:
        print_json(findings.as_dict())
        return
    where = f"{findings.sentences:,} sentences of `{findings.split}`"
    click.echo(f"{findings.architecture} on {where}, at beam {findings.settings['beam']}\n")
    _print_scores(findings)
    if findings.retrieval:
        _print_retrieval(findings.retrieval)
    click.echo(f"\n{findings.verdict}")


def _print_scores(findings: "Findings") -> None:
    from mmt_plugin.evaluation.metrics import METRIC_TITLES
    from mmt_plugin.inference.probe.findings import WHOLE_SOURCE, format_p

    has_colors = any(condition.hidden_colors for condition in findings.conditions)
    header = [
        "source",
        "pictures",
        *(c for m in findings.signatures for c in (METRIC_TITLES[m], "p")),
        "changed",
        *["colours", "p"] * has_colors,
    ]
    rows = []
    for condition in findings.conditions:
        source = (
            "whole"
            if condition.mask == WHOLE_SOURCE
            else f"{condition.mask} ({condition.hidden:.1f}% hidden)"
        )
        for pictures in ("right", "shuffled", "none"):
            outcome = getattr(condition, pictures)
            row = [source if outcome is condition.right else "", pictures]
            for metric, value in outcome.scores.items():
                row += [f"{value:.2f}", format_p(outcome.p_values[metric]) if outcome.p_values else ""]
            row.append(f"{outcome.changed:.1f}%" if outcome.p_values else "")
            if condition.hidden_colors:
                row.append(f"{outcome.color_accuracy:.1f}% of {condition.hidden_colors:,}")
                row.append(format_p(outcome.color_p_value) if outcome.color_p_value else "")
            rows.append(row)
    print_table(header, rows, text_columns=2)
    click.echo(f"\nBLEU: {findings.signatures['bleu']}")
    if has_colors:
        click.echo("colours: of those in the references that the source lacks, the share that is named.")
    elif findings.conditions[0].hidden_colors is None:
        click.echo(f"There is no colour accuracy: both languages must be among {', '.join(COLORS)}.")
    if findings.translates_with_picture:
        settings = findings.settings
        click.echo(
            f"shuffled: no line keeps its picture (the mean over --shuffles {settings['shuffles']}).\n"
            "p and changed: against the right pictures "
            f"(permutation test, {settings['trials']:,} trials, seed {settings['seed']})."
        )
    else:
        click.echo("The model takes no picture when it translates, so one run gives all three rows.")


def _print_retrieval(retrieval: "Retrieval") -> None:
    click.echo(f"\nFinding each sentence's picture among {retrieval.pictures:,}\n")
    rows = [
        [name, *(f"{value:.1f}%" for value in recall.values()), f"{rank:g}"]
        for name, recall, rank in (
            ("model", retrieval.recall, retrieval.median_rank),
            ("chance", retrieval.chance, (retrieval.pictures + 1) / 2),
        )
    ]
    print_table(["", *(f"recall@{k}" for k in retrieval.recall), "median rank"], rows)
