"""What `fairseq-train` loses when it is killed and started again.

A task takes part by having a `training_run`, a `Resumable`.
"""

import functools
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol
from unittest import mock

import torch
from fairseq import checkpoint_utils
from fairseq.file_io import PathManager
from fairseq.optim.lr_scheduler import build_lr_scheduler

from mmt_plugin.compat.optimizers import fit_saved_optimizer
from mmt_plugin.files import atomic_path


class Resumable(Protocol):
    resumes_from: Path | None  # None for a new run, which starts as fairseq's flags say

    restarts_epoch: bool
    restarts_schedule: bool
    batches: Any  # the present epoch's iterator, which fairseq shows to no task

    def before_loading(self, state: dict[str, Any]) -> None: ...

    def after_loading(self, trainer: Any) -> None: ...

    def before_saving(self) -> None: ...

    def after_saving(self) -> None: ...


def wrap_loading_and_saving() -> None:
    load, save = checkpoint_utils.load_checkpoint, checkpoint_utils.save_checkpoint

    @functools.wraps(load)
    def load_checkpoint(cfg: Any, trainer: Any, **options: Any) -> Any:
        run: Resumable | None = getattr(trainer.task, "training_run", None)
        if run is None:
            return load(cfg, trainer, **options)

        def get_train_iterator(*args: Any, **kwargs: Any) -> Any:
            run.batches = type(trainer).get_train_iterator(trainer, *args, **kwargs)
            return run.batches

        trainer.get_train_iterator = get_train_iterator
        with ExitStack() as stack:
            if run.resumes_from:
                cfg = stack.enter_context(_resuming(cfg, trainer, run))
            loaded = load(cfg, trainer, **options)
        run.after_loading(trainer)
        return loaded

    @functools.wraps(save)
    def save_checkpoint(cfg: Any, trainer: Any, *rest: Any) -> Any:
        run: Resumable | None = getattr(trainer.task, "training_run", None)
        if run is None:
            return save(cfg, trainer, *rest)
        run.before_saving()
        with (
            mock.patch.object(PathManager, "copy", _copy_whole),
            mock.patch.object(checkpoint_utils, "torch_persistent_save", _save_whole),
        ):
            saved = save(cfg, trainer, *rest)
        run.after_saving()
        return saved

    # fairseq keeps the best score as an attribute of this function, and finds it through the module.
    checkpoint_utils.load_checkpoint, checkpoint_utils.save_checkpoint = load_checkpoint, save_checkpoint


@contextmanager
def _resuming(cfg: Any, trainer: Any, run: Resumable) -> Iterator[SimpleNamespace]:
    """Make fairseq go on from the run's own checkpoint. Gives `cfg` without what said how the run began."""
    read, restore = checkpoint_utils.load_checkpoint_to_cpu, trainer.load_checkpoint

    def read_and_fit(*args: Any, **kwargs: Any) -> dict[str, Any]:
        state = fit_saved_optimizer(read(*args, **kwargs), trainer)
        run.before_loading(state)
        if run.restarts_epoch:
            state["extra_state"]["train_iterator"]["iterations_in_epoch"] = 0
        return state

    def restore_own(_: str, *args: Any, **kwargs: Any) -> Any:
        return restore(str(run.resumes_from), *args, **kwargs)

    start = dict.fromkeys(("reset_optimizer", "reset_meters", "reset_dataloader", "finetune_from_model"))
    with (
        mock.patch.object(checkpoint_utils, "load_checkpoint_to_cpu", read_and_fit),
        mock.patch.object(trainer, "load_checkpoint", restore_own),
    ):
        yield SimpleNamespace(**{**cfg, **start, "reset_lr_scheduler": run.restarts_schedule})


def _copy_whole(source: str, target: str, overwrite: bool = False) -> bool:
    """checkpoint_last.pt is usually a copy, and a kill during fairseq's would end the run for good."""
    with atomic_path(target) as temporary:
        shutil.copyfile(source, temporary)
    return True


def _save_whole(state: dict[str, Any], target: str, async_write: bool = False) -> None:
    """After a failure, fairseq writes again behind the broken part, and leaves that file on the disk."""
    with atomic_path(target) as temporary, open(temporary, "wb") as stream:
        torch.save(state, stream)


def replay_plateau(trainer: Any, epochs: Iterable[tuple[int, int, float]]) -> None:
    """Step a new scheduler through each finished epoch: its number, the updates so far and its score.

    `reduce_lr_on_plateau` saves neither its rate nor its counter, and is saved before its step.
    """
    if trainer.cfg.lr_scheduler._name != "reduce_lr_on_plateau":
        return
    trainer._lr_scheduler = build_lr_scheduler(trainer.cfg.lr_scheduler, trainer.optimizer)
    ends = {updates: (epoch, score) for epoch, updates, score in epochs}
    for updates in range(trainer.get_num_updates() + 1):
        trainer.lr_scheduler.step_update(updates)
        if updates in ends:
            trainer.lr_scheduler.step(*ends[updates])
    trainer.lr_step_update()


def restore_patience(best: float | None, validations_since: int) -> None:
    """--patience counts in attributes of a function, which no checkpoint holds."""
    for name in ("fairseq_cli.train", "__main__"):
        if counter := getattr(sys.modules.get(name), "should_stop_early", None):
            counter.best, counter.num_runs = best, validations_since
