"""`mmt embeddings train`."""

import logging
from dataclasses import asdict
from typing import Any

import click

from mmt_plugin.cli.output import print_json
from mmt_plugin.embeddings.pretrain.settings import METHODS, Settings, flag, parse_memory

logger = logging.getLogger(__name__)


@click.command()
@click.option("--method", type=click.Choice(METHODS, case_sensitive=False), required=True)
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
@click.option("--dim", default=Settings.dim, help="Numbers in a vector.")
@click.option("--window", type=int, help="Context words on each side.  [default: 5; glove: 10]")
@click.option("--min-count", default=Settings.min_count, help="Rarer words get no vector.")
@click.option("--epochs", type=int, help="Passes over the corpus.  [default: 5; glove: 25]")
@click.option("--learning-rate", default=Settings.learning_rate, help="The rate at the start.")
@click.option("--threads", type=int, help="Cores to use.  [default: all]")
@click.option("--seed", default=Settings.seed, help="With --threads 1, word2vec and glove repeat exactly.")
@click.option("--negatives", type=int, help="word2vec, fasttext: negative samples a word.  [default: 5]")
@click.option("--x-max", type=float, help="glove: the count that gets full weight.  [default: 100]")
@click.option(
    "--memory",
    metavar="SIZE",
    help="glove: counts beyond this size, such as 512M, go to disk. A bare number is GB.  [default: 4G]",
)
@click.option("--buckets", type=int, help="fasttext: rows for character n-grams.  [default: 2000000]")
@click.option(
    "--save-model", metavar="FILE", help="fasttext: also keep the .bin model, for `prepare --oov subword`."
)
@click.option("--temp-dir", metavar="DIR", help="For tokenised text and counts.  [default: beside --output]")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
def train(
    method: str,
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

    if given["memory"] is not None:
        given["memory"] = parse_memory(given["memory"])
    settings = Settings.of(method, **given)
    for name, value in given.items():
        if value is not None and not settings.uses(name):
            logger.warning(f"{flag(name)} has no effect on {method}.")
    summary = train_vectors(corpus, output, settings, language, save_model, temp_dir)
    if as_json:
        used = {name: value for name, value in asdict(settings).items() if settings.uses(name)}
        print_json({"output": output, "model": save_model, **asdict(summary), "language": language, **used})
    else:
        click.echo(
            f"Wrote {summary.words:,} words x {settings.dim} to {output}. They cover "
            f"{summary.covered_tokens / summary.tokens:.1%} of the corpus's {summary.tokens:,} tokens."
        )
