"""`mmt features`: extract, import and describe image features."""

import logging
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from mmt_plugin.cli.options import existing_file
from mmt_plugin.cli.output import print_json
from mmt_plugin.errors import InputError
from mmt_plugin.features.origin import PRESETS, Origin

if TYPE_CHECKING:
    from mmt_plugin.features.report import FeatureReport
    from mmt_plugin.features.spec import FeatureSpec
    from mmt_plugin.features.store import FeatureFile

logger = logging.getLogger(__name__)

_output = click.option("--output", required=True, metavar="FILE", help="Such as DATA/train.features.h5.")
_text = click.option(
    "--text",
    metavar="FILE",
    help="The source text, raw or tokenised. Training then notices another split's file.",
)
_allow_missing = click.option(
    "--allow-missing-images", is_flag=True, help="Mark lines without a usable picture instead of stopping."
)


@click.group()
def features() -> None:
    """Extract, import and describe image features.

    \b
    Example:
      mmt features extract --images flickr30k/ --list train.txt --output data-bin/train.features.h5
    """


@features.command()
@click.option("--images", required=True, metavar="DIR", help="The folder of pictures.")
@click.option("--list", "picture_list", required=True, metavar="FILE", help="Each line's picture name.")
@_output
@_text
@click.option(
    "--kinds",
    multiple=True,
    metavar="KINDS",
    help="global (one vector a picture), spatial (its regions; 100 to 200 times as large), or both."
    "  [default: both, or the one that the model of --like reads]",
)
@click.option(
    "--weights",
    metavar="NAME",
    help="Any timm model (timm/vit_small_patch16_224.augreg_in21k_ft_in1k), a torchvision name "
    "(IMAGENET1K_V1), a local file or folder, or random:SEED for untrained ones."
    "  [default: timm/resnet50.a1_in1k, or the usual ones of --backbone]",
)
@click.option(
    "--backbone",
    metavar="NAME",
    help="A timm architecture, such as resnet18 or vit_small_patch16_224."
    "  [default: the one that the weights are for, or resnet50]",
)
@click.option(
    "--preprocessing",
    metavar="TEXT",
    help="Such as 'resize=256 crop=224 interpolation=bilinear'.  [default: the weights' own]",
)
@click.option(
    "--like",
    metavar="CHECKPOINT",
    callback=existing_file,
    help="Take the backbone, weights and crop of this model's training features.",
)
@_allow_missing
@click.option("--batch-size", type=click.IntRange(1, 4096), help="[default: 4 on a CPU, 64 on a GPU]")
@click.option(
    "--device", metavar="NAME", help="cpu, cuda, cuda:1 and so on.  [default: cuda if there is one]"
)
def extract(kinds: tuple[str, ...], like: str | None, **options: Any) -> None:
    """Compute the features of a split's pictures with a ResNet, a ViT or any other timm model.

    A name in the list may end in #xywh=X,Y,W,H to mean that region of the picture.
    If it is interrupted, the same command resumes it.

    \b
    Examples:
      mmt features extract --images flickr30k/ --list train.txt --text train.en \\
        --output data-bin/train.features.h5
      mmt features extract --images new/ --list new.txt --like model.pt --output new.h5
    """
    from mmt_plugin.features.extract import extract_features

    spec = None if like is None else _training_features(like)
    asked = " ".join(kinds or [spec.kind if spec else "both"]).replace("both", "global,spatial")
    _announce(extract_features(kinds=asked.replace(",", " ").split(), like=spec, **options))


def _training_features(path: str) -> "FeatureSpec":
    import mmt_plugin.inference  # noqa: F401 (it imports fairseq, which would otherwise turn on debug logging)
    from mmt_plugin.checkpoint.reading import Checkpoint

    checkpoint = Checkpoint.read(path)
    if not checkpoint.record.features:
        raise InputError(
            f"{path} was trained without pictures ({checkpoint.architecture}), so it names no backbone. "
            "Give another checkpoint in --like, or leave it out."
        )
    return checkpoint.record.features


def _grid(context: click.Context, parameter: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{0,5})(?: ?[xX×, ] ?([1-9]\d{0,5}))?", value.strip())):
        raise click.BadParameter("write the height and width, such as 14x14")
    return int(match[1]), int(match[2] or match[1])


@features.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE [FILE]")
@_output
@click.option(
    "--list",
    "picture_list",
    metavar="FILE",
    help="Each line's picture name. It selects and orders rows that have names, and names those without.",
)
@click.option("--names", metavar="FILE", help="Each row's picture name, so that --list can select from them.")
@_text
@click.option(
    "--key", "keys", multiple=True, metavar="NAME", help="An array to take from a file with several."
)
@click.option(
    "--layout",
    type=click.Choice(["global", "channels-first", "channels-last"]),
    help="How a picture's values are arranged, where the shape does not tell.",
)
@click.option("--grid", callback=_grid, metavar="HxW", help="The grid that the regions form, such as 14x14.")
@click.option(
    "--channels", type=click.IntRange(1), help="A region's size, for flattened regions without a grid."
)
@click.option("--preset", type=click.Choice(list(PRESETS)), help="Record the origin of a published set.")
@click.option("--backbone", metavar="NAME", help="Record the network that made the features.")
@click.option("--weights", metavar="NAME", help="Record its weights: their published name, or their file.")
@click.option(
    "--preprocessing", metavar="TEXT", help="Record its preprocessing, such as 'resize=256 crop=224'."
)
@_allow_missing
def import_(backbone: str | None, weights: str | None, preprocessing: str | None, **options: Any) -> None:
    """Convert other people's features to a feature file.

    FILE is .npy, .npz, HDF5, MATLAB, torch or safetensors, or a folder with one for each picture. Two files,
    one of pooled features and one of regions, are merged.

    \b
    Example:
      mmt features import train-resnet50-avgpool.npy train-resnet50-res4f_relu.npy \\
        --preset multi30k --list train.txt --text train.en --output data-bin/train.features.h5
    """
    from mmt_plugin.features.convert import import_features

    _announce(import_features(origin=Origin.from_flags(backbone, weights, preprocessing), **options))


@features.command()
@click.argument("path", metavar="FILE")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with all faulty rows.")
def info(path: str, as_json: bool) -> None:
    """Describe a feature file, and check every row.

    NaN or overflow ends with status 2, as training would stop at it. Rows of zeros give a warning.

    \b
    Example:
      mmt features info data-bin/train.features.h5
    """
    from mmt_plugin.features.report import describe_features
    from mmt_plugin.features.store import FeatureFile

    file = FeatureFile(path)
    report = describe_features(file)
    if as_json:
        print_json({**asdict(report), "usable": report.usable})
    else:
        _print_report(report, file)
    for kind, found in report.kinds.items():
        if found.zero_rows:
            logger.warning("%s: `%s` is all zeros in %s.", path, kind, _name_rows(file, found.zero_rows))
    faults = [
        f"`{kind}` holds {fault} in {_name_rows(file, rows)}"
        for kind, found in report.kinds.items()
        for fault, rows in (("NaN", found.nan_rows), ("values that overflow float16", found.overflow_rows))
        if rows
    ]
    if faults:
        raise InputError(f"{path}: {'; '.join(faults)}. Make the file again.")


def _name_rows(file: "FeatureFile", rows: list[int], limit: int = 10) -> str:
    more = f" and {len(rows) - limit:,} more (see --json)" if len(rows) > limit else ""
    return ", ".join(file.name_row(row) for row in rows[:limit]) + more


def _print_report(report: "FeatureReport", file: "FeatureFile") -> None:
    from mmt_plugin.features.store import times

    facts = [
        ("file", f"{report.path}, {report.bytes / 1e6:,.1f} MB"),
        ("lines", f"{report.lines:,}; {report.lines_without_picture:,} without a picture"),
        ("pictures", f"{report.pictures:,}; " + (f"the first is {file.ids[0]}" if file.ids else "no names")),
        ("text", "recorded" if report.has_lengths or report.has_sentences else "not recorded (--text)"),
        *((key, value or "unknown") for key, value in asdict(report.origin).items()),
    ]
    for kind, found in report.kinds.items():
        grid = f", grid {times(report.grid)}" if report.grid and kind == "spatial" else ""
        facts.append((kind, f"{times(found.shape)}, {found.dtype}{grid}"))
        if found.mean is not None:
            facts.append(
                ("", f"values from {found.minimum:.4g} to {found.maximum:.4g}, mean {found.mean:.4g}")
            )
        counts = map(len, (found.nan_rows, found.overflow_rows, found.zero_rows))
        facts.append(("", "faulty rows: {:,} NaN, {:,} overflow, {:,} all-zero".format(*counts)))
    for key, value in facts:
        click.echo(f"{key:<15}{value}")


def _announce(file: "FeatureFile") -> None:
    from mmt_plugin.features.store import times

    shapes = ", ".join(f"{kind} {times(file.shape(kind))}" for kind in file.kinds)
    click.echo(f"Wrote {file.path}: {file.lines:,} lines, {file.pictures:,} pictures; {shapes}.")
