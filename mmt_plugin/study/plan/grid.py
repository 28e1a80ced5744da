"""A grid of a study file, and its cells."""

import itertools
import math
import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import ValidateAs, model_validator

from mmt_plugin.embeddings.settings import Debiasing, FitOn, Norm
from mmt_plugin.settings import Between
from mmt_plugin.study.plan.flags import flag_of
from mmt_plugin.study.plan.yaml_file import Many, Mistake, Section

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


def _pair(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"([A-Za-z][A-Za-z0-9_]{0,15})-([A-Za-z][A-Za-z0-9_]{0,15})", text)
    if not match or match[1] == match[2]:
        raise ValueError("That is not a pair of two languages. Write it as en-de.")
    return match[1], match[2]


class Grid(Section):
    """Its defaults are part of fingerprints, so they must not follow those of `mmt embeddings prepare`."""

    pairs: Many[Annotated[tuple[str, str], ValidateAs(str, _pair)]]
    architectures: Many[str]
    vectors: Many[str] = [RANDOM]
    debias: Many[Debiasing] = ["abtt"]
    norm: Many[Annotated[str, ValidateAs(flag_of(Norm), str)]] = ["1"]
    fit_on: Many[FitOn] = ["vocabulary"]
    seeds: Many[Annotated[int, Between(0)]] = [1]
    baseline: bool = True
    probe: bool = False

    @model_validator(mode="after")
    def _has_vectors_to_change(self) -> "Grid":
        given = self.model_fields_set
        if "vectors" not in given and (stray := given & {"debias", "norm", "fit_on"}):
            raise Mistake(f"this grid has '{min(stray)}' but no 'vectors' to apply it to. Add them.")
        return self

    def cells(self) -> list[Cell]:
        embeddings = [Initialisation()] if self.baseline or RANDOM in self.vectors else []
        pretrained = [name for name in self.vectors if name != RANDOM]
        for name, debias, norm, fit_on in _combinations(pretrained, self.debias, self.norm, self.fit_on):
            embeddings.append(Initialisation(name, debias, norm, None if debias == "none" else fit_on))
        return [
            Cell(*pair, *rest)
            for pair, *rest in _combinations(self.pairs, self.architectures, embeddings, self.seeds)
        ]


def _combinations(*axes: list) -> itertools.product:
    distinct = [dict.fromkeys(axis) for axis in axes]
    if math.prod(map(len, distinct)) > MAX_CELLS:
        raise Mistake(TOO_MANY, "grid")
    return itertools.product(*distinct)
