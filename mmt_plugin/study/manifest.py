"""study.json: the cells of the study that last ran in a folder, and where their files are or will be."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmt_plugin.errors import InputError
from mmt_plugin.files import read_json, write_json
from mmt_plugin.overwriting import unprotect
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.cells import CellPlan
from mmt_plugin.study.plan.flags import Flags
from mmt_plugin.study.plan.steps import FORMAT_VERSION, Step
from mmt_plugin.study.plan.study_file import Study

FILE_NAME = "study.json"


def write_manifest(folder: Path, study: Study, plans: Sequence[CellPlan], scoring: Flags) -> None:
    """Paths in it are relative, so that the folder can be moved."""

    def relative(path: Path) -> str:
        return str(path.relative_to(folder))

    def files(step: Step) -> dict[str, str]:
        return {"record": relative(step.record), "output": relative(step.outputs[0])}

    cells = [
        {
            "name": plan.cell.name,
            "pair": plan.cell.pair,
            "architecture": plan.cell.architecture,
            "embedding": " ".join(plan.cell.embedding.words),
            "vectors": plan.cell.embedding.vectors,
            "debias": plan.cell.embedding.debias,
            "norm": plan.cell.embedding.norm,
            "fit_on": plan.cell.embedding.fit_on,
            "seed": plan.cell.seed,
            "folder": relative(plan.train.folder),
            "training_target": relative(plan.training_text.copies["target"]),
            "steps": [relative(step.stem) for step in plan.steps],
            "tests": {
                name: {
                    "source": relative(test.text.copies["source"]),
                    "reference": relative(test.text.copies["reference"]),
                    "tokenize": test.tokenize,
                    "decode": files(test.decode),
                    "score": files(test.score),
                    "probe": files(test.probe) if test.probe else None,
                }
                for name, test in plan.tests.items()
            },
        }
        for plan in plans
    ]
    settings = flags.as_settings(scoring)
    name = study.name or study.file.path.stem
    content = {"name": name, "tests": list(study.test_splits), "scoring": settings, "cells": cells}
    unprotect(folder / FILE_NAME)
    write_json(folder / FILE_NAME, {"format_version": FORMAT_VERSION, **content})


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(
            f"{folder} is not a study's folder: it has no {FILE_NAME}. Give the output of `mmt study run`."
        )
    manifest = read_json(path)
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if version is None or not isinstance(manifest.get("cells"), list):
        raise InputError(
            f"{path} was not written by `mmt study run`. Use another folder, or delete the file."
        )
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, and this release reads {FORMAT_VERSION}. "
            "Upgrade mmt-plugin."
        )
    return manifest
