"""Running one step so that a kill at any moment, or a second runner, does no harm."""

import fcntl
import functools
import os
import platform
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, BinaryIO

from filelock import lock_descriptor

from mmt_plugin import warning_file
from mmt_plugin.errors import InputError
from mmt_plugin.files import atomic_path, write_json
from mmt_plugin.study.plan.checksums import Checksums
from mmt_plugin.study.plan.steps import FORMAT_VERSION, Command, Step, read_record
from mmt_plugin.study.run import machine

SECONDS_TO_END = 10.0
# A signal for the whole process group may reach a command just before it reaches the runner.
SECONDS_FOR_SIGNAL = 2.0


class StepFailed(Exception):
    """The message says why, in a few words."""


class Stopped(Exception):
    """The runner was told to stop. The step is unfinished, and has not failed."""


def try_lock(path: Path) -> BinaryIO | None:
    """An open file that holds the lock until it is closed, or None if another process has it.

    Commands inherit it, so one that outlives a killed runner still keeps the next runner out of its files.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = open(path, "ab")  # noqa: SIM115
    try:
        if lock_descriptor(lock.fileno(), blocking=False):
            return lock
    except OSError as error:
        lock.close()
        raise OSError(
            error.errno, "this file system has no locks; choose another --output", str(path)
        ) from None
    lock.close()
    return None


def is_locked(path: Path) -> bool:
    """Whether a runner is at work on the step that this lock belongs to. Writes nothing."""
    try:
        with open(path, "rb") as lock:
            # filelock has no shared lock, which is all that a read-only file allows on NFS.
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def execute(
    step: Step, lock: BinaryIO, environment: dict[str, str], study_folder: Path, stop: threading.Event
) -> None:
    """Run a step whose lock the caller holds. Its record says "done" only once its outputs are on disk."""
    try:
        with _recorded(step, environment), open(step.log, "ab", buffering=0) as log:
            _check_inputs(step, study_folder)
            if step.identity.kind != "train":  # it resumes, and fairseq-preprocess refuses old outputs
                _remove_outputs(step)
            if step.identity.kind == "decode":
                _forget_scores(step)
            try:
                for command in step.commands:
                    log.write(f"$ {command}\n".encode(errors="replace"))
                    _run(command, log, lock, environment | {warning_file.VARIABLE: str(step.warnings)}, stop)
            finally:
                if not stop.is_set():
                    _check_inputs(step, study_folder, discard=True)
            for output in step.outputs:
                _flush(output)
            if damage := step.damage():
                raise StepFailed(damage)
    except (InputError, OSError) as error:
        raise StepFailed(str(error)) from None


@contextmanager
def _recorded(step: Step, environment: dict[str, str]) -> Iterator[None]:
    attempt: dict[str, Any] = {
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "commands": [str(command) for command in step.commands],
        "versions": machine.versions(),
        "host": platform.node(),
        "environment": environment,
    }
    record = {
        "format_version": FORMAT_VERSION,
        "step": step.name,
        "status": "started",
        "fingerprint": step.fingerprint,
        "settings": dict(step.identity.settings),
        "inputs": {
            str(file.path): file.sha256
            for part in step.with_needs()
            for file in part.identity.inputs.values()
        },
        "needs": {
            role: os.path.relpath(need.record, step.folder) for role, need in step.identity.needs.items()
        },
        "attempts": [*read_record(step.record).get("attempts", []), attempt],
    }
    write_json(step.record, record)
    start = time.monotonic()
    try:
        yield
    except (StepFailed, InputError, OSError) as error:
        attempt["seconds"] = round(time.monotonic() - start, 1)
        with suppress(InputError, OSError):  # on a full disk the first error is the one to report
            write_json(step.record, record | {"status": "failed", "reason": str(error)})
        raise
    attempt["seconds"] = round(time.monotonic() - start, 1)
    write_json(step.record, record | {"status": "done"})


def _check_inputs(step: Step, study_folder: Path, discard: bool = False) -> None:
    """An input that changed after the study was planned would give a result under the old content's name."""
    checksums = Checksums(study_folder)
    for file in step.identity.inputs.values():
        if not file.path.is_file():
            raise StepFailed(f"{file.path} is gone. Put it back and run the study again")
        if checksums.input(file.path) != file:
            if discard and file.path.suffix != ".py":  # code is read once, as a step starts
                _remove_outputs(step)
            raise StepFailed(f"{file.path} changed while the study ran. Run the study again")


def _remove_outputs(step: Step) -> None:
    """With them go the warnings about them, and what a training would resume from."""
    resumed = [*step.folder.glob("checkpoint*.pt"), step.folder / "history.json"]
    for path in (*step.outputs, step.warnings, *(resumed if step.identity.kind == "train" else [])):
        path.unlink(missing_ok=True)


def _forget_scores(decode: Step) -> None:
    """Translations that are made again may differ from those that were scored."""
    for record in decode.folder.glob("*.score.*.record.json"):
        if read_record(record).get("needs") == {"decode": decode.record.name}:
            record.unlink()


def _flush(output: Path) -> None:
    if not output.is_file():
        raise StepFailed(f"{output.name} was not written")
    with open(output, "rb") as written:
        os.fsync(written.fileno())


def _run(
    command: Command, log: BinaryIO, lock: BinaryIO, environment: dict[str, str], stop: threading.Event
) -> None:
    program = shutil.which(command.words[0], path=machine.search_path())
    if program is None:
        raise StepFailed(f"{command.words[0]} was not found. Install it, or put it on PATH")
    # Where Linux can do it, a command dies with its runner.
    setpriv = shutil.which("setpriv")
    launcher = [setpriv, "--pdeathsig", "KILL"] if setpriv and _has_pdeathsig(setpriv) else []
    with ExitStack() as stack:
        stdout = log
        if command.stdout:
            stdout = stack.enter_context(open(stack.enter_context(atomic_path(command.stdout)), "wb"))
        process = subprocess.Popen(
            [*launcher, program, *command.words[1:]],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=log,
            env={**os.environ, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1", **environment},
            pass_fds=[lock.fileno()],
        )
        status = _wait(process, stop)
        if (status < 0 or status > 128) and stop.wait(SECONDS_FOR_SIGNAL):
            raise Stopped
        if status < 0:
            raise StepFailed(f"{command.words[0]} was ended by a signal ({signal.strsignal(-status)})")
        if status > 0:
            raise StepFailed(f"{command.words[0]} ended with exit status {status}")


@functools.cache
def _has_pdeathsig(setpriv: str) -> bool:
    return subprocess.run([setpriv, "--pdeathsig", "KILL", "true"], capture_output=True).returncode == 0


def _wait(process: "subprocess.Popen[bytes]", stop: threading.Event) -> int:
    while not stop.is_set():
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(0.2)
            if not stop.is_set():
                return status
    process.terminate()
    try:
        process.wait(SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    raise Stopped
