"""`mmt embeddings train`."""

import logging
from dataclasses import asdict
from typing import Any

import click
from click.core import ParameterSource

from mmt_plugin.cli import options
from mmt_plugin.cli.output import print_json
from mmt_plugin.embeddings.pretrain.settings import Settings
from mmt_plugin.settings import settings_of

logger = logging.getLogger(__name__)


@click.command()
@click.option(
    "--corpus",
    metavar="FILE",
    required=True,
    multiple=True,
    help="Text or a Wikipedia pages-articles dump, plain or compressed. Repeat it for several files.",
)
@click.option("--output", metavar="FILE", required=True, help="The vectors, as word2vec text.")
@click.option(
    "--language",
    metavar="CODE",
    help="Lower-case and tokenise as Multi30k is. Tokenised text needs no language, and none splits "
    "any text at white space.",
)
@options.of(Settings)
@click.option(
    "--save-model", metavar="FILE", help="fasttext: also keep the .bin model, for `prepare --oov subword`."
)
@click.option("--temp-dir", metavar="DIR", help="For tokenised text and counts.  [default: beside --output]")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
def train(
    corpus: tuple[str, ...],
    output: str,
    language: str | None,
    save_model: str | None,
    temp_dir: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Pretrain word2vec, GloVe or fastText vectors.

    \b
    Examples:
      mmt embeddings train --method word2vec --corpus train.tok.en --output en.vec
      mmt embeddings train --method glove --language de --memory 16G \\
        --corpus dewiki-latest-pages-articles.xml.bz2 --output glove.de.vec
    """
    from mmt_plugin.embeddings.pretrain.training import train_vectors

    settings, source_of = Settings.of(**given), click.get_current_context().get_parameter_source
    for name, declared in settings_of(Settings).items():
        if source_of(name) is not ParameterSource.DEFAULT and not settings.uses(name):
            logger.warning(f"--{declared.key} has no effect on {settings.method}.")
    summary = train_vectors(corpus, output, settings, language, save_model, temp_dir)
    if as_json:
        used = {name: value for name, value in asdict(settings).items() if settings.uses(name)}
        print_json({"output": output, "model": save_model, **asdict(summary), "language": language, **used})
    else:
        click.echo(
            f"Wrote {summary.words:,} words x {settings.dim} to {output}. They cover "
            f"{summary.covered_tokens / summary.tokens:.1%} of the corpus's {summary.tokens:,} tokens."
        )
