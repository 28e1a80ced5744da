"""A study file, as docs/studies.md describes it. None of the files that it names is opened here."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from mmt_plugin.evaluation.settings import ProbeSettings, ScoreSettings
from mmt_plugin.files import PathLike
from mmt_plugin.settings import OneOf, suggestion
from mmt_plugin.study.plan.flags import DecodingFlags, Flags, TrainingFlags, flags_of
from mmt_plugin.study.plan.grid import MAX_CELLS, RANDOM, TOO_MANY, Cell, Grid
from mmt_plugin.study.plan.sections import DataSection, SlurmSection, Split, TestSection, VectorSet
from mmt_plugin.study.plan.steps import FORMAT_VERSION
from mmt_plugin.study.plan.yaml_file import FilePath, Many, Mistake, Section, YamlFile, listed


class ArchitectureSection(Section):
    training: TrainingFlags = {}
    pictures: Annotated[str, OneOf("never", "training", "always")] | None = None


def _by_position(tests: Any) -> dict:
    return tests if isinstance(tests, dict) else dict(enumerate(listed(tests)))


class Study(Section):
    """`file` words the messages about it. Test sets without a name are keyed by their position."""

    format_version: str
    name: str | None = None
    output: FilePath | None = None
    user_dir: FilePath | None = None
    data: DataSection
    tests: Annotated[dict[str | int, TestSection], BeforeValidator(_by_position)]
    vectors: dict[str, VectorSet] = {}
    grid: Many[Grid]
    training: TrainingFlags = {}
    per_architecture: dict[str, ArchitectureSection] = {}
    decoding: DecodingFlags = {}
    scoring: Annotated[Flags, flags_of(ScoreSettings)] = {}
    probing: Annotated[Flags, flags_of(ProbeSettings)] = {}
    slurm: SlurmSection = SlurmSection()
    _file: YamlFile

    def model_post_init(self, context: YamlFile) -> None:
        self._file = context
        self.decoding = {"beam": "1"} | self.decoding

    @property
    def file(self) -> YamlFile:
        return self._file

    @property
    def train(self) -> Split:
        return Split(self.data.train, self.data.features_of("train"))

    @property
    def valid(self) -> Split:
        return Split(self.data.valid, self.data.features_of("valid"))

    @cached_property
    def test_splits(self) -> dict[str, Split]:
        splits: dict[str, Split] = {}
        for key, test in self.tests.items():
            name = key if isinstance(key, str) else test.text.name
            _check_name(name, "tests", key)
            if name in splits:
                advice = "Name them, as in 'tests: {a: PATH, b: PATH}'."
                raise Mistake(f"two test sets are called '{name}'. {advice}", "tests", key)
            features = test.features or self.data.features_of(test.text.name)
            splits[name] = Split(test.text, features, test.reference)
        return splits

    @cached_property
    def cells(self) -> dict[Cell, bool]:
        """The cells in the order in which they run, and whether each is probed."""
        cells: dict[Cell, bool] = {}
        for grid in self.grid:
            cells |= {cell: grid.probe or cells.get(cell, False) for cell in grid.cells()}
            if len(cells) > MAX_CELLS:
                raise Mistake(TOO_MANY, "grid")
        return cells

    @model_validator(mode="after")
    def _check_across_sections(self) -> "Study":
        if not self.test_splits:
            raise Mistake("'tests' is empty. Give at least one test set.", "tests")
        for name in self.vectors:
            _check_name(name, "vectors", name)
            if name == RANDOM:
                raise Mistake(f"'{RANDOM}' is the baseline's name. Choose another.", "vectors", name)
        if self.vectors and not any("vectors" in grid.model_fields_set for grid in self.grid):
            advice = f"Add 'vectors: [{', '.join(self.vectors)}]' to one."
            raise Mistake(f"no grid uses these vectors. {advice}", "vectors")
        for index, grid in enumerate(self.grid):
            self._check_vectors(grid, "grid", index, "vectors")
        self.cells  # noqa: B018 (too many are a mistake)
        return self

    def _check_vectors(self, grid: Grid, *place: str | int) -> None:
        languages = {language for pair in grid.pairs for language in pair}
        for name in (name for name in grid.vectors if name != RANDOM):
            if name not in self.vectors:
                advice = suggestion(name, [RANDOM, *self.vectors])
                raise Mistake(f"no vectors are called '{name}'. {advice}", *place)
            if lacking := languages - self.vectors[name].keys():
                raise Mistake(f"the vectors '{name}' have nothing for '{min(lacking)}'. Add it.", *place)


def _check_name(name: str, *place: str | int) -> None:
    if not re.fullmatch(r"[^\W_][\w.+-]{0,39}", name):
        raise Mistake(
            f"'{name}' becomes part of a file's name. Use up to 40 letters, digits and . _ + -", *place
        )


def read_study(path: PathLike) -> Study:
    """A mistake in the file raises InputError, with its line."""
    file = YamlFile(Path(path), "the study file")
    for key in ("format_version", "format-version"):  # first, as a later version may have other keys
        version = file.content.get(key) if isinstance(file.content, dict) else None
        if version not in (None, str(FORMAT_VERSION)):
            raise file.error(
                f"format_version is {version}, and this release reads {FORMAT_VERSION}. "
                "Correct it, or upgrade mmt-plugin.",
                key,
            )
    return file.checked(Study)
