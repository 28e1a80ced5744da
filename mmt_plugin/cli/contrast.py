"""`mmt contrast`."""

from typing import Any

import click

from mmt_plugin.cli import options
from mmt_plugin.cli.output import print_json, print_table


@click.command()
@click.argument("folder", metavar="DIR", callback=options.existing_folder)
@options.checkpoint
@click.option(
    "--images",
    metavar="DIR",
    callback=options.existing_folder,
    help="The pictures' folder.  [default: images, in DIR or beside it]",
)
@click.option("--allow-missing-images", is_flag=True, help="Score lines that have no picture without one.")
@click.option("--output", metavar="DIR", help="Write the perplexities there: correct.txt and incorrect.txt.")
@options.raw_input
@options.device
@options.user_dir
@options.as_json
def contrast(folder: str, checkpoint: list[str], as_json: bool, **settings: Any) -> None:
    """Find out how often the picture makes a model prefer the right one of two translations.

    DIR has CoMMuTE's layout: src.en, correct.de, incorrect.de and img.order, with the model's languages. They
    hold raw text, in pairs of lines that share a source. A model that ignores the picture gets 50.

    \b
    Example:
      mmt contrast CoMMuTE/en-de --checkpoint model.pt --images CoMMuTE/images
    """
    from mmt_plugin.inference.probe.contrast import contrast as run_contrast

    result = run_contrast(folder, checkpoint, **settings)
    if as_json:
        print_json(result.as_dict())
        return
    shown = {"all": result.overall, "without ties": result.without_ties if result.ties else None}
    rows = [
        [name, f"{found.lines:,}", f"{found.accuracy:.1f}", f"{found.low:.1f} to {found.high:.1f}"]
        for name, found in shown.items()
        if found
    ]
    print_table([result.architecture, "lines", "accuracy", "95% interval"], rows)
    if result.ties:
        click.echo(
            f"\n{result.ties:,} lines are ties, which count as wrong: both translations get one score, as "
            "when they differ only in words that the model does not know."
        )
    click.echo(f"\nA model that ignores the picture gets 50.0{' without ties' if result.ties else ''}.")
