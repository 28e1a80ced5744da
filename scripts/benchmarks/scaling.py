"""How training's time grows with the data, and its memory with the feature file."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from mmt_plugin.features.store import FeatureFile

from .corpus import LINES, write_corpus, write_features
from .families import FAMILY_OF
from .measure import processor
from .training import ONE_PASS, PLUGIN, fairseq_train, logged


@click.command()
@click.option("--lines", default=LINES["train"], type=click.IntRange(640), help="Of the larger corpus.")
def epoch(lines: int) -> None:
    """The time for an epoch of `nmt_gru` on a generated corpus, and on a tenth of it."""
    click.echo(processor())
    with TemporaryDirectory() as scratch:
        seconds = []
        # The small corpus's first epochs go to compiling kernels, so its third is timed.
        for size, epochs in ((lines // 10, 3), (lines, 1)):
            data = write_corpus(Path(scratch, str(size)), size)
            flags = ["--arch", "nmt_gru", "--max-epoch", epochs, "--no-save", "--save-dir", scratch]
            run = fairseq_train(data, *PLUGIN, *flags)
            last = logged(run, "train")[-1]
            seconds.append(
                int(last["train_num_updates"]) / epochs * float(last["train_wpb"]) / float(last["train_wps"])
            )
            click.echo(f"{size:,} lines: {seconds[-1]:.1f} s an epoch, peak {run.peak_mb:.0f} MB")
    click.echo(f"10 times the lines take {seconds[1] / seconds[0]:.1f} times as long")


@click.command("feature-memory")
@click.option(
    "--arch",
    default="doubly_attentive_gru",
    type=click.Choice(["doubly_attentive_gru", "selective_transformer"]),
)
@click.option(
    "--features",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Such as `import --keep` leaves.  [default: generated; 11.6 GB for the GRU, 4.5 GB for the other]",
)
@click.option(
    "--updates", default=LINES["train"] // 64 + 1, type=click.IntRange(1), help="The default is an epoch."
)
def feature_memory(arch: str, features: Path | None, updates: int) -> None:
    """Peak memory of training from a large feature file, and from a tenth of it."""
    click.echo(processor())
    with TemporaryDirectory() as scratch:
        regions = FAMILY_OF[arch].regions
        lines = FeatureFile(features).lines if features else LINES["train"]
        if (
            shutil.disk_usage(scratch).free
            < (0.15 if features else 1.15) * lines * 2 * regions[0] * regions[1]
        ):
            raise click.ClickException(f"There is no room for the features in {scratch}.")
        data, small = write_corpus(Path(scratch), lines), Path(scratch, "small.h5")
        write_features(small, lines, lines // 10, regions)
        if features is None:
            features = Path(scratch, "large.h5")
            write_features(features, lines, lines, regions)
        for file in (small, features):
            flags = ["--arch", arch, *ONE_PASS, "--image-features", file, "--max-update", updates]
            run = fairseq_train(data, *PLUGIN, *flags, "--no-save", "--save-dir", scratch)
            click.echo(
                f"{file.stat().st_size / 1e9:.1f} GB file: peak {run.peak_mb:.0f} MB in {updates} updates"
            )
