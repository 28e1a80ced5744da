"""`mmt translate`."""

import json
from pathlib import Path
from typing import Any

import click

from mmt_plugin.cli import options
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.settings import TranslateSettings
from mmt_plugin.files import write_text
from mmt_plugin.overwriting import protect, reserve_outputs

MAX_PLOTS = 1000


@click.command()
@click.argument("text", required=False)
@options.checkpoint
@click.option("--image", metavar="FILE", help="TEXT's picture.")
@click.option(
    "--input",
    "source",
    metavar="FILE",
    callback=options.existing_file,
    help="Lines of text<TAB>picture, or a TSV or CSV table with a header; - is standard input.",
)
@click.option(
    "--images",
    metavar="DIR",
    help="The folder of --input's pictures.  [default: this one, or the file's own]",
)
@options.allow_missing_images
@click.option("--output", metavar="FILE", help="Write the translations there.  [default: standard output]")
@click.option(
    "--plot",
    metavar="FILE",
    help="Draw the attention: .png, .svg or .pdf. Several lines give FILE-1.png and so on.",
)
@click.option("--replace-unknown", is_flag=True, help="Copy the attended source word in place of <unk>.")
@options.of(TranslateSettings)
@click.option("--detokenize/--no-detokenize", default=True, help="Detokenise the translation.")
@options.raw_input
@options.device
@options.user_dir
@click.option("--json", "as_json", is_flag=True, help="Print JSON for programs, with tokens and scores.")
def translate(
    text: str | None,
    checkpoint: list[str],
    image: str | None,
    source: str | None,
    images: str | None,
    image_features: str | None,
    output: str | None,
    plot: str | None,
    replace_unknown: bool,
    beam: int | None,
    max_length: int | None,
    nbest: int | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Translate raw text: the sentence TEXT, or each line of --input.

    The checkpoint says how to tokenise the text and how to compute the picture's features.

    \b
    Examples:
      mmt translate --checkpoint model.pt --image dog.jpg "A dog runs." --plot attention.png
      mmt translate --checkpoint model.pt --input captions.tsv --output captions.de
      mmt translate --checkpoint seed1.pt --checkpoint seed2.pt --nbest 3 --image dog.jpg "A dog runs."
    """
    from mmt_plugin.evaluation.rare_words import plot_format
    from mmt_plugin.features.extract.pictures import PictureFolder, open_picture

    if (text is None) == (source is None):
        raise InputError("Give either one sentence in quotes, or a file in --input.")
    if (image and source) or (images and not source):
        raise InputError(
            "--image goes with one sentence. --input has text<TAB>picture lines, and takes --images."
        )
    if plot:
        plot_format(plot)
    # Wrong paths are reported before torch is imported, which takes seconds.
    if image and not Path(image).exists():
        open_picture(image, draft=True)
    if images:
        PictureFolder(images)
    from mmt_plugin.inference.input_lines import read_input
    from mmt_plugin.inference.translator import Translator
    from mmt_plugin.prepare.input.columns import Columns
    from mmt_plugin.prepare.input.table import has_header, read_table

    translator = Translator(checkpoint, **settings)
    texts, pictures = [text or ""], [Path(image) if image else None]
    if source is not None:
        protect("/dev/stdin" if source == "-" else None)
        columns = Columns(*translator.languages)
        table = read_table(Path(source), columns) if has_header(Path(source), columns) else None
        texts, pictures = read_input(
            source,
            images,
            table,
            needs_pictures=translator.reads_pictures and not image_features,
            allow_missing_images=translator.allow_missing_images,
        )
    plots = _plot_paths(plot, len(texts)) if plot else []
    reserve_outputs(output, *plots)
    results = translator.translate_all(
        texts,
        pictures,
        image_features=image_features,
        beam=beam,
        nbest=nbest,
        max_length=max_length,
        replace_unknown=replace_unknown,
        attention=bool(plot),
        show_progress=True,
    )
    if as_json:
        plain = {"format_version": 1, "translations": [result.as_dict() for result in results]}
        printed = json.dumps(plain, indent=2, ensure_ascii=False) + "\n"
    elif nbest:
        printed = "".join(
            f"{number}\t{'' if each.score is None else format(each.score, '.4f')}\t{each}\n"
            for number, result in enumerate(results, 1)
            for each in result.nbest or [result]
        )
    else:
        printed = "".join(f"{result}\n" for result in results)
    if output:
        write_text(output, printed)
    else:
        click.echo(printed, nl=False)
    for result, path in zip(results, plots, strict=False):
        if result.source_tokens or len(results) == 1:
            result.plot(path)
            click.echo(f"Wrote {path}", err=True)


def _plot_paths(plot: str, lines: int) -> list[Path]:
    if lines > MAX_PLOTS:
        raise InputError(
            f"--plot draws one file a line, at most {MAX_PLOTS:,}, and there are {lines:,}. Give fewer."
        )
    path, digits = Path(plot), len(str(lines))
    return (
        [path] if lines == 1 else [path.with_stem(f"{path.stem}-{n:0{digits}}") for n in range(1, lines + 1)]
    )
