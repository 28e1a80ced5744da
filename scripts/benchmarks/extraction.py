"""The speed of `mmt features extract`, against its backbone alone."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from PIL import Image

from .measure import device, measure, program

SIZE = (500, 375)  # of a typical Flickr30k picture


def _backbone_alone() -> float:
    """Pictures a second through ResNet-50, from tensors that are on its device already."""
    import torch
    from torchvision.models import resnet50

    where, size = ("cuda", 64) if torch.cuda.is_available() else ("cpu", 4)
    network, batch, seconds = resnet50().eval().to(where), torch.rand(size, 3, 224, 224, device=where), []
    for _ in range(5):
        start = time.perf_counter()
        with torch.inference_mode():
            network(batch).cpu()
        seconds.append(time.perf_counter() - start)
    return size / min(seconds)


@click.command()
@click.option("--pictures", default=500, type=click.IntRange(10), help="Generated JPEGs.")
def extract(pictures: int) -> None:
    """Pictures a second with ResNet-50. A run on one picture gives the start-up time, which is left out."""
    random, seconds = np.random.default_rng(0), []
    with TemporaryDirectory() as scratch:
        for number in range(pictures):
            blobs = Image.fromarray(random.integers(256, size=(30, 40, 3), dtype=np.uint8))
            blobs.resize(SIZE).save(Path(scratch, f"{number}.jpg"))
        for count in (1, pictures):
            names, output = Path(scratch, f"{count}.images"), Path(scratch, f"{count}.h5")
            names.write_text("".join(f"{number}.jpg\n" for number in range(count)))
            flags = ["--images", scratch, "--list", names, "--weights", "random:1", "--output", output]
            seconds.append(measure([program("mmt"), "features", "extract", *flags]).seconds)
    ours, alone = (pictures - 1) / (seconds[1] - seconds[0]), _backbone_alone()
    click.echo(f"{device()}\n{ours:.1f} pictures/s, {ours / alone:.0%} of the backbone's own {alone:.1f}")
