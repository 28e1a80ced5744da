"""Running steps as Slurm jobs, through submitit: one job for each cell and for each step that cells share.

All jobs are submitted at once, with dependencies, so they go on when the runner that waits for them is ended.
"""

import getpass
import hashlib
import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import sleep

import submitit

from mmt_plugin.errors import InputError
from mmt_plugin.study.plan.file.sections import SlurmSection
from mmt_plugin.study.plan.steps import Step, read_record
from mmt_plugin.study.run import machine
from mmt_plugin.study.run.local import run_steps

logger = logging.getLogger(__name__)

POLL_SECONDS = 10.0
DEFAULT_MINUTES = 24 * 60


@dataclass
class Job:
    """What one Slurm job does. Steps resume by themselves, so after a requeue it simply starts again."""

    steps: list[Step]
    study_folder: Path

    def __call__(self) -> None:
        logging.basicConfig(level=logging.INFO)
        # Not every cluster confines a job to its cores.
        environments = machine.job_environments(1, int(os.environ.get("SLURM_CPUS_ON_NODE", "1")))
        if failures := run_steps(self.steps, environments, self.study_folder):
            raise RuntimeError("; ".join(failures.values()))

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this on pre-emption and just before the time limit."""
        return submitit.helpers.DelayedSubmission(self)


def check_slurm() -> None:
    if not (shutil.which("sbatch") and shutil.which("squeue")):
        raise InputError(
            "Slurm's sbatch and squeue were not found. Run on the cluster, or leave out --executor slurm."
        )


def run_on_slurm(
    steps: Sequence[Step], settings: SlurmSection, jobs: int | None, study_folder: Path
) -> dict[Step, str]:
    """Submit `steps`, with at most `jobs` cells at a time, and wait for them. Returns why some failed."""
    submitted: dict[Step, str] = {}
    left = list(steps)
    # A second round takes up what the jobs of an earlier runner have left undone.
    while left:
        waited_for = _submit(left, settings, jobs, study_folder, submitted)
        _wait(waited_for, study_folder)
        left = [step for step in left if step not in submitted and not step.is_done()]
        left = [step for step in left if all(need.is_done() or need in left for need in step.needs)]
    failures = {}
    for step, job in submitted.items():
        if not step.is_done() and all(need.is_done() or need not in steps for need in step.needs):
            ended = f"Slurm job {job} ended before it did; see {study_folder / 'slurm'}/{job}_0_log.err"
            failures[step] = read_record(step.record).get("reason", ended)
    return failures


def _submit(
    steps: Sequence[Step],
    settings: SlurmSection,
    jobs: int | None,
    study_folder: Path,
    submitted: dict[Step, str],
) -> set[str]:
    """Returns the jobs that are at work on these steps, ours or an earlier runner's."""
    groups: dict[Path, list[Step]] = {}
    for step in steps:
        groups.setdefault(step.folder, []).append(step)
    queued = _queue() or {}
    job_of: dict[Path, str] = {}
    cell_jobs: list[str] = []
    # Shared steps first, as a cell's job needs all of its own before it starts.
    for folder, group in sorted(groups.items(), key=lambda item: _is_cell(item[0])):
        name = _job_name(folder)
        if name in queued:
            job_of[folder] = queued[name]
            logger.info("Job %s is already queued: %s", queued[name], group[0].name)
        else:
            needed = sorted(
                {job_of[need.folder] for step in group for need in step.needs if need.folder in job_of}
            )
            after = [f"afterok:{job}" for job in needed]
            if jobs and _is_cell(folder) and len(cell_jobs) >= jobs:
                after.append(f"afterany:{cell_jobs[-jobs]}")
            job_of[folder] = _submit_job(Job(group, study_folder), name, after, settings)
            submitted |= dict.fromkeys(group, job_of[folder])
            logger.info("Submitted job %s: %s", job_of[folder], group[0].name)
        if _is_cell(folder):
            cell_jobs.append(job_of[folder])
    return set(job_of.values())


def _is_cell(folder: Path) -> bool:
    return folder.parent.name == "cells"


def _job_name(folder: Path) -> str:
    return f"mmt-{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:12]}"


def _submit_job(job: Job, name: str, after: list[str], settings: SlurmSection) -> str:
    chosen = settings.options if _is_cell(job.steps[0].folder) else settings.shared
    options = {"requeue": True, "kill-on-invalid-dep": "yes", **chosen}
    options = {option: value for option, value in options.items() if value is not False}
    minutes = int(str(options.pop("time", DEFAULT_MINUTES)))
    # srun does not take over sbatch's --cpus-per-task in every release of Slurm.
    srun = [f"--cpus-per-task={options['cpus-per-task']}"] if "cpus-per-task" in options else []
    executor = submitit.SlurmExecutor(job.study_folder / "slurm", max_num_timeout=settings.requeues)
    executor.update_parameters(
        job_name=name,
        time=minutes,
        dependency=",".join(after) or None,
        additional_parameters=options,
        srun_args=srun,
    )
    try:
        return str(executor.submit(job).job_id)
    except submitit.core.utils.FailedJobError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"Slurm refused a job: {reason}. Correct 'slurm' in the study file.") from None


def _queue() -> dict[str, str] | None:
    """The user's waiting and running jobs, by name; None if Slurm does not answer.

    submitit asks sacct, which has nothing to say on a cluster without accounting.
    """
    listing = subprocess.run(
        ["squeue", "--noheader", "--user", getpass.getuser(), "--format", "%i %j"],
        capture_output=True,
        text=True,
    )
    if listing.returncode:
        return None
    return {
        name: job for job, _, name in (line.strip().partition(" ") for line in listing.stdout.splitlines())
    }


def _wait(jobs: set[str], study_folder: Path) -> None:
    total = len(jobs)
    try:
        while jobs:
            sleep(POLL_SECONDS)
            if (queued := _queue()) is not None and (still := jobs & set(queued.values())) != jobs:
                jobs = still
                logger.info("%d of %d jobs have ended.", total - len(jobs), total)
    except KeyboardInterrupt:
        logger.info("The jobs go on in %s. To end them: scancel %s", study_folder, " ".join(sorted(jobs)))
        raise
