"""A tiny corpus in which only the picture shows the colour that each translation ends with."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

NOUNS = {"dog": "hund", "cat": "katze", "boat": "boot", "house": "haus", "tree": "baum"}
EXTRAS = {"here": "hier", "there": "dort"}
COLOURS = ("rot", "blau", "gelb")
# 8 divides none of these: fairseq-fixed drops such a last batch.
LINES = {"train": 93, "valid": 13, "test": 21}
GLOBAL_DIM, REGIONS, CHANNELS = 7, 6, 5

ARCHITECTURES = ("nmt_gru", "doubly_attentive_gru", "imagination_gru", "vagnet_gru")
TRANSFORMERS = ("nmt_transformer", "gated_transformer", "selective_transformer")
SMALL = (
    "--encoder-embed-dim 12 --decoder-embed-dim 14 --encoder-hidden-size 9 --decoder-hidden-size 20 "
    "--attention-dim 11 --batch-size 16"
).split()
OF_THE_MANUAL = ("picture_first_gru", "picture_transformer")
_TRANSFORMER = (
    "--encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 16 --decoder-embed-dim 16 "
    "--encoder-ffn-embed-dim 24 --encoder-attention-heads 2 --decoder-attention-heads 2 "
    "--share-decoder-input-output-embed --dropout 0.1"
)
SMALL_TRANSFORMER = f"{_TRANSFORMER} --warmup-updates 30".split()
_SIZES = {
    "transformer": f"--task multimodal_translation {_TRANSFORMER}",
    **dict.fromkeys(TRANSFORMERS, " ".join(SMALL_TRANSFORMER)),
    "picture_transformer": _TRANSFORMER,
    "lstm": "--task multimodal_translation --encoder-embed-dim 12 --decoder-embed-dim 20 "
    "--decoder-out-embed-dim 24 --encoder-hidden-size 20 --dropout 0",
}


def training_flags(arch):
    """Those with which a model learns the corpus. It keeps checkpoint33.pt, three epochs before its last."""
    sizes = _SIZES[arch].split() if arch in _SIZES else [*SMALL, "--dropout", 0]
    quick = "--lr 0.02 --batch-size 16 --max-update 216 --validate-interval 33 --save-interval 33"
    return ["--arch", arch, *sizes, *quick.split(), "--keep-last-epochs", 1, "--cpu-precision", "fp32"]


@dataclass
class Toy:
    """`folder` holds {split}.en and {split}.de; `data` is its binarised form, with feature files."""

    folder: Path

    @property
    def data(self):
        return self.folder / "data-bin"

    def text(self, split, language):
        return (self.folder / f"{split}.{language}").read_text().splitlines()

    def copy(self, folder):
        shutil.copytree(self.folder, folder)
        return Toy(folder)


def write_text(folder, seed=0):
    """Write every split's sentences."""
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for split, lines in LINES.items():
        english, german = [], []
        for _ in range(lines):
            noun = random.choice(list(NOUNS))
            extras = list(EXTRAS)[: random.integers(3)]
            english.append(" ".join(["a", noun, *extras]))
            german.append(" ".join([NOUNS[noun], *(EXTRAS[word] for word in extras), random.choice(COLOURS)]))
        (folder / f"{split}.en").write_text("\n".join(english) + "\n")
        (folder / f"{split}.de").write_text("\n".join(german) + "\n")


def write_features(path, english, german, weights="toy-weights", seed=0):
    """Features that show each line's colour. Pictures are stored in another order than the lines."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(german))
    pooled = random.normal(0, 0.1, (len(rows), GLOBAL_DIM))
    regions = random.normal(0, 0.1, (len(rows), REGIONS, CHANNELS))
    for row, line in zip(rows, german, strict=True):
        colour = COLOURS.index(line.split()[-1])
        pooled[row, colour] += 3
        regions[row, :, colour] += 3
    with h5py.File(path, "w") as file:
        file["global"], file["spatial"] = pooled.astype(np.float16), regions.astype(np.float16)
        file["spatial"].attrs["grid"] = (2, 3)
        file["rows"] = rows.astype(np.int32)
        file["lengths"] = np.array([len(line.split()) for line in english], dtype=np.int32)
        file["ids"] = [f"{Path(path).name}-{row}.jpg" for row in range(len(rows))]
        file.attrs.update(format_version=1, backbone="toy", weights=weights, preprocessing="none")


def binarise(folder, destination, *flags):
    from tests.forked import run

    prefixes = [word for split in LINES for word in (f"--{split}pref", folder / split)]
    run("preprocess", "-s", "en", "-t", "de", *prefixes, "--destdir", destination, *flags)


def make_toy(folder, seed=0):
    """Write, binarise and picture the corpus."""
    toy = Toy(folder)
    write_text(folder, seed)
    binarise(folder, toy.data)
    for split in LINES:
        write_features(toy.data / f"{split}.features.h5", toy.text(split, "en"), toy.text(split, "de"))
    return toy


def write_vectors(path, words, dim, seed=0):
    """A word2vec text file of vectors of about length 1. Returns them."""
    vectors = np.random.default_rng(seed).normal(0, dim**-0.5, (len(words), dim)).round(4)
    rows = (" ".join([word, *map(str, vector)]) for word, vector in zip(words, vectors, strict=True))
    path.write_text("\n".join([f"{len(words)} {dim}", *rows]) + "\n")
    return vectors
