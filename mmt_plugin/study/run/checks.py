"""What can be found wrong before anything runs, beyond the study file's own form."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import tokenize_lines
from mmt_plugin.evaluation.mismatch.pairing import find_other_text
from mmt_plugin.settings import suggestion
from mmt_plugin.study import manifest
from mmt_plugin.study.plan.cells import CellPlan, Planner
from mmt_plugin.study.plan.file.study_file import Study
from mmt_plugin.study.plan.steps import Step
from mmt_plugin.text.languages import language_pairs
from mmt_plugin.text.preprocessing import Preprocessing

logger = logging.getLogger(__name__)

_SHOWN = 12


def check_folder(folder: Path) -> None:
    if ":" in str(folder) or "," in str(folder):
        raise InputError(
            f"{folder}: fairseq splits paths at ':' and ','. Choose an output folder without them."
        )
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the study's output.")
    if (folder / manifest.FILE_NAME).exists():
        manifest.read_manifests(folder)


def check_prepared(study: Study) -> None:
    """A folder from `mmt prepare` has one language pair, and the test sets that it was given."""
    if not (folder := study.data.folder):
        return
    if ":" in str(folder):
        raise study.file.error(f"fairseq splits {folder} at ':'. Rename it.", "data")
    Preprocessing.read(folder)  # refuses a damaged file
    pairs = language_pairs(folder)
    for index, grid in enumerate(study.grid):
        for source, target in set(grid.pairs) - pairs:
            held = ", ".join(sorted(map("-".join, pairs))) or "no binarised text"
            advice = "Correct it, or run `mmt prepare` for this pair."
            raise study.file.error(
                f"{folder} has {held}, not {source}-{target}. {advice}", "grid", index, "pairs"
            )
        for key, test in zip(study.tests, study.test_splits.values(), strict=False):
            for _, target in grid.pairs:
                known = study.prepared_splits(target)
                if (name := test.prefix.name) not in known:
                    message = f"{folder} has no test set '{name}' with references. {suggestion(name, known)}"
                    raise study.file.error(message, "tests", key)


def warn_of_twins(plans: Sequence[CellPlan]) -> None:
    """Two names for one training run are most likely a setting that was forgotten, or that has no effect."""
    first: dict[Step, str] = {}
    twins = ((first.setdefault(plan.train, plan.cell.system), plan.cell.system) for plan in plans)
    for one, other in dict.fromkeys(twins):
        if one != other:
            logger.warning("'%s' and '%s' are trained alike, so they share their results.", one, other)


def absent_inputs(steps: Sequence[Step]) -> list[Path]:
    return list(
        dict.fromkeys(
            file.path for step in steps for file in step.identity.inputs.values() if not file.sha256
        )
    )


def check_inputs(study: Study, steps: Sequence[Step]) -> None:
    if absent := absent_inputs(steps):
        listed = [f"  {path}" for path in absent[:_SHOWN]]
        listed += [f"  and {len(absent) - _SHOWN} more"] if len(absent) > _SHOWN else []
        fix = "Make them, or correct their paths, which start at the study file's folder."
        raise InputError("\n".join([f"{study.file.path} needs files that are not there:", *listed, fix]))


def check_features(planner: Planner, plans: Sequence[CellPlan], steps: Sequence[Step]) -> None:
    """A test set's features would otherwise first be opened after hours of training."""
    needed = {file.path for step in steps for file in step.identity.inputs.values() if file.sha256}
    for system, pair in dict.fromkeys((plan.cell.system, plan.cell.pair) for plan in plans):
        for (split, its_pair), text in planner.texts.items():
            path = planner.study.features_of(system, split)
            if path in needed and its_pair == pair and text.lines is not None:
                from mmt_plugin.features.store import FeatureFile

                if (lines := FeatureFile(path).lines) != text.lines:
                    raise InputError(
                        f"{path} has features for {lines:,} lines and {text.inputs['source'].path} has "
                        f"{text.lines:,}. Give the features of this split."
                    )


def check_scoring(study: Study, plans: Sequence[CellPlan]) -> None:
    """References and tokenisers would otherwise first be used after hours of training."""
    tests = {id(test.text): test for plan in plans for test in plan.tests.values() if test.text.lines}
    for test in tests.values():
        tokenize_lines([], test.tokenize)
        target, reference = test.text.inputs["target"], test.text.inputs["reference"]
        if target.sha256 != reference.sha256 and not study.scoring.get("force"):
            names = str(target.path), str(reference.path)
            for problem in find_other_text(test.text.words("target"), test.text.words("reference"), names):
                raise InputError(f"{problem} 'force: true' under 'scoring' scores it all the same.")


def check_flags(planner: Planner, plans: Sequence[CellPlan], steps: Sequence[Step]) -> None:
    """The user's own flags would otherwise first be read when their step starts."""
    left, file = set(steps), planner.study.file
    for plan in plans:
        name = plan.cell.system
        refusals = planner.models[name].refusals
        if refusals["train"] and plan.train in left:
            raise InputError(
                f"{file.path}: fairseq-train refuses 'training' for {name}: {refusals['train']}. "
                "Correct it, or move a flag that only some models have to their system or 'per-architecture'."
            )
        if refusals["decode"] and any(test.decode in left for test in plan.tests.values()):
            raise file.error(f"fairseq-generate refuses it: {refusals['decode']}. Correct it.", "decoding")
