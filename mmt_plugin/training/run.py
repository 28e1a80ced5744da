"""One `fairseq-train` command: where it starts, what it takes over from there, and whether it is over."""

import logging
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from mmt_plugin.checkpoint.experiment import Comparison, Experiment
from mmt_plugin.checkpoint.record import Record
from mmt_plugin.errors import InputError
from mmt_plugin.files import sha256_of
from mmt_plugin.training.averaging import WeightAverage
from mmt_plugin.training.folder import NEW_FOLDER, find_start, lock_folder
from mmt_plugin.training.history import History

logger = logging.getLogger(__name__)


class TrainingRun:
    """Claims the run's folder, and completes `record` from the checkpoint that the run starts at.

    vector_settings: those of the model that name a file of word vectors.
    """

    average: WeightAverage  # once the model is built

    def __init__(self, cfg: DictConfig, record: Record, vector_settings: tuple[str, ...]) -> None:
        self.cfg, self.record = cfg, record
        self.batches: Any = None
        self._validations = 0  # one for each split, every time
        config: Any = OmegaConf.to_container(cfg, resolve=True, enum_to_str=True)
        if not cfg.checkpoint.no_save and not cfg.distributed_training.distributed_rank:
            lock_folder(config["checkpoint"])
        now = Experiment(config, record, vector_settings)
        for name, (_, path) in now.starting_files.items():
            if Path(path).is_file():  # resuming needs none of them
                record.checksums[name] = sha256_of(path)
        self.start = start = find_start(now)
        self.resumes_from: Path | None = None
        self.restarts_epoch = self.restarts_schedule = False
        if start:
            record.preprocessing = record.preprocessing or start.comparison.then.record.preprocessing
            record.length_limit |= start.comparison.then.record.length_limit
        if start and start.resumes:
            self._take_over(start.path, start.comparison)

    def _take_over(self, path: Path, comparison: Comparison) -> None:
        record, earlier, changed = self.record, comparison.then.record, comparison.changes.keys()
        self.resumes_from = path
        record.masking, record.history = earlier.masking, earlier.history
        record.checksums = earlier.checksums | record.checksums
        # A place within an epoch means nothing among other batches.
        self.restarts_epoch = bool(changed & {"batch_size", "max_tokens", "distributed_world_size"})
        # The same command again must not start the schedule a second time.
        schedule = {"lr_scheduler", *comparison.now.own_settings("lr_scheduler")}
        is_new = changed & schedule or not comparison.then.saving["reset_lr_scheduler"]
        self.restarts_schedule = bool(self.cfg.checkpoint.reset_lr_scheduler and is_new)
        record.schedule_start = len(record.history) if self.restarts_schedule else earlier.schedule_start

    def before_loading(self, state: dict[str, Any]) -> None:
        """state: the checkpoint that the run resumes."""
        if average := state["task_state"].get("average"):
            self.average.resume(average, state["model"])

    def after_loading(self, trainer: Any) -> None:
        """fairseq saves a task's state, and never loads it on resuming."""
        self.history = History(trainer, self.record.history)
        self.history.resume(self.record.schedule_start)
        if not (self.start and self.start.resumes):
            return
        changes = list(self.start.comparison.changes.values())
        if not (ending := self.history.ending(self.batches)):
            for change in changes:
                logger.warning(f"Resuming {self.start.path} with other settings: {change}.")
            return
        folder = self.cfg.checkpoint.save_dir
        if ending.passed or changes:
            problem = "; ".join(changes) or "it went on past that limit"
            raise InputError(
                f"The run in {folder} is finished: {ending.reason}. Its checkpoints are not this command's "
                f"result, since {problem}. {NEW_FOLDER} To train on, raise the limit."
            )
        logger.info(f"The run in {folder} is finished: {ending.reason}.")
        raise SystemExit(0)  # fairseq's loop looks at its limits only after training some more

    def after_validating(self, stats: dict[str, Any]) -> None:
        """Only the first split in --valid-subset counts."""
        if self._validations % len(self.cfg.dataset.valid_subset.split(",")) == 0:
            self.history.add(self.batches.epoch, self.batches.end_of_epoch(), stats)
        self._validations += 1

    def before_saving(self) -> None:
        self.average.apply()

    def after_saving(self) -> None:
        self.history.write()
