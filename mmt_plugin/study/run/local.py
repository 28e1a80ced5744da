"""Running steps side by side on this machine, the earliest first."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from mmt_plugin.study.plan.steps import Step
from mmt_plugin.study.run.execution import StepFailed, execute, try_lock

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5


def run_steps(
    steps: Sequence[Step], environments: list[dict[str, str]], study_folder: Path
) -> dict[Step, str]:
    """Run `steps`, which are in order, with one job for each environment. Returns why some failed.

    A step that another runner holds is waited for. One that needs a failed step is left out.
    """
    return _Scheduler(steps, environments, study_folder).run()


class _Scheduler:
    def __init__(self, steps: Sequence[Step], environments: list[dict[str, str]], study_folder: Path) -> None:
        self.waiting = list(steps)
        self.total = len(steps)
        self.unfinished = set(steps)
        self.free = list(environments)
        self.study_folder = study_folder
        self.running: dict[Future[float], tuple[Step, dict[str, str]]] = {}
        self.failures: dict[Step, str] = {}
        self.held_elsewhere: set[Step] = set()
        self.stop = threading.Event()

    def run(self) -> dict[Step, str]:
        with ThreadPoolExecutor(len(self.free)) as pool:
            try:
                while self.waiting or self.running:
                    self._start_ready(pool)
                    if self.running:
                        for future in wait(self.running, POLL_SECONDS, FIRST_COMPLETED).done:
                            self._collect(future)
                    elif self.waiting:
                        time.sleep(POLL_SECONDS)
            finally:
                self.stop.set()
        return self.failures

    def _start_ready(self, pool: ThreadPoolExecutor) -> None:
        for step in list(self.waiting):
            if not self.free:
                return
            if self.unfinished.intersection(step.needs):
                continue
            lock = try_lock(step.lock)
            if lock is None:
                if step not in self.held_elsewhere:
                    self.held_elsewhere.add(step)
                    logger.info("Another runner is at work on: %s", step.name)
                continue
            self.waiting.remove(step)
            if step.is_done():
                lock.close()
                self.unfinished.remove(step)
                continue
            logger.info("Started: %s", step.name)
            environment = self.free.pop(0)
            self.running[pool.submit(self._execute, step, lock, environment)] = step, environment

    def _execute(self, step: Step, lock: BinaryIO, environment: dict[str, str]) -> float:
        start = time.monotonic()
        with lock:
            execute(step, lock, environment, self.study_folder, self.stop)
        return time.monotonic() - start

    def _collect(self, future: Future[float]) -> None:
        step, environment = self.running.pop(future)
        self.free.append(environment)
        try:
            duration = timedelta(seconds=round(future.result()))
        except StepFailed as failure:
            logger.warning("failed: %s: %s. Log: %s", step.name, str(failure).rstrip("."), step.log)
            self.failures[step] = str(failure)
            self.waiting = [other for other in self.waiting if step not in other.with_needs()]
        else:
            self.unfinished.remove(step)
            logger.info(
                "Done in %s (%d of %d): %s",
                duration,
                self.total - len(self.unfinished),
                self.total,
                step.name,
            )
