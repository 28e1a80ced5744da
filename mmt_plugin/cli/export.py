"""`mmt export`."""

import click

from mmt_plugin.checkpoint.paths import checkpoint_paths
from mmt_plugin.cli import options
from mmt_plugin.cli.output import print_json
from mmt_plugin.errors import InputError


@click.command()
@click.argument("checkpoints", metavar="CHECKPOINT...", nargs=-1, required=True)
@click.option("--output", metavar="FILE", help="The checkpoint to write.")
@click.option("--half", is_flag=True, help="Store the weights in float16: half the size, slightly rounded.")
@click.option(
    "--dictionaries",
    metavar="DIR",
    help="Write the dictionaries there, for fairseq-preprocess and -interactive.",
)
@options.user_dir
@click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")
def export(
    checkpoints: tuple[str, ...],
    output: str | None,
    half: bool,
    dictionaries: str | None,
    user_dir: str | None,
    as_json: bool,
) -> None:
    """Write one small checkpoint to share: no optimiser state and no local paths.

    Several checkpoints of one run are averaged.

    \b
    Examples:
      mmt export checkpoints/checkpoint_best.pt --output model.pt
      mmt export checkpoints/checkpoint{18,19,20}.pt --output average.pt
      mmt export model.pt --dictionaries data-bin
    """
    if not output and not dictionaries:
        raise InputError("Give the file to write in --output, or a folder in --dictionaries.")
    paths = checkpoint_paths(checkpoints)  # before torch is imported, which takes seconds
    from mmt_plugin.inference.export import export_checkpoint, export_dictionaries

    files = [str(path) for path in export_dictionaries(paths[0], dictionaries)] if dictionaries else []
    done = export_checkpoint(paths, output, half=half, user_dir=user_dir) if output else None
    if as_json:
        described = {**vars(done), "path": str(done.path)} if done else None
        print_json({"format_version": 1, "checkpoint": described, "dictionaries": files})
        return
    if done:
        mean = f", the mean of {done.checkpoints} checkpoints" if done.checkpoints > 1 else ""
        sizes = f"{done.parameters:,} parameters, {done.size / 1e6:.3g} MB"
        click.echo(f"{done.path}: {done.architecture}{mean}, {sizes}")
    for file in files:
        click.echo(file)
