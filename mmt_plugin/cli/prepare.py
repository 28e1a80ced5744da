"""`mmt prepare`."""

from typing import TYPE_CHECKING, Any

import click

from mmt_plugin.cli import options
from mmt_plugin.cli.output import print_table
from mmt_plugin.prepare import prepare_data
from mmt_plugin.prepare.settings import PictureSettings, TextSettings
from mmt_plugin.settings import settings_of

if TYPE_CHECKING:
    from mmt_plugin.prepare.summary import Summary


@click.command()
@click.option("-s", "--source-lang", metavar="CODE", help="Such as en.")
@click.option("-t", "--target-lang", metavar="CODE", help="Such as de.")
@click.option("--train", multiple=True, metavar="FILE", help="A table or a prefix. Repeat it for several.")
@click.option("--valid", multiple=True, metavar="[NAME=]FILE", help="The validation set.")
@click.option("--test", multiple=True, metavar="[NAME=]FILE", help="A test set, which may lack its target.")
@click.option("--output", required=True, metavar="DIR", help="The data folder to make.")
@click.option(
    "--columns",
    metavar="NAMES",
    help="The order in tables without a header, from source, target, image, x, y, width, height, and - to "
    "ignore a column.  [default: source,target,image]",
)
@click.option(
    "--like", metavar="CHECKPOINT", help="Use this model's preprocessing, dictionaries and backbone."
)
@options.of(TextSettings)
@options.of(PictureSettings)
def prepare(columns: str | None, **given: Any) -> None:
    """Make a data folder from raw text and pictures.

    A table is TSV or CSV, with columns named by language code (or source and target) and image. A prefix such
    as `train` stands for train.en, train.de and train.images. If it is interrupted, the same command
    resumes it.

    \b
    Examples:
      mmt prepare -s en -t de --train train.tsv --valid valid.tsv --test test.tsv \\
        --images pictures/ --output data-bin
      mmt prepare --like model.pt --test new.csv --images pictures/ --output new-bin
    """
    text = TextSettings(**{name: given.pop(name) for name in settings_of(TextSettings)})
    pictures = PictureSettings(**{name: given.pop(name) for name in settings_of(PictureSettings)})
    order = (columns or "").replace(",", " ").split()
    _print_summary(prepare_data(columns=order, text=text, pictures=pictures, **given))


def _print_summary(summary: "Summary") -> None:
    print_table(
        (
            "split",
            "lines",
            "mean tokens (src / tgt)",
            "longest",
            "unseen tokens",
            "no picture",
            "also in training",
        ),
        [
            (
                split.name,
                f"{split.lines:,}",
                " / ".join(f"{length:.1f}" for length in split.mean_lengths),
                f"{split.longest:,}",
                f"{split.unseen:.2f}%",
                *(
                    "-" if count is None else f"{count:,}"
                    for count in (split.without_picture, split.in_training)
                ),
            )
            for split in summary.splits
        ],
    )
    click.echo(f"\nText: {summary.tokens}.\nFeatures: {summary.features or 'none'}.")
    for split in summary.splits:
        if split.in_training:
            click.echo(
                f"{split.in_training:,} of the {split.lines:,} lines of {split.name} also occur in training."
            )
        if len(split.mean_lengths) == 1:
            click.echo(f"{split.name} has no translations, so it can be translated but not scored.")
    click.echo(f"\nNext:\n  {summary.next_command}")
