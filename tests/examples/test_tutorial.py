"""The tutorial's and the how-to guides' commands, as the pages give them."""

import gzip
import os
import re
import shutil
import subprocess
import sysconfig
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

from mmt_plugin.features.store import FeatureFile
from tests.examples.conftest import ROOT

pytestmark = pytest.mark.skipif(
    not os.environ.get("MMT_SLOW_TESTS"), reason="takes minutes: set MMT_SLOW_TESTS=1"
)


def commands(page):
    return re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / page).read_text())


def run(blocks, folder):
    """What the blocks print, in one shell."""
    environment = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
    script = ["bash", "-euo", "pipefail", "-c", "".join(blocks)]
    result = subprocess.run(script, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    (checkout / "examples").symlink_to(ROOT / "examples")
    printed = run(commands("tutorial.md"), checkout)
    return checkout / "work/tutorial", printed


def test_the_tutorial_gives_what_it_says(tutorial):
    folder, printed = tutorial
    bleu = {name: float(score) for name, score in re.findall(r"(?m)^(\w+)\.txt +([\d.]+) ±", printed)}
    assert 60 < bleu["text"] < 85 < bleu["picture"]
    assert "The model uses the picture" in printed
    assert re.search(r"(?m)^Ein \w+ Ballon fliegt am Himmel\.$", printed)
    assert Image.open(folder / "attention.png").format == "PNG"
    assert printed.count("\nfairseq-train ") == 6


def write_vectors(folder):
    random = np.random.default_rng(1)
    tables = []
    for language in ("en", "de"):
        words = sorted(
            set(re.findall(r"\w+|\.", (folder / f"data-bin/references/train.{language}").read_text()))
        )
        tables.append("".join(f"{word} {' '.join(map(str, random.normal(size=300)))}\n" for word in words))
    with zipfile.ZipFile(folder / "glove.840B.300d.zip", "w") as archive:
        archive.writestr("glove.840B.300d.txt", tables[0])
    (folder / "cc.de.300.vec.gz").write_bytes(gzip.compress(tables[1].encode()))


def write_other_toolkits_files(folder):
    """Three lines for each split. Returns the array that Revisit-MMT would have."""
    random = np.random.default_rng(2)
    for split in ("train", "val"):
        (folder / f"{split}.en").write_text("a dog runs .\na man runs .\ntwo dogs sit .\n")
        (folder / f"{split}.de").write_text("ein hund rennt .\nein mann rennt .\nzwei hunde sitzen .\n")
        np.save(folder / f"{split}-resnet50-avgpool.npy", random.random((3, 2048), np.float32))
        np.save(folder / f"{split}-resnet50-res4f_relu.npy", random.random((3, 1024, 14, 14), np.float32))
    (folder / "vit_base_patch16_384").mkdir()
    torch.save(torch.rand(3, 577, 768), folder / "vit_base_patch16_384/train.pth")
    (folder / "train.vision.en").write_text("11\n0\n1\n")
    np.save(folder / "resnet50-avgpool.npy", pooled := random.random((12, 2048)).astype(np.float16))
    return pooled


def test_the_guides_go_on_from_the_tutorial(tutorial):
    folder, _ = tutorial
    write_vectors(folder)
    pooled = write_other_toolkits_files(folder)
    for split in ("train", "valid", "test"):
        shutil.copy(folder / "valid.tsv", folder / f"new-{split}.tsv")
    briefly = 'fairseq-train() { command fairseq-train "$@" --max-epoch 1; }\n'
    run([briefly, *(block for block in commands("how-to.md") if "--distributed" not in block)], folder)

    assert all((folder / name / "checkpoint_best.pt").exists() for name in ("pretrained", "tuned", "moved"))
    assert len((folder / "new.de").read_text().splitlines()) == 108
    assert len(re.findall(r"(?m)^H-", (folder / "both.txt").read_text())) == 270
    moved, vit = FeatureFile(folder / "pooled/train.h5"), FeatureFile(folder / "vit/train.h5")
    np.testing.assert_array_equal(moved.read("global", moved.rows), pooled[[11, 0, 1]])
    assert vit.read("spatial", vit.rows).shape == (3, 577, 768)
