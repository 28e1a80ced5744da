"""The systems and grids of a study file, and their cells."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import ValidateAs, model_validator

from mmt_plugin.embeddings.settings import Debiasing, FitOn, Norm
from mmt_plugin.settings import Between
from mmt_plugin.study.plan.file.sections import FeatureTemplate
from mmt_plugin.study.plan.file.yaml_file import Many, Mistake, Section
from mmt_plugin.study.plan.flags import TrainingFlags, flag_of

RANDOM = "random"
MAX_CELLS = 10_000
TOO_MANY = f"the study has over {MAX_CELLS:,} cells. Split it into several studies."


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
    """One training run. `label` is the system's name, with the embeddings where that does not imply them."""

    source: str
    target: str
    system: str
    embedding: Initialisation
    seed: int
    label: str = field(compare=False)

    @property
    def pair(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def name(self) -> str:
        return f"{self.pair}.{self.label}.seed-{self.seed}"


def _pair(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"([A-Za-z][A-Za-z0-9_]{0,15})-([A-Za-z][A-Za-z0-9_]{0,15})", text)
    if not match or match[1] == match[2]:
        raise ValueError("That is not a pair of two languages. Write it as en-de.")
    return match[1], match[2]


_NormText = Annotated[str, ValidateAs(flag_of(Norm), str)]
# They are part of fingerprints, so they must not follow the defaults of `mmt embeddings prepare`.
_DEBIAS, _NORM, _FIT_ON = "abtt", "1", "vocabulary"


def _initialisation(vectors: str, debias: str, norm: str, fit_on: str) -> Initialisation:
    if vectors == RANDOM:
        return Initialisation()
    return Initialisation(vectors, debias, norm, None if debias == "none" else fit_on)


def _check_vectors_are_given(section: Section, what: str) -> None:
    given = section.model_fields_set
    if "vectors" not in given and (stray := given & {"debias", "norm", "fit_on"}):
        raise Mistake(f"this {what} has '{min(stray)}' but no 'vectors' to apply it to. Add them.")


class System(Section):
    """A model and how it is trained. An architecture in a grid is a system with no other key."""

    architecture: str
    features: FeatureTemplate | None = None
    training: TrainingFlags = {}
    vectors: str = RANDOM
    debias: Debiasing = _DEBIAS
    norm: _NormText = _NORM
    fit_on: FitOn = _FIT_ON

    @model_validator(mode="after")
    def _has_vectors_to_change(self) -> "System":
        _check_vectors_are_given(self, "system")
        return self

    @property
    def embedding(self) -> Initialisation:
        return _initialisation(self.vectors, self.debias, self.norm, self.fit_on)


class Grid(Section):
    pairs: Many[Annotated[tuple[str, str], ValidateAs(str, _pair)]]
    systems: Many[str] = []
    architectures: Many[str] = []
    vectors: Many[str] = [RANDOM]
    debias: Many[Debiasing] = [_DEBIAS]
    norm: Many[_NormText] = [_NORM]
    fit_on: Many[FitOn] = [_FIT_ON]
    seeds: Many[Annotated[int, Between(0)]] = [1]
    baseline: bool = True
    probe: bool = False

    @model_validator(mode="after")
    def _has_vectors_to_change(self) -> "Grid":
        _check_vectors_are_given(self, "grid")
        return self

    def cells(self, named: Mapping[str, System]) -> list[Cell]:
        """named: the file's `systems`."""
        embeddings = [Initialisation()] if self.baseline or RANDOM in self.vectors else []
        for settings in _combinations(self.vectors, self.debias, self.norm, self.fit_on):
            embeddings.append(_initialisation(*settings))
        cells = []
        names = [*self.systems, *self.architectures]
        for (source, target), name, embedding, seed in _combinations(
            self.pairs, names, embeddings, self.seeds
        ):
            if name in named and embedding.vectors == RANDOM:
                cells.append(Cell(source, target, name, named[name].embedding, seed, name))
            else:
                cells.append(Cell(source, target, name, embedding, seed, ".".join([name, *embedding.words])))
        return cells


def _combinations(*axes: list) -> itertools.product:
    distinct = [dict.fromkeys(axis) for axis in axes]
    if math.prod(map(len, distinct)) > MAX_CELLS:
        raise Mistake(TOO_MANY, "grid")
    return itertools.product(*distinct)
