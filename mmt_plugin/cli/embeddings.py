"""`mmt embeddings`: prepare, train and inspect word vectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from mmt_plugin.cli import options
from mmt_plugin.cli.embeddings_train import train
from mmt_plugin.cli.output import print_json, print_table
from mmt_plugin.embeddings.settings import PrepareSettings
from mmt_plugin.overwriting import reserve_outputs

if TYPE_CHECKING:
    from mmt_plugin.embeddings.inspection import Inspection
    from mmt_plugin.embeddings.prepare import PrepareReport

SHOWN_MISSES = 10
SHOWN_HUBS = 5


@click.group()
def embeddings() -> None:
    """Prepare, train and inspect word vectors.

    \b
    Example:
      mmt embeddings prepare --vectors cc.de.300.vec.gz --dict data-bin/dict.de.txt --output de.vec
    """


embeddings.add_command(train)


@embeddings.command()
@click.option(
    "--vectors",
    required=True,
    multiple=True,
    metavar="FILE",
    help="word2vec, GloVe or fastText: text or binary; plain, gzip, bzip2, xz or zip. "
    "For a joined dictionary, repeat it for each language.",
)
@click.option(
    "--dict", "dictionary", required=True, metavar="FILE", help="fairseq's dictionary, or a word list."
)
@click.option("--output", required=True, metavar="FILE", help="Where to write the vectors, as word2vec text.")
@options.of(PrepareSettings)
@click.option("--report", metavar="FILE", help="Also write the coverage and the settings as JSON.")
@options.as_json
def prepare(
    vectors: tuple[str, ...], dictionary: str, output: str, report: str | None, as_json: bool, **settings: Any
) -> None:
    """Look up, debias and scale a dictionary's vectors.

    The output is for fairseq-train's --encoder-embed-path and --decoder-embed-path. In a dictionary of
    subwords, the pieces that are whole words are looked up as those words.

    \b
    Examples:
      mmt embeddings prepare --vectors glove.840B.300d.zip --dict data-bin/dict.en.txt \\
          --debias abtt --output en.vec
      mmt embeddings prepare --vectors glove.840B.300d.zip --vectors cc.de.300.vec.gz \\
          --dict data-bin/dict.en.txt --dim 128 --output joined.vec
    """
    from mmt_plugin.embeddings.prepare import prepare_vectors

    result = prepare_vectors(vectors, dictionary, output, PrepareSettings(**settings), report)
    if as_json:
        print_json(result.as_json())
    else:
        _print_report(result)


@embeddings.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--dict", "dictionary", metavar="FILE", help="Measure this dictionary's words, not the file's first."
)
@click.option("--limit", default=10_000, help="Words to measure. The time grows with its square.")
@click.option("--neighbors", default=10, help="Nearest words that count for hubness, and that are listed.")
@click.option("--neighbors-of", multiple=True, metavar="WORD", help="List a word's nearest. May be repeated.")
@click.option(
    "--similarity", metavar="PAIRS", help="Spearman's correlation on lines of two words and a score."
)
@click.option("--plot", metavar="FILE", help="Draw the files side by side (.png, .pdf or .svg).")
@options.of(PrepareSettings, "format", "member")
@options.as_json
def inspect(files: tuple[str, ...], plot: str | None, as_json: bool, **settings: Any) -> None:
    """Measure the hubness and isotropy of vector files.

    \b
    Example:
      mmt embeddings inspect raw.vec abtt.vec lc.vec --neighbors-of dog --plot vectors.png
    """
    from mmt_plugin.embeddings.inspection import inspect_vectors

    if plot is not None:
        from mmt_plugin.embeddings.plot import check_plot, plot_inspections

        reserve_outputs(plot)
        check_plot(plot, len(files))
    results = [inspect_vectors(file, **settings) for file in files]
    if as_json:
        print_json({"format_version": 1, "files": [result.as_json() for result in results]})
    else:
        _print_inspections(results)
    if plot is not None:
        plot_inspections(results, plot)


def _shown(word: str) -> str:
    """A word from a file, with anything that a terminal would act on spelt out."""
    return word if word.isprintable() and word else repr(word)


def _print_report(report: "PrepareReport") -> None:
    coverage, found_by, settings = report.coverage, report.found_by, report.settings
    for table in report.tables:
        click.echo(
            f"Read {table.table_words:,} words x {table.dim} from {table.vectors}, "
            f"and took {table.words_taken:,}"
        )
    click.echo(f"Coverage: {coverage}")
    click.echo(
        f"Found as they are: {found_by['exact']:,}; unescaped or composed: {found_by['normalized']:,}; "
        f"in another letter case: {found_by['other_case']:,}"
    )
    if misses := coverage.most_frequent_misses[:SHOWN_MISSES]:
        listed = (_shown(miss.word) + ("" if miss.count is None else f" ({miss.count:,})") for miss in misses)
        click.echo(f"{'Most frequent' if coverage.tokens else 'First'} misses: {', '.join(listed)}")
    if settings.oov == "subword":
        click.echo(f"Built from character n-grams: {report.from_subwords:,}")
    before = " and ".join(f"{table.length_before:.3g}" for table in report.tables)
    click.echo(f"Debiasing: {settings.debias}. Mean length: {before} before, {report.length_after:.3g} after")
    click.echo(f"Wrote {coverage.words + 1:,} vectors of {report.dim} dimensions to {report.output}")
    for suggestion in report.suggestions:
        click.echo(suggestion)


def _print_inspections(results: Sequence["Inspection"]) -> None:
    header = ["file", "words", "dim", "length", "hubness", "mean cosine", "isotropy"]
    header += ["variance top 1", "top 3", "top 10", *(["Spearman", "pairs"] if results[0].similarity else [])]
    print_table(header, map(_figures, results))
    click.echo()
    hubs = (", ".join(f"{_shown(hub.word)} ({hub.count})" for hub in r.hubs[:SHOWN_HUBS]) for r in results)
    print_table(["file", "worst hubs"], zip((r.file for r in results), hubs, strict=True), text_columns=2)
    for word in results[0].neighbors_of:
        rows = []
        for result in results:
            nearest = [f"{_shown(near.word)} ({near.cosine:.2f})" for near in result.neighbors_of[word] or []]
            rows.append([result.file, ", ".join(nearest) or "(not in this file)"])
        click.echo()
        print_table(["file", f"nearest to {_shown(word)}"], rows, text_columns=2)
    for result in results:
        if result.left_out:
            click.echo(
                f"{result.file}: left out {result.left_out:,} words without a vector of their own.",
                err=True,
            )


def _figures(result: "Inspection") -> list[str]:
    words = f"{result.words:,}" + (f" of {result.table_words:,}" if result.words < result.table_words else "")
    row = [result.file, words, str(result.dim), f"{result.mean_length:.3g}", f"{result.hubness:.2f}"]
    row += [f"{round(result.mean_cosine, 3) + 0:.3f}", f"{result.isotropy:.3f}"]
    row += [f"{sum(result.explained_variance[:top]):.1%}" for top in (1, 3, 10)]
    if similarity := result.similarity:
        row.append("-" if similarity.spearman is None else f"{similarity.spearman:.3f}")
        row.append(f"{similarity.pairs_found:,} of {similarity.pairs:,}")
    return row
