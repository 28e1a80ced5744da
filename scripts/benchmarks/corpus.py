"""Generated data of Multi30k's shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from .measure import measure, program

WORDS = 9996  # 10,000 with fairseq's four marks
LINES = {"train": 29_000, "valid": 1014, "test": 1000}


def write_corpus(folder: Path, train_lines: int = LINES["train"]) -> Path:
    """Binarise sentences of about 13 words, in which a target follows its source so that it can be learnt."""
    random = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, WORDS + 1)
    folder.mkdir(parents=True, exist_ok=True)
    for split, lines in (LINES | {"train": train_lines}).items():
        lengths = random.gamma(10, 1.3, lines).round().clip(4, 40).astype(int)
        words = random.choice(WORDS, lengths.sum(), p=frequencies / frequencies.sum())
        sources = np.split(words, lengths.cumsum()[:-1])
        targets = [np.resize(source, len(source) + random.integers(-3, 3)) for source in sources]
        for language, sentences in (("en", sources), ("de", targets)):
            text = "".join(" ".join(f"w{word}" for word in sentence) + " .\n" for sentence in sentences)
            (folder / f"{split}.{language}").write_text(text)
    (folder / "dict.txt").write_text(". 1\n" + "".join(f"w{word} 1\n" for word in range(WORDS - 1)))
    flags = [word for split in LINES for word in (f"--{split}pref", folder / split)]
    flags += ["--srcdict", folder / "dict.txt", "--tgtdict", folder / "dict.txt"]
    measure([program("fairseq-preprocess"), "-s", "en", "-t", "de", *flags, "--destdir", folder / "data-bin"])
    return folder / "data-bin"


def write_features(path: Path, lines: int, pictures: int, regions: tuple[int, int]) -> None:
    """The global features have ResNet-50's size. The lines take the pictures in turn."""
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        file["rows"] = np.arange(lines, dtype=np.int32) % pictures
        for kind, shape in (("global", (2048,)), ("spatial", regions)):
            base = random.random(shape).astype(np.float16)
            dataset = file.create_dataset(kind, (pictures, *shape), np.float16)
            for row in range(pictures):
                dataset[row] = np.roll(base, row)


def dictionary_size(data: Path) -> int:
    return 4 + max(len(path.read_bytes().splitlines()) for path in data.glob("dict.*.txt"))


def sentence_lengths(data: Path, split: str = "train") -> list[np.ndarray]:
    """The tokens in each source and each target line of a split."""
    from fairseq.data import data_utils

    source, target = data_utils.infer_language_pair(data)
    prefixes = (str(data / f"{split}.{source}-{target}.{language}") for language in (source, target))
    # A data set unmaps its sizes when it is freed, so it has to outlive the copying.
    datasets = [data_utils.load_indexed_dataset(prefix) for prefix in prefixes]
    return [np.array(dataset.sizes) for dataset in datasets]


@contextmanager
def workspace(data: Path | None) -> Iterator[tuple[Path, Path]]:
    """A scratch folder, and the data folder: the one given, or a generated one."""
    with TemporaryDirectory() as scratch:
        yield Path(scratch), data or write_corpus(Path(scratch, "generated"))
