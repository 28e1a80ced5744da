"""The validation history, from which a resumed run gets its learning rate and its stop."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fairseq.logging import metrics

from mmt_plugin.compat.training_loop import replay_plateau, restore_patience
from mmt_plugin.files import write_json

FORMAT_VERSION = 1
SCORES = ("loss", "nll_loss", "visual_loss", "ppl", "bleu", "gate")


class Ending(NamedTuple):
    reason: str
    passed: bool  # a run with the present limits would have stopped earlier


class History:
    """A trainer's validations so far. `entries` is the record's own list, which checkpoints save."""

    def __init__(self, trainer: Any, entries: list[dict[str, Any]]) -> None:
        self.trainer, self.entries = trainer, entries
        self.cfg = trainer.cfg.checkpoint
        self.metric: str = self.cfg.best_checkpoint_metric

    def resume(self, schedule_start: int) -> None:
        """Restore the patience, and the learning rate from the entries since its schedule started."""
        restore_patience(*self._best(self.entries))
        if self.entries:
            self.write()
        ends = (entry for entry in self.entries[schedule_start:] if entry["end_of_epoch"])
        replay_plateau(self.trainer, ((end["epoch"], end["updates"], end[self.metric]) for end in ends))

    def ending(self, batches: Any) -> Ending | None:
        """Why training is over, if it is. batches: fairseq's epoch iterator."""
        limits, updates = self.trainer.cfg.optimization, self.trainer.get_num_updates()
        epochs, since = batches.next_epoch_idx - 1, self._best(self.entries)[1]
        patience, max_epoch = max(self.cfg.patience, 0) or math.inf, limits.max_epoch or math.inf
        max_update, max_hours = limits.max_update or math.inf, limits.stop_time_hours or math.inf
        reached = {
            f"{self.metric} has not improved for {since} validations (--patience {patience})": since
            >= patience,
            f"it has made {updates} updates (--max-update {max_update})": updates >= max_update,
            f"it has trained for {epochs} epochs (--max-epoch {max_epoch})": epochs >= max_epoch,
            "its learning rate is down to --stop-min-lr": self.trainer.get_lr() <= limits.stop_min_lr,
            "it has used up --stop-time-hours": self.trainer.cumulative_training_time() > 3600 * max_hours,
        }
        if not any(reached.values()):
            return None
        lost_patience = any(self._best(self.entries[:end])[1] >= patience for end in range(len(self.entries)))
        passed = updates > max_update or epochs > max_epoch or lost_patience
        return Ending(" and ".join(filter(reached.get, reached)), passed)

    def add(self, epoch: int, end_of_epoch: bool, stats: Mapping[str, Any]) -> None:
        """Note one validation."""
        place = {"epoch": epoch, "end_of_epoch": end_of_epoch, "updates": self.trainer.get_num_updates()}
        scores = {name: float(stats[name]) for name in (*SCORES, self.metric) if name in stats}
        if loss := metrics.get_meter("train", "loss"):  # its mean over the epoch so far
            scores["train_loss"] = float(loss.smoothed_value)
        self.entries.append({**place, "lr": float(self.trainer.get_lr()), **scores})

    def write(self) -> None:
        """Put the history beside the checkpoints, for programs that have no torch."""
        if self.trainer.is_data_parallel_master and not self.cfg.no_save:
            validations = [
                {k: v if math.isfinite(v) else None for k, v in entry.items()} for entry in self.entries
            ]
            content = {"format_version": FORMAT_VERSION, "metric": self.metric, "validations": validations}
            write_json(Path(self.cfg.save_dir, f"history{self.cfg.checkpoint_suffix or ''}.json"), content)

    def _best(self, entries: list[dict[str, Any]]) -> tuple[float | None, int]:
        """The best score, and the number of validations after the first that reached it."""
        scores = [entry[self.metric] for entry in entries]
        if not scores:
            return None, 0
        best = max(scores) if self.cfg.maximize_best_checkpoint_metric else min(scores)
        return best, len(scores) - 1 - scores.index(best)
