"""The options of the commands that translate with a trained model."""

import click

checkpoint = click.option(
    "--checkpoint", metavar="FILE", required=True, help="From fairseq-train or `mmt export`."
)
beam = click.option("--beam", type=click.IntRange(1, 100), default=1, help="The beam's size.")
max_length = click.option(
    "--max-length",
    type=click.IntRange(1, 10_000),
    help="Of a translation, in tokens.  [default: the checkpoint's limit, which follows the source's length]",
)
device = click.option(
    "--device", metavar="NAME", help="cpu, cuda or cuda:N.  [default: cuda if there is one]"
)
user_dir = click.option("--user-dir", metavar="DIR", help="The folder with the code of a model of your own.")
