"""What a study file says, as plain values. `study_file.py` reads it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

RANDOM = "random"


@dataclass(frozen=True)
class PrefixedPath:
    """A flag's value such as words:FILE."""

    prefix: str
    path: Path

    def __str__(self) -> str:
        return f"{self.prefix}{self.path}"


# Paths are input files, True is a switch, and a tuple repeats the flag.
Value = str | Path | PrefixedPath | bool | tuple[str | PrefixedPath, ...]
# A command's flags, without their dashes.
Flags = dict[str, Value]


@dataclass(frozen=True)
class Split:
    """Parallel text in `prefix`.LANGUAGE, as fairseq-preprocess names it."""

    prefix: Path
    features: Path | None = None
    reference_prefix: Path | None = None

    def text(self, language: str) -> Path:
        return Path(f"{self.prefix}.{language}")

    def reference(self, language: str) -> Path:
        return Path(f"{self.reference_prefix or self.prefix}.{language}")


@dataclass(frozen=True)
class VectorSource:
    """One language's word vectors: the file `source`, or with `pretraining` trained on that corpus."""

    source: Path
    pretraining: Flags | None
    preparing: Flags


@dataclass(frozen=True)
class Architecture:
    """`pictures` says when it reads features: never, in training, or always."""

    pictures: str
    training: Flags


@dataclass(frozen=True)
class Initialisation:
    """How a cell's embeddings start. Settings that have no effect on them are None."""

    vectors: str = RANDOM
    debias: str | None = None
    norm: str | None = None
    fit_on: str | None = None

    @property
    def words(self) -> list[str]:
        """Its name's parts. Settings that have their default value are left out."""
        return [
            self.vectors,
            *([self.debias] if self.debias else []),
            *([f"norm-{self.norm}"] if self.norm not in (None, "1") else []),
            *(["fit-on-all"] if self.fit_on == "all" else []),
        ]


@dataclass(frozen=True)
class Cell:
    """One training run."""

    source: str
    target: str
    architecture: str
    embedding: Initialisation
    seed: int

    @property
    def pair(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def name(self) -> str:
        return ".".join([self.pair, self.architecture, *self.embedding.words, f"seed-{self.seed}"])


@dataclass(frozen=True)
class Slurm:
    """sbatch's options for the jobs of cells and for those of the steps that cells share."""

    cells: Flags
    shared: Flags
    requeues: int


@dataclass(frozen=True)
class Study:
    """A checked study file. `cells` are in the order in which they run, and `probed` is a part of them."""

    file: Path
    name: str
    output: Path | None
    train: Split
    valid: Split
    tests: dict[str, Split]
    feature_template: Path | None
    words: int
    preprocessing: dict[str, Any] | None
    vectors: dict[str, dict[str, VectorSource]]
    architectures: dict[str, Architecture]
    decoding: Flags
    scoring: Flags
    probing: Flags
    slurm: Slurm
    cells: list[Cell]
    probed: frozenset[Cell]
