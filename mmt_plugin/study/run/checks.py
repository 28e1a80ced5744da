"""What can be found wrong before anything runs, beyond the study file's own form."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import tokenize_lines
from mmt_plugin.evaluation.mismatch.pairing import find_other_text
from mmt_plugin.study import manifest
from mmt_plugin.study.plan.cells import CellPlan, Planner
from mmt_plugin.study.plan.sections import Split
from mmt_plugin.study.plan.steps import Step
from mmt_plugin.study.plan.study_file import Study
from mmt_plugin.study.plan.texts import Text

_SHOWN = 12


def check_folder(folder: Path) -> None:
    if ":" in str(folder) or "," in str(folder):
        raise InputError(
            f"{folder}: fairseq splits paths at ':' and ','. Choose an output folder without them."
        )
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the study's output.")
    if (folder / manifest.FILE_NAME).exists():
        manifest.read_manifest(folder)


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
        cure = "Make them, or correct their paths, which start at the study file's folder."
        raise InputError("\n".join([f"{study.file.path} needs files that are not there:", *listed, cure]))


def check_features(texts: Mapping[tuple[Split, str], Text], steps: Sequence[Step]) -> None:
    """A test set's features would otherwise first be opened after hours of training."""
    needed = {file.path for step in steps for file in step.identity.inputs.values() if file.sha256}
    for (split, _), text in texts.items():
        if split.features in needed and text.lines is not None:
            from mmt_plugin.features.store import FeatureFile

            lines = FeatureFile(split.features).lines
            if lines != text.lines:
                raise InputError(
                    f"{split.features} has features for {lines:,} lines and {text.inputs['source'].path} has "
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
        name = plan.cell.architecture
        refusals = planner.architectures[name].refusals
        if refusals["train"] and plan.train in left:
            raise InputError(
                f"{file.path}: fairseq-train refuses 'training' for {name}: {refusals['train']}. "
                "Correct it, or move a flag that only some models have to 'per-architecture'."
            )
        if refusals["decode"] and any(test.decode in left for test in plan.tests.values()):
            raise file.error(f"fairseq-generate refuses it: {refusals['decode']}. Correct it.", "decoding")
