"""A study's architectures: what the file sets for each, and what the model's interface says of it."""

from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.study.plan import fairseq_answers
from mmt_plugin.study.plan.flags import Flags, as_words
from mmt_plugin.study.plan.study_file import ArchitectureSection, Study


@dataclass(frozen=True)
class Architecture:
    """`pictures` says when it reads features: never, in training, or always.

    `code` holds the files in 'user-dir', if the model is from there. `refusals` holds fairseq's objections
    to the study's flags, by the kind of step. They matter only while such a step is left to run.
    """

    pictures: str
    training: Flags
    code: list[Path]
    refusals: dict[str, str]


def read_architectures(study: Study) -> dict[str, Architecture]:
    """Ask fairseq about each architecture that the file names. A mistake raises InputError."""
    places: dict[str, tuple[str | int, ...]] = {
        name: ("per-architecture", name) for name in study.per_architecture
    }
    for index, grid in enumerate(study.grid):
        places |= {name: ("grid", index, "architectures", at) for at, name in enumerate(grid.architectures)}
    sections = {name: study.per_architecture.get(name, ArchitectureSection()) for name in places}
    training = {name: study.training | section.training for name, section in sections.items()}
    answers = fairseq_answers.ask(
        fairseq_answers.Questions(
            user_dir=study.user_dir,
            training={name: as_words(flags) for name, flags in training.items()},
            decoding=as_words(study.decoding),
        )
    )
    if answers.user_dir_problem:
        raise study.file.error(answers.user_dir_problem, "user-dir")
    found = {}
    for name, facts in answers.architectures.items():
        if facts.problem:
            raise study.file.error(facts.problem, *places[name])
        pictures = sections[name].pictures or facts.pictures
        if pictures != "never" and places[name][0] == "grid" and not study.data.features:
            advice = "Add 'features: PATH/{split}.features.h5' to 'data'."
            raise study.file.error(f"{name} needs pictures. {advice}", *places[name])
        refusals = {"train": facts.refused_flags, "decode": answers.refused_decoding}
        found[name] = Architecture(pictures, training[name], facts.code, refusals)
    needs = {(found[cell.architecture].pictures, probed) for cell, probed in study.cells.items()}
    if any(pictures == "always" or (probed and pictures != "never") for pictures, probed in needs):
        _check_test_features(study)
    return found


def _check_test_features(study: Study) -> None:
    """`{split}` gives two prefixes that end alike the same file."""
    earlier = [study.train, study.valid]
    for (key, given), (name, test) in zip(study.tests.items(), study.test_splits.items(), strict=True):
        if given.features:
            continue
        for other in earlier:
            if other.features == test.features and other.prefix.resolve() != test.prefix.resolve():
                raise study.file.error(
                    f"{test.prefix} and {other.prefix} would both get the features {other.features}. Give "
                    f"this test set its own, as in '{name}: {{text: PATH, features: FILE}}'.",
                    *("tests", key),
                )
        earlier.append(test)
