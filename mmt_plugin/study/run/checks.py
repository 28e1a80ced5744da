"""What can be found wrong before anything runs, beyond the study file's own form."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import tokenize_lines
from mmt_plugin.evaluation.mismatch.pairing import find_other_text
from mmt_plugin.study import manifest
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.cells import CellPlan
from mmt_plugin.study.plan.grid import Split, Study
from mmt_plugin.study.plan.steps import Step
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
        raise InputError("\n".join([f"{study.file} needs files that are not there:", *listed, cure]))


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


def check_flags(study: Study, plans: Sequence[CellPlan], steps: Sequence[Step]) -> None:
    """Have fairseq's parser read the user's own flags, in another process as it needs torch."""
    left, commands = set(steps), {}
    for plan in plans:
        name = plan.cell.architecture
        if plan.train in left and flags.as_words(study.architectures[name].training):
            commands[f"'training' for {name}"] = plan.train.commands[0].words
        for test in plan.tests.values():
            if test.decode in left and set(study.decoding) != {"beam"}:
                commands["'decoding'"] = test.decode.commands[0].words
    if commands and (complaint := ask_fairseq(commands)):
        raise InputError(f"{study.file}: {complaint}")


def ask_fairseq(commands: dict[str, tuple[str, ...]]) -> str:
    """The first complaint about these commands, which are keyed by their place in the study file, or ''."""
    result = subprocess.run(
        [sys.executable, "-m", "mmt_plugin.study.run.fairseq_flags"],
        input=json.dumps(commands),
        capture_output=True,
        text=True,
    )
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        return f"fairseq can't be started to check the flags ({reason}). Try `fairseq-train --help`."
    return json.loads(result.stdout.splitlines()[-1])
