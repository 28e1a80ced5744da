"""The options that `mmt score` and `mmt probe` share."""

import click

tokenize = click.option(
    "--tokenize",
    metavar="NAME",
    help="sacreBLEU's tokeniser: none, 13a, intl, char, zh, ja-mecab and the rest.  "
    "[default: none for tokenised references, else sacreBLEU's for the language]",
)
lowercase = click.option("--lowercase", is_flag=True, help="Ignore letter case.")
force = click.option(
    "--force", is_flag=True, help="Score even if the references seem to be other text, or prepared otherwise."
)
