"""study.json: the cells of the study that last ran in a folder, and where their files are or will be.

When another study file is run into the folder, the manifest of the first moves to earlier/.
"""

import hashlib
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from mmt_plugin.errors import InputError
from mmt_plugin.files import read_json, write_json
from mmt_plugin.overwriting import unprotect
from mmt_plugin.study.plan import flags
from mmt_plugin.study.plan.cells import CellPlan, Planner
from mmt_plugin.study.plan.steps import FORMAT_VERSION, Step

logger = logging.getLogger(__name__)

FILE_NAME = "study.json"
EARLIER = "earlier"

Manifest = dict[str, Any]


def write_manifest(planner: Planner, plans: Sequence[CellPlan]) -> None:
    """It replaces that of the same study file, and any that has no translations of its own."""
    folder, new = planner.folder, _manifest(planner, plans)
    with FileLock(folder / "study.lock"):
        earlier = read_manifests(folder) if (folder / FILE_NAME).exists() else {}
        for path, old in earlier.items():
            unprotect(path)
            # The first release did not record the file.
            is_same = old["file"] == new["file"] if "file" in old else old.get("name") == new["name"]
            if is_same or _translations(old) <= _translations(new):
                if path != folder / FILE_NAME:
                    path.unlink()
            elif path == folder / FILE_NAME:
                digest = hashlib.sha256(os.fsencode(old.get("file") or old["name"])).hexdigest()
                write_json(folder / EARLIER / f"{digest[:12]}.json", old)
                logger.info("%s also holds the study '%s'. The report will show both.", folder, old["name"])
        write_json(folder / FILE_NAME, new)


def _translations(manifest: Manifest) -> set[str]:
    """A damaged manifest has none, so a run replaces it."""
    with suppress(KeyError, TypeError, AttributeError):
        return {test["decode"]["output"] for cell in manifest["cells"] for test in cell["tests"].values()}
    return set()


def _manifest(planner: Planner, plans: Sequence[CellPlan]) -> Manifest:
    """Paths in it are relative, so that the folder can be moved."""
    folder, study = planner.folder, planner.study

    def relative(path: Path) -> str:
        return str(path.relative_to(folder))

    def files(step: Step) -> dict[str, str]:
        return {"record": relative(step.record), "output": relative(step.outputs[0])}

    cells = [
        {
            "name": plan.cell.name,
            "pair": plan.cell.pair,
            "system": plan.cell.system if plan.cell.system in study.systems else None,
            "architecture": study.system(plan.cell.system).architecture,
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
    return {
        "format_version": FORMAT_VERSION,
        "name": study.name or study.file.path.stem,
        "file": os.path.relpath(study.file.path.resolve(), folder.resolve()),
        "tests": list(study.test_splits),
        "scoring": flags.as_settings(planner.scoring),
        "cells": cells,
    }


def read_manifests(folder: Path) -> dict[Path, Manifest]:
    """Those of all the studies in a folder, the last to run first."""
    if not (folder / FILE_NAME).is_file():
        raise InputError(
            f"{folder} is not a study's folder: it has no {FILE_NAME}. Give the output of `mmt study run`."
        )
    return {path: _read(path) for path in [folder / FILE_NAME, *sorted(folder.glob(f"{EARLIER}/*.json"))]}


def _read(path: Path) -> Manifest:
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
