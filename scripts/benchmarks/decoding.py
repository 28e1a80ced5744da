"""Decoding speed through `fairseq-generate`, against fairseq's stock models and CTranslate2."""

import importlib.util
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from mmt_plugin.cli.output import print_table

from .corpus import dictionary_size, sentence_lengths, workspace, write_features
from .families import FAMILY_OF, GRUS, TRANSFORMERS
from .measure import device, measure, multiplication_rate, program, spread
from .training import DATA_HELP, ONE_PASS, PLUGIN, fairseq_train

BATCH, LONGEST = 128, 50  # sentences and tokens, on every side
SEARCH = ["--batch-size", BATCH, "--max-len-b", LONGEST, "--required-batch-size-multiple", 1]
CheckpointFile = click.Path(exists=True, dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Decoding:
    sentences: float  # a second, by a timer around the search
    seconds: float | None  # of the whole command, start-up included
    translations: list[list[str]]


# By name, a function from a beam size to a run. The first is the baseline.
Contenders = dict[str, Callable[[int], Decoding]]


def _decode(data: Path, checkpoint: Path, flags: list[object], beam: int) -> Decoding:
    # Stock checkpoints too need the plugin, which lets torch read them. It leaves their search alone.
    command = [program("fairseq-generate"), data, *PLUGIN, "--path", checkpoint]
    run = measure([*command, *SEARCH, "--beam", beam, *flags])
    speed = float(re.findall(r"\(([\d.]+) sentences/s", run.output)[0])
    lines = sorted(
        re.findall(r"^H-(\d+)\t.*\t(.*)$", run.output, re.MULTILINE), key=lambda line: int(line[0])
    )
    return Decoding(speed, run.seconds, [text.split() for _, text in lines])


def _trained(data: Path, folder: Path, updates: int, *flags: object) -> Path:
    click.echo(f"Making a checkpoint of {folder.name}", err=True)
    fairseq_train(data, *flags, "--max-update", updates, "--save-dir", folder)
    return folder / "checkpoint_last.pt"


def _twin(data: Path, folder: Path, original: Path, *flags: object) -> Path:
    """Another Transformer with the original's weights. Its gate is shut, so it writes the same words."""
    import torch

    from mmt_plugin.checkpoint.reading import Checkpoint

    path = _trained(data, folder, 1, *flags, "--max-tokens", 512)
    state = torch.load(path, "cpu", weights_only=False)
    state["model"].update(Checkpoint.read(original).weights)
    state["model"].get("encoder.fusion.gate.bias", torch.empty(0)).fill_(-30)
    torch.save(state, path)
    return path


def _transformers(data: Path, scratch: Path, ours: Path) -> Contenders:
    for split in ("train", "test"):
        lines = len(sentence_lengths(data, split)[0])
        write_features(scratch / f"{split}.h5", lines, min(lines, 1000), TRANSFORMERS.regions)
    features: list[object] = ["--image-features", scratch / "{split}.h5"]
    flags = [*PLUGIN, *features]
    pieces = [*features, "--post-process", "none"]
    stock = _twin(data, scratch / "transformer", ours, *TRANSFORMERS.baseline(data))
    contenders: Contenders = {"transformer": partial(_decode, data, stock, [])}
    for arch in TRANSFORMERS.architectures:
        twin = (
            ours if arch == "nmt_transformer" else _twin(data, scratch / arch, ours, *flags, "--arch", arch)
        )
        contenders[arch] = partial(_decode, data, twin, pieces)
    if importlib.util.find_spec("ctranslate2"):
        from .peer import Peer

        peer = Peer(data, stock, scratch / "ctranslate2")
        contenders["CTranslate2"] = lambda beam: Decoding(*peer.translate(beam, BATCH, LONGEST))
    return contenders


def _rows(contenders: Contenders, beam: int, repeats: int, data: Path) -> list[list[str]]:
    rounds = [[decode(beam) for decode in contenders.values()] for _ in range(repeats)]
    baseline, rows = [runs[0] for runs in rounds], []
    source, rate = sentence_lengths(data, "test")[0].mean(), multiplication_rate("fp32")
    for name, runs in zip(contenders, zip(*rounds, strict=True), strict=True):
        pairs, lines = list(zip(runs, baseline, strict=True)), runs[0].translations
        speed, target = statistics.median(run.sentences for run in runs), statistics.mean(map(len, lines))
        whole = [stock.seconds / run.seconds for run, stock in pairs if run.seconds and stock.seconds]
        share = ""
        if name in FAMILY_OF and rate:  # at the least: each of the beam's rows, until the best one ends
            products = FAMILY_OF[name].operations(name, source, 1 + beam * target, dictionary_size(data))
            share = f"{2 * products * speed / rate:.0%}"
        equal = sum(ours == theirs for ours, theirs in zip(lines, baseline[0].translations, strict=True))
        ratio = spread([run.sentences / stock.sentences for run, stock in pairs])
        with_start = f"{statistics.median(whole):.2f}" if whole else ""
        rows.append([name, f"{beam}", f"{speed:.0f}", ratio, with_start, f"{target:.1f}", f"{equal}", share])
    return rows


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), help=DATA_HELP)
@click.option(
    "--checkpoint", type=CheckpointFile, help="A trained nmt_transformer or nmt_gru of default size."
)
@click.option("--baseline", type=CheckpointFile, help="A trained stock lstm, to compare nmt_gru with.")
@click.option("--updates", default=450, type=click.IntRange(1), help="For a model that has to be trained.")
@click.option("--beam", "beams", multiple=True, default=[1, 5], type=click.IntRange(1))
@click.option("--repeats", default=3, type=click.IntRange(1), help="Rounds of all runs.")
def decode(
    data: Path | None,
    checkpoint: Path | None,
    baseline: Path | None,
    updates: int,
    beams: tuple[int, ...],
    repeats: int,
) -> None:
    """The test split, with the checkpoint's family of models, or else with both.

    A search takes as long as its translations are, so a model without a checkpoint is trained briefly.
    """
    from mmt_plugin.checkpoint.reading import Checkpoint

    given = Checkpoint.read(checkpoint).architecture if checkpoint else None
    if given not in (None, "nmt_transformer", "nmt_gru"):
        raise click.UsageError(f"--checkpoint is a {given}. Give an nmt_transformer or an nmt_gru.")
    with workspace(data) as (scratch, data):

        def trained(arch: str, *flags: object) -> Path:
            return _trained(data, scratch / arch, updates, *flags, "--arch", arch, "--lr", 0.002)

        families: list[Contenders] = []
        if given != "nmt_gru":
            ours = checkpoint or trained("nmt_transformer", *PLUGIN, *ONE_PASS, "--warmup-updates", 100)
            families.append(_transformers(data, scratch, ours))
        if given != "nmt_transformer":
            paths = {"lstm": baseline or trained("lstm", *GRUS.baseline(data))}
            paths["nmt_gru"] = checkpoint or trained("nmt_gru", *PLUGIN)
            families.append({name: partial(_decode, data, path, []) for name, path in paths.items()})
        rows = [row for family in families for beam in beams for row in _rows(family, beam, repeats, data)]
    click.echo(device())
    header = [
        "model",
        "beam",
        "sentences/s",
        "ratio",
        "with start-up",
        "tokens",
        "equal lines",
        "of peak FLOP/s",
    ]
    print_table(header, rows, 1)
