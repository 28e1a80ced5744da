"""A folder holds one run. It is locked in training, and a later command resumes that run or is refused."""

import re
from dataclasses import dataclass
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmt_plugin.checkpoint.experiment import Comparison, Experiment
from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.errors import InputError

NEW_FOLDER = "For a new experiment, use another --save-dir."
FIT_THE_WEIGHTS = "Leave such flags out, and give features like those that it was trained with."


@dataclass(frozen=True)
class Start:
    """The checkpoint that a run loads first. One that it does not resume gives only its weights."""

    path: Path
    comparison: Comparison
    updates: int
    best: float | None
    resumes: bool


def lock_folder(saving: dict[str, Any]) -> None:
    """Keep other runs out of --save-dir until this process ends. saving: fairseq's checkpoint settings."""
    path = Path(saving["save_dir"], f".training{saving['checkpoint_suffix'] or ''}.lock").absolute()
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is training into {saving['save_dir']}. {NEW_FOLDER}") from None
    # Unlike atexit, this also runs in the processes that fairseq starts for several GPUs.
    Finalize(None, lambda _: path.unlink(missing_ok=True), args=(lock,), exitpriority=0)


def find_start(now: Experiment) -> Start | None:
    """Where a run starts, checked against it. In a folder with checkpoints, it is at the latest."""
    saving = now.saving
    new_from = now.starting_files.get("initial_weights")
    named = new_from[1] if new_from else now.restored_file
    resets = [f"--reset-{name}" for name in ("optimizer", "meters", "dataloader") if saving[f"reset_{name}"]]
    if saving["finetune_from_model"] and (resets or saving["reset_lr_scheduler"] or now.restored_file):
        raise InputError(
            "--finetune-from-model resets all by itself. Leave out --restore-file and --reset flags."
        )
    own = [_read(path, now, resumes=True) for path in _checkpoints_in(saving)]
    if not own:
        return _read(Path(named), now, resumes=not new_from) if named else None
    latest = max(own, key=lambda start: start.updates)
    if (resets and not new_from) or not latest.resumes:
        cause = f"{resets[0]} would start" if resets else "It can't be resumed, and training would start"
        raise InputError(f"{latest.path} holds a trained model. {cause} a new run over it. {NEW_FOLDER}")
    started_there = named == latest.comparison.then.restored_file
    if not named or new_from or (started_there and not Path(named).exists()):
        return latest
    chosen = _read(Path(named), now, resumes=True)
    if not chosen.path.parent.samefile(latest.path.parent):
        return latest  # the run has moved here
    if chosen.best != latest.best:
        raise InputError(
            f"Going on from {chosen.path} could replace a later and better checkpoint. {NEW_FOLDER}"
        )
    return chosen


def _checkpoints_in(saving: dict[str, Any]) -> list[Path]:
    """The last and the best checkpoint or, without the last, all. The last comes first."""
    folder, suffix = Path(saving["save_dir"]), saving["checkpoint_suffix"] or ""
    last, best = (folder / f"checkpoint_{name}{suffix}.pt" for name in ("last", "best"))
    if last.exists():
        return [last, best] if best.exists() else [last]
    name = re.compile(rf"checkpoint(_best|[\d_]+|\.best_\w+_[-\d.]+){re.escape(suffix)}\.pt")
    return [] if saving["no_save"] else sorted(p for p in folder.glob("*.pt") if name.fullmatch(p.name))


def _read(path: Path, now: Experiment, resumes: bool) -> Start:
    if not path.is_file():  # fairseq would silently start from random weights
        raise InputError(f"{path}: no such checkpoint to start from. Check the path.")
    try:
        checkpoint = Checkpoint.read(path)
    except InputError as error:
        if path.parent.resolve() != Path(now.saving["save_dir"]).resolve():
            raise
        raise InputError(
            f"{error} Without that file, a run goes on from its other checkpoints. {NEW_FOLDER}"
        ) from None
    dictionaries = now.record.source_dictionary, now.record.target_dictionary
    checkpoint.record.check_dictionaries(*dictionaries, path, now.config["task"]["data"])
    comparison = Comparison(checkpoint.experiment(now.vector_settings), now)
    resumes = resumes and bool(comparison.then.saving)
    if differences := comparison.of_run() if resumes else comparison.of_weights():
        fix = f"{NEW_FOLDER} To resume, give the same settings and files." if resumes else FIT_THE_WEIGHTS
        raise InputError(f"{path} belongs to another experiment: {'; '.join(differences)}. {fix}")
    return Start(path, comparison, checkpoint.updates, checkpoint.state["extra_state"].get("best"), resumes)
