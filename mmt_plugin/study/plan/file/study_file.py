"""A study file, as docs/studies.md describes it. None of the files that it names is read here."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from mmt_plugin.evaluation.settings import ProbeSettings, ScoreSettings
from mmt_plugin.files import PathLike
from mmt_plugin.settings import OneOf, suggestion
from mmt_plugin.study.plan.file.grid import MAX_CELLS, RANDOM, TOO_MANY, Cell, Grid, System
from mmt_plugin.study.plan.file.sections import DataSection, SlurmSection, Split, TestSection, VectorSet
from mmt_plugin.study.plan.file.yaml_file import FilePath, Many, Mistake, Section, YamlFile, listed
from mmt_plugin.study.plan.flags import DecodingFlags, Flags, TrainingFlags, flags_of
from mmt_plugin.study.plan.steps import FORMAT_VERSION

MAX_NAME_LENGTH = 100
_TRAINING_SPLIT = r"(train|valid)\d*"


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
    tests: Annotated[dict[str | int, TestSection], BeforeValidator(_by_position)] = {}
    vectors: dict[str, VectorSet] = {}
    systems: dict[str, System] = {}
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
        for grid in self.grid:
            if not grid.systems and not grid.architectures:
                grid.systems = list(self.systems)

    @property
    def file(self) -> YamlFile:
        return self._file

    @property
    def train(self) -> Split:
        return Split("train", self.data.train or self._references / "train")

    @property
    def valid(self) -> Split:
        return Split("valid", self.data.valid or self._references / "valid")

    @property
    def _references(self) -> Path:
        assert self.data.folder
        return self.data.folder / "references"

    @cached_property
    def test_splits(self) -> dict[str, Split]:
        splits: dict[str, Split] = {}
        for key, test in (self.tests or self._prepared_tests()).items():
            name = key if isinstance(key, str) else test.text.name
            _check_name(name, "tests", key)
            if name in splits:
                advice = "Name them, as in 'tests: {a: PATH, b: PATH}'."
                raise Mistake(f"two test sets are called '{name}'. {advice}", "tests", key)
            prefix = self._references / test.text.name if self.data.folder else test.text
            splits[name] = Split(
                name if test.features else prefix.name, prefix, test.features, test.reference
            )
        return splits

    def _prepared_tests(self) -> dict[str | int, TestSection]:
        """All the splits of a prepared folder that have references, but those for training."""
        targets = {target for grid in self.grid for _, target in grid.pairs}
        names = {name for target in targets for name in self.prepared_splits(target)}
        tests = sorted(names, key=lambda name: (name != "test", name))
        return {
            name: TestSection(text=Path(name)) for name in tests if not re.fullmatch(_TRAINING_SPLIT, name)
        }

    def prepared_splits(self, language: str) -> list[str]:
        """Those of a prepared folder that have text in this language."""
        return (
            sorted(path.stem for path in self._references.glob(f"*.{language}")) if self.data.folder else []
        )

    def parts(self, split: Split, language: str) -> list[Split]:
        """`train` or `valid`, and in a prepared folder train1, train2, ..., which fairseq joins to it."""
        more = (name for name in self.prepared_splits(language) if re.fullmatch(rf"{split.name}\d+", name))
        return [split, *(Split(name, self._references / name) for name in more)]

    def system(self, name: str) -> System:
        """The one that a cell names."""
        return self.systems.get(name) or System(architecture=name)

    def features_of(self, system: str, split: Split) -> Path | None:
        own = self.system(system).features
        if split.features and not own:
            return split.features
        template = own or self.data.features
        return template and Path(str(template).replace("{split}", split.name))

    @cached_property
    def cells(self) -> dict[Cell, bool]:
        """The cells in the order in which they run, and whether each is probed."""
        cells: dict[Cell, bool] = {}
        for grid in self.grid:
            cells |= {cell: grid.probe or cells.get(cell, False) for cell in grid.cells(self.systems)}
            if len(cells) > MAX_CELLS:
                raise Mistake(TOO_MANY, "grid")
        return cells

    @model_validator(mode="after")
    def _check_across_sections(self) -> "Study":
        if self.data.folder and not self._references.is_dir():
            raise Mistake(
                f"{self.data.folder} is not a folder from `mmt prepare`, as it has no references/. "
                "Make it, or give text as in 'data: {train: PREFIX, valid: PREFIX}'.",
                "data",
            )
        if not self.test_splits:
            fix = "Add one with `mmt prepare --test`" if self.data.folder else "Give one in 'tests'"
            raise Mistake(f"the study has no test set with references. {fix}.", "tests")
        for name in self.vectors:
            _check_name(name, "vectors", name)
            if name == RANDOM:
                raise Mistake(f"'{RANDOM}' is the baseline's name. Choose another.", "vectors", name)
        for name in self.systems:
            if not 0 < len(name) <= MAX_NAME_LENGTH:
                raise Mistake(
                    f"give this system a name of 1 to {MAX_NAME_LENGTH} characters.", "systems", name
                )
        if self.systems and not any(grid.systems for grid in self.grid):
            raise Mistake("no grid uses these systems. List them in a grid's 'systems'.", "systems")
        users: list[Section] = [*self.grid, *self.systems.values()]
        if self.vectors and not any("vectors" in user.model_fields_set for user in users):
            advice = f"Add 'vectors: [{', '.join(self.vectors)}]' to a grid, or one of them to a system."
            raise Mistake(f"no grid uses these vectors. {advice}", "vectors")
        for index, grid in enumerate(self.grid):
            self._check_grid(grid, "grid", index)
        for name, count in Counter(cell.name for cell in self.cells).most_common(1):
            if count > 1:
                raise Mistake(f"two cells would be called '{name}'. Rename a system.", "systems")
        return self

    def _check_grid(self, grid: Grid, *place: str | int) -> None:
        if not grid.systems and not grid.architectures:
            raise Mistake("this grid lacks 'architectures' or 'systems'. Add one.", *place)
        for name in sorted(self.systems.keys() & grid.architectures):
            raise Mistake(
                f"'{name}' is one of the file's systems. List it in 'systems', or rename it.",
                *place,
                "architectures",
            )
        for name in grid.vectors:
            self._check_vectors(name, grid, *place, "vectors")
        for at, name in enumerate(grid.systems):
            if name not in self.systems:
                advice = suggestion(name, self.systems) if self.systems else "Describe it under 'systems'."
                quotes = " Put a name with a comma in quotes." if "," in "".join(self.systems) else ""
                raise Mistake(f"no system is called '{name}'. {advice}{quotes}", *place, "systems", at)
            if "vectors" in self.systems[name].model_fields_set & grid.model_fields_set:
                raise Mistake(f"both this grid and '{name}' give 'vectors'. Remove one.", *place, "vectors")
            self._check_vectors(self.systems[name].vectors, grid, "systems", name, "vectors")

    def _check_vectors(self, name: str, grid: Grid, *place: str | int) -> None:
        if name == RANDOM:
            return
        if name not in self.vectors:
            advice = suggestion(name, [RANDOM, *self.vectors])
            raise Mistake(f"no vectors are called '{name}'. {advice}", *place)
        if lacking := {language for pair in grid.pairs for language in pair} - self.vectors[name].keys():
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
