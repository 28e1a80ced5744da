"""Decoding speed through `fairseq-generate`."""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import click

from mmt_plugin.cli.output import print_table

from .corpus import workspace
from .families import GRUS
from .measure import measure, processor, program, spread
from .training import DATA_HELP, PLUGIN, fairseq_train

# The time for a search depends on the length of its translations, so both models have to be trained.
TRAINING = ["--max-epoch", 1, "--lr", 0.002]
Checkpoint = click.Path(exists=True, dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Decoding:
    sentences: float  # a second, by fairseq's own timer around the search
    seconds: float  # of the whole command, start-up included
    translations: dict[str, str]


def _decode(data: Path, checkpoint: Path, *flags: object) -> Decoding:
    same_batches = ["--batch-size", 128, "--required-batch-size-multiple", 1, "--num-workers", 0]
    run = measure([program("fairseq-generate"), data, *PLUGIN, "--path", checkpoint, *same_batches, *flags])
    speed = float(re.findall(r"\(([\d.]+) sentences/s", run.output)[0])
    return Decoding(speed, run.seconds, dict(re.findall(r"^H-(\d+)\t.*\t(.*)$", run.output, re.MULTILINE)))


def _trained(data: Path, folder: Path, *flags: object) -> Path:
    click.echo(f"Training {folder.name} for one epoch", err=True)
    fairseq_train(data, *flags, *TRAINING, "--save-dir", folder)
    return folder / "checkpoint_last.pt"


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), help=DATA_HELP)
@click.option("--checkpoint", type=Checkpoint, help="A trained nmt_gru.  [default: trained for one epoch]")
@click.option("--baseline", type=Checkpoint, help="A trained stock lstm.  [default: trained for one epoch]")
@click.option("--repeats", default=3, type=click.IntRange(1), help="Rounds of all runs.")
def decode(data: Path | None, checkpoint: Path | None, baseline: Path | None, repeats: int) -> None:
    """The test split: beam 1 against the stock generator, and beam 5 against stock `lstm`."""
    with workspace(data) as (scratch, data):
        ours = checkpoint or _trained(data, scratch / "nmt_gru", *PLUGIN, "--arch", "nmt_gru")
        stock = baseline or _trained(data, scratch / "lstm", *GRUS.baseline(data))
        comparisons = {
            ("beam 1", "the stock generator"): (
                [ours, "--beam", 1],
                [ours, "--beam", 1, "--stock-generator"],
            ),
            ("beam 5", "stock lstm"): ([ours, "--beam", 5], [stock, "--beam", 5]),
        }
        rows = []
        for names, commands in comparisons.items():
            rounds = [[_decode(data, *command) for command in commands] for _ in range(repeats)]  # type: ignore[arg-type]
            speeds = (statistics.median(run.sentences for run in runs) for runs in zip(*rounds, strict=True))
            first, second = (run.translations for run in rounds[0])
            words = (sum(len(line.split()) for line in lines.values()) for lines in (first, second))
            rows.append(
                [
                    *names,
                    " and ".join(f"{speed:.0f}" for speed in speeds),
                    spread([a.sentences / b.sentences for a, b in rounds]),
                    spread([b.seconds / a.seconds for a, b in rounds]),
                    " and ".join(map(str, words)),
                    f"{sum(first[line] == second[line] for line in first)} of {len(first)}",
                ]
            )
    click.echo(processor())
    header = ["nmt_gru at", "against", "sentences/s", "ratio", "with start-up", "words", "equal lines"]
    print_table(header, rows, 2)
