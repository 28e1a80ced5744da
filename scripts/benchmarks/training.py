"""Training speed through `fairseq-train`, against fairseq's stock models of the same size."""

import json
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import click

import mmt_plugin
from mmt_plugin.cli.output import print_table

from .corpus import dictionary_size, sentence_lengths, workspace, write_features
from .families import FAMILY_OF, Family
from .measure import Measurement, device, measure, multiplication_rate, program, spread

DATA_HELP = "Binarised Multi30k.  [default: generated data of its shape]"
PLUGIN = ["--user-dir", mmt_plugin.__path__[0]]
ONE_PASS = ["--consistency-weight", "0"]  # as the stock models train
LOG_EVERY = 5


@dataclass(frozen=True)
class Speed:
    tokens: float  # target tokens a second
    peak_mb: float


def fairseq_train(data: Path, *flags: object) -> Measurement:
    """Train on one device, without validating."""
    common = ["--disable-validation", "--distributed-world-size", 1, "--log-format", "json"]
    return measure([program("fairseq-train"), data, *common, *flags])


def logged(run: Measurement, tag: str) -> list[dict[str, str]]:
    """fairseq's JSON log lines with this tag."""
    return [json.loads(line) for line in re.findall(rf"\| {tag} \| (\{{.*\}})$", run.output, re.MULTILINE)]


def _speed(data: Path, flags: list[object], warm_up: int, updates: int) -> Speed:
    run = fairseq_train(
        data, *flags, "--no-save", "--log-interval", LOG_EVERY, "--max-update", warm_up + updates
    )
    timed = [line for line in logged(run, "train_inner") if int(line["num_updates"]) > warm_up]
    seconds = sum(float(line["wpb"]) / float(line["wps"]) for line in timed)
    return Speed(sum(float(line["wpb"]) for line in timed) / seconds, run.peak_mb)


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), help=DATA_HELP)
@click.option(
    "--arch", "architectures", multiple=True, default=list(FAMILY_OF), type=click.Choice(list(FAMILY_OF))
)
@click.option("--repeats", default=3, type=click.IntRange(1), help="Rounds of all runs.")
@click.option("--warm-up", default=40, type=click.IntRange(LOG_EVERY), help="Updates that are not timed.")
@click.option("--updates", default=40, type=click.IntRange(LOG_EVERY), help="Updates that are timed.")
def train(
    data: Path | None, architectures: tuple[str, ...], repeats: int, warm_up: int, updates: int
) -> None:
    """Each architecture against its stock model, in turn, with default batches. Features are generated."""
    import torch

    from mmt_plugin.modules.kernels.processor import cpu_has_bfloat16

    on_gpu = torch.cuda.is_available()
    precisions = {name: ["--cpu-precision", name] for name in ("fp32", "bf16")[: 1 + cpu_has_bfloat16()]}
    if on_gpu:
        precisions = {"fp32": [], "fp16": ["--fp16"]}
    click.echo(device())
    rates = {precision: multiplication_rate(precision) for precision in precisions}

    rows = []
    with workspace(data) as (scratch, data):
        sources, targets = sentence_lengths(data)
        words = dictionary_size(data)
        for family in dict.fromkeys(FAMILY_OF[arch] for arch in architectures):
            write_features(scratch / "features.h5", len(sources), 2000, family.regions)
            chosen = [arch for arch in architectures if arch in family.architectures]
            contenders = _contenders(family, chosen, precisions, data, scratch)
            speeds: dict[tuple[str, str], list[Speed]] = {name: [] for name in contenders}
            for _ in range(repeats):
                for name, command in contenders.items():
                    speeds[name].append(_speed(data, [*command, "--save-dir", scratch], warm_up, updates))
                    click.echo(f"{' '.join(name)}: {speeds[name][-1].tokens:.0f} tokens/s", err=True)

            baseline = speeds[family.stock, "fp32"]
            for (arch, precision), runs in speeds.items():
                sentences = statistics.median(run.tokens for run in runs) / targets.mean()
                # A multiplication comes with an addition, and the backward pass takes twice the forward's.
                operations = 6 * sentences * family.operations(arch, sources.mean(), targets.mean(), words)
                share = f"{operations / rates[precision]:.0%}" if not on_gpu and arch in chosen else ""
                ratio = spread([run.tokens / stock.tokens for run, stock in zip(runs, baseline, strict=True)])
                peak = max(run.peak_mb for run in runs)
                rows.append([arch, precision, f"{sentences:.0f}", ratio, f"{peak:.0f}", share])
    print_table(
        ["model", "precision", "sentences/s", "ratio (least to most)", "peak MB", "of peak FLOP/s"], rows, 2
    )


def _contenders(
    family: Family, architectures: list[str], precisions: dict[str, list[str]], data: Path, scratch: Path
) -> dict[tuple[str, str], list[object]]:
    """Each run's flags, by its architecture and precision."""
    ours = [*PLUGIN, *ONE_PASS, "--image-features", scratch / "features.h5"]
    stock: dict[tuple[str, str], list[object]] = {(family.stock, "fp32"): [*family.baseline(data)]}
    return stock | {
        (arch, precision): ["--arch", arch, *ours, *flags]
        for precision, flags in precisions.items()
        for arch in architectures
    }
