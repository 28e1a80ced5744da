"""Write 0.1.0.tar.xz: what a user of that release has stored, and in results.json what the release gave.

Usage: python -m tests.released.make_files CHECKOUT_OF_THE_RELEASE

The archive is never made again to mend a test. A new format version gets another archive.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from tests import forked, toy

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
EPOCHS = 24
ANOTHER_EPOCH = ("--max-update", 6 * (EPOCHS + 1))
STUDY = """\
format_version: 1
output: study
data:
  train: train
  valid: valid
  features: data-bin/{split}.features.h5
  preprocessing: {lowercase: true, tokenizer: none}
tests: [test]
vectors:
  mine:
    files: {en: en.vec, de: de.vec}
  word2vec:
    method: word2vec
    corpus: {en: train.en, de: train.de}
    dim: 12
training: {encoder-embed-dim: 12, decoder-embed-dim: 12, encoder-hidden-size: 6, decoder-hidden-size: 10,
  attention-dim: 7, batch-size: 16, lr: 2e-2, dropout: 0, max-epoch: 6, eval-bleu-args: '{"max_len_b": 8}'}
per-architecture:
  vagnet_gru:
    training: {shared-space-dim: 8}
decoding: {max-len-b: 8}
scoring: {no-meteor: true}
probing: {shuffles: 1, trials: 50, max-length: 8}
grid:
  - {pairs: en-de, architectures: nmt_gru, vectors: word2vec, debias: none, norm: keep}
  - {pairs: en-de, architectures: vagnet_gru, vectors: mine, baseline: false, probe: true}
"""


def training_flags(arch):
    flags = f"data-bin --arch {arch} --save-dir {arch} --lr 0.02 --dropout 0 --cpu-precision fp32"
    flags += f" --validate-interval {EPOCHS // 2} --save-interval {EPOCHS // 2}"
    flags += " --decoder-embed-path prepared.de.vec --shared-space-dim 8" * (arch == "vagnet_gru")
    return [*flags.split(), *toy.SMALL]


def fairseq(program, *arguments):
    return forked.run(program, *arguments, "--user-dir", "mmt_plugin", cwd=Path.cwd())


def mmt(arguments):
    environment = {**os.environ, "PYTHONPATH": os.getcwd()}
    command = [sys.executable, "-m", "mmt_plugin", *arguments.split()]
    return subprocess.check_output(command, env=environment, text=True)


def write_inputs():
    corpus = toy.make_toy(Path.cwd())
    for split in toy.LINES:
        features = f"data-bin/{split}.features.h5"
        with h5py.File(features) as file:
            for kind in ("global", "spatial"):
                np.save(f"{split}.{kind}.npy", file[kind][:][file["rows"][:]])
        arrays = f"{split}.global.npy {split}.spatial.npy --backbone toy --weights toy-weights"
        mmt(f"features import {arrays} --text {split}.en --output {features}")
    for language, dim in (("en", 12), ("de", 12), ("wide.de", 14)):
        words = sorted(set(" ".join(corpus.text("train", language[-2:])).split()))
        toy.write_vectors(Path(f"{language}.vec"), words, dim)
    mmt("embeddings prepare --vectors wide.de.vec --dict data-bin/dict.de.txt --output prepared.de.vec")
    Image.radial_gradient("L").resize((48, 40)).convert("RGB").save("picture.png")
    Path("pictures.txt").write_text("picture.png\n")
    network = "--backbone resnet18 --weights random:1 --kinds global"
    mmt(f"features extract --images . --list pictures.txt {network} --output extracted.features.h5")


def decode(checkpoint, beams=(1, 3)):
    results = {}
    for beam in beams:
        result = fairseq("generate", "data-bin", "--path", checkpoint, "--beam", beam)
        results[f"beam {beam}"] = {"translations": result.translations, "scores": result.scores}
    return results


def train(arch):
    fairseq("train", *training_flags(arch), "--max-epoch", EPOCHS)
    return decode(f"{arch}/checkpoint_last.pt") | {"after another epoch": resume(arch)}


def resume(arch):
    """How the release goes on from a run, which is then put back."""
    shutil.copytree(arch, "first")
    fairseq("train", *training_flags(arch), *ANOTHER_EPOCH)
    resumed = decode(f"{arch}/checkpoint_last.pt", beams=[1])["beam 1"]
    shutil.rmtree(arch)
    os.rename("first", arch)
    return resumed


def anonymous(content):
    """Studies record their paths and their host. Equal lengths keep a checkpoint's pickle whole."""
    for name in (os.getcwd(), sys.prefix):
        content = content.replace(name.encode(), b"/elsewhere".ljust(len(name), b"_")[: len(name)])
    return content.replace(f'"host": "{platform.node()}"'.encode(), b'"host": "host"')


def anonymise(path):
    if anonymous(content := path.read_bytes()) == content:
        return
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, member in members.items():
                archive.writestr(name, anonymous(member))
    else:
        path.write_bytes(anonymous(content))


def main(release):
    shutil.copytree(release / "mmt_plugin", "mmt_plugin")
    write_inputs()
    results = {arch: train(arch) for arch in toy.ARCHITECTURES}
    mmt("export vagnet_gru/checkpoint_last.pt --half --output export.pt")
    results["export"] = decode("export.pt")
    Path("study.yaml").write_text(STUDY)
    mmt("study run study.yaml")
    results["study"] = json.loads(mmt("study report study --json"))["rows"]
    Path("results.json").write_text(json.dumps(results, indent=1))
    shutil.rmtree("mmt_plugin")
    shutil.rmtree("study/report")
    pack()


def pack():
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path in sorted(filter(Path.is_file, Path().rglob("*"))):
            anonymise(path)
            member = tarfile.TarInfo(str(path))  # without an owner or a date
            member.size = path.stat().st_size
            with open(path, "rb") as content:
                archive.addfile(member, content)


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(os.path.realpath(folder))
        main(checkout)
