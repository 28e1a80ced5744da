"""Running a study: `run_study`, and `study_commands` for what it would do."""

import fnmatch
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import by_metric
from mmt_plugin.files import PathLike
from mmt_plugin.study.manifest import write_manifest
from mmt_plugin.study.plan.cells import CellPlan, Planner
from mmt_plugin.study.plan.file.grid import Cell
from mmt_plugin.study.plan.file.study_file import Study, read_study
from mmt_plugin.study.plan.steps import Step, read_record, steps_left
from mmt_plugin.study.run import checks, machine
from mmt_plugin.study.run.local import run_steps
from mmt_plugin.warning_file import read_warnings

logger = logging.getLogger(__name__)

EXECUTORS = ("local", "slurm")


@dataclass(frozen=True)
class Failure:
    step: str
    reason: str
    log: Path


@dataclass(frozen=True)
class StepWarning:
    step: str
    message: str
    log: Path


@dataclass(frozen=True)
class CellResult:
    """`scores` holds bleu, chrf and meteor by test set. A cell without `failures` is whole.

    `warnings` are those of all the steps that lead to its results, whichever run did them.
    """

    name: str
    folder: Path
    scores: dict[str, dict[str, float | None]]
    failures: list[Failure]
    warnings: list[StepWarning] = field(default_factory=list)


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    cells: list[CellResult]


@dataclass(frozen=True)
class _Work:
    study: Study
    planner: Planner
    plans: list[CellPlan]
    chosen: list[CellPlan]
    steps: list[Step]


def study_commands(
    file: PathLike,
    output: PathLike | None = None,
    *,
    jobs: int | None = None,
    executor: str = "local",
    only: Sequence[str] = (),
) -> list[str]:
    """The shell commands that `run_study` has left to run. The inputs need not exist; nothing is written."""
    work = _plan(file, output, jobs, executor, only)
    checks.check_flags(work.planner, work.chosen, work.steps)
    if absent := checks.absent_inputs(work.steps):
        logger.warning(
            "Inputs that are not there yet: %d, such as %s. Folders' names follow the inputs' content, "
            "so they will change.",
            *(len(absent), absent[0]),
        )
    return [str(command) for step in work.steps for command in step.commands]


def run_study(
    file: PathLike,
    output: PathLike | None = None,
    *,
    jobs: int | None = None,
    executor: str = "local",
    only: Sequence[str] = (),
) -> StudyResult:
    """Prepare, train, decode and score whatever the folder `output` lacks of the study in `file`.

    `only` holds the names of the systems to run, or patterns of the cells' names. A mistake in the file or a
    missing input raises InputError before anything runs; a step that fails later is in the result, and the
    other cells go on.
    """
    work = _plan(file, output, jobs, executor, only)
    folder, steps = work.planner.folder, work.steps
    checks.check_inputs(work.study, steps)
    checks.check_features(work.planner, work.chosen, steps)
    checks.check_scoring(work.study, work.chosen)
    checks.check_flags(work.planner, work.chosen, steps)
    if executor == "slurm":
        from mmt_plugin.study.run import slurm

        slurm.check_slurm()

    for text in work.planner.texts.values():
        text.write_copies()
    work.planner.checksums.save()
    write_manifest(work.planner, work.plans)
    if executor == "slurm":
        failures = slurm.run_on_slurm(steps, work.study.slurm, jobs, folder)
    else:
        failures = run_steps(steps, machine.job_environments(jobs or 1, work.planner.threads), folder)
    return StudyResult(folder, [_result(plan, failures) for plan in work.chosen])


def _plan(
    file: PathLike, output: PathLike | None, jobs: int | None, executor: str, only: Sequence[str]
) -> _Work:
    if executor not in EXECUTORS or (jobs is not None and jobs < 1):
        raise InputError(f"The executor must be {' or '.join(EXECUTORS)}, with at least one job.")
    study = read_study(file)
    folder = Path(os.path.abspath(output)) if output else study.output
    if folder is None:
        raise InputError(
            f"{file} names no folder for its results. Add 'output: FOLDER' to it, or give --output."
        )
    checks.check_folder(folder)
    checks.check_prepared(study)
    wanted = {cell for pattern in only or [""] for cell in _matching(study, pattern)}

    if executor == "slurm":
        threads = int(str(study.slurm.shared.get("cpus-per-task", 1)))
    else:
        threads = machine.threads_per_job(jobs or 1)
    planner = Planner(study, folder, threads)
    plans = [planner.plan(cell) for cell in study.cells]
    checks.warn_of_twins(plans)
    chosen = [plan for plan in plans if plan.cell in wanted]
    steps = steps_left(goal for plan in chosen for goal in plan.goals)
    left = set(steps)
    finished = sum(left.isdisjoint(plan.goals) for plan in chosen)
    logger.info(
        "Cells finished: %d of %d. Steps to run: %d, in %s", finished, len(chosen), len(steps), folder
    )
    return _Work(study, planner, plans, chosen, steps)


def _matching(study: Study, pattern: str) -> list[Cell]:
    """A system's whole name stands for that system alone, whatever it holds and whichever names hold it."""
    if pattern in study.systems:
        found = [cell for cell in study.cells if cell.system == pattern]
    else:
        found = [
            cell
            for cell in study.cells
            if pattern in cell.name or fnmatch.fnmatchcase(cell.name, f"*{pattern}*")
        ]
    if not found:
        example = list(study.cells)[-1].name
        raise InputError(
            f"--only {pattern} matches no cell of {study.file.path}. Their names are like {example}."
        )
    return found


def _result(plan: CellPlan, failures: dict[Step, str]) -> CellResult:
    scores = {}
    for name, test in plan.tests.items():
        if test.score.is_done():
            system = read_record(test.score.outputs[0]).get("systems", [{}])[0]
            scores[name] = by_metric(system)
    left = steps_left(plan.goals)
    failed = [Failure(step.name, failures[step], step.log) for step in left if step in failures]
    if left and not failed:
        failed = [Failure(left[0].name, "it did not run", left[0].log)]
    warnings = [
        StepWarning(step.name, message, step.log)
        for step in plan.steps
        for message in read_warnings(step.warnings)
    ]
    return CellResult(plan.cell.name, plan.train.folder, scores, failed, warnings)
