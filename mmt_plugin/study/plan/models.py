"""The model of each system: what the study file sets for it, and what its interface says of it."""

from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.study.plan import fairseq_answers
from mmt_plugin.study.plan.file.study_file import ArchitectureSection, Study
from mmt_plugin.study.plan.file.yaml_file import Place
from mmt_plugin.study.plan.flags import Flags, as_words


@dataclass(frozen=True)
class Model:
    """`pictures` says when it reads features: never, in training, or always.

    `widths` are those of the encoder's and the decoder's embeddings, as far as they are known.
    `code` holds the files in 'user-dir', if the model is from there. `refusals` holds fairseq's objections
    to the study's flags, by the kind of step. They matter only while such a step is left to run.
    """

    architecture: str
    pictures: str
    training: Flags
    widths: dict[str, int]
    code: list[Path]
    refusals: dict[str, str]


def read_models(study: Study) -> dict[str, Model]:
    """Ask fairseq about each system that a grid names. A mistake raises InputError."""
    places: dict[str, Place] = {}
    for index, grid in enumerate(study.grid):
        places |= {name: ("systems", name, "architecture") for name in grid.systems}
        places |= {name: ("grid", index, "architectures", at) for at, name in enumerate(grid.architectures)}
    systems = {name: study.system(name) for name in places}
    sections = {
        name: study.per_architecture.get(system.architecture, ArchitectureSection())
        for name, system in systems.items()
    }
    training = {name: study.training | sections[name].training | systems[name].training for name in places}
    questions = [(systems[name].architecture, as_words(training[name])) for name in places]
    # A misspelt name there would leave its flags unused.
    unused = sorted(study.per_architecture.keys() - {architecture for architecture, _ in questions})
    answers = fairseq_answers.ask(
        fairseq_answers.Questions(
            user_dir=study.user_dir,
            training=[*questions, *((name, []) for name in unused)],
            decoding=as_words(study.decoding),
        )
    )
    if answers.user_dir_problem:
        raise study.file.error(answers.user_dir_problem, "user-dir")
    all_places = [*places.values(), *(("per-architecture", name) for name in unused)]
    for place, facts in zip(all_places, answers.architectures, strict=True):
        if facts.problem:
            raise study.file.error(facts.problem, *place)
    found = {}
    for (name, system), facts in zip(systems.items(), answers.architectures, strict=False):
        pictures = sections[name].pictures or facts.pictures
        if pictures != "never" and not study.features_of(name, study.train):
            advice = "Add 'features: PATH/{split}.features.h5' to 'data'."
            raise study.file.error(f"{name} needs pictures. {advice}", *places[name])
        refusals = {"train": facts.refused_flags, "decode": answers.refused_decoding}
        found[name] = Model(system.architecture, pictures, training[name], facts.widths, facts.code, refusals)
    probed = {cell.system for cell, is_probed in study.cells.items() if is_probed}
    for name, model in found.items():
        if model.pictures == "always" or (model.pictures == "training" and name in probed):
            _check_test_features(study, name)
    return found


def _check_test_features(study: Study, system: str) -> None:
    """`{split}` gives two prefixes that end alike the same file."""
    earlier = [study.train, study.valid]
    for key, (name, test) in zip(study.tests, study.test_splits.items(), strict=False):
        features = study.features_of(system, test)
        if features == test.features:
            continue
        for other in earlier:
            if (
                study.features_of(system, other) == features
                and other.prefix.resolve() != test.prefix.resolve()
            ):
                raise study.file.error(
                    f"{test.prefix} and {other.prefix} would both get the features {features}. Give "
                    f"this test set its own, as in '{name}: {{text: PATH, features: FILE}}'.",
                    *("tests", key),
                )
        earlier.append(test)
