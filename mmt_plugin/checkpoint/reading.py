"""A checkpoint that our task trained, read and checked."""

import os
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from mmt_plugin.checkpoint.experiment import Experiment, section_of
from mmt_plugin.checkpoint.record import Record
from mmt_plugin.compat.checkpoints import read_checkpoint
from mmt_plugin.compat.user_dir import import_user_dir
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike


@dataclass(frozen=True)
class Checkpoint:
    """`state` is the file's content as fairseq lays it out, with its tensors mapped from the file."""

    path: str
    architecture: str
    record: Record
    state: dict[str, Any]

    @classmethod
    def read(cls, path: PathLike, user_dir: PathLike | None = None) -> "Checkpoint":
        """user_dir: a folder with the model's code. The one that a checkpoint names is never imported."""
        import_user_dir(user_dir)
        state = read_checkpoint(path)
        try:
            record = Record.from_plain(state.get("task_state"), path)
            checkpoint = cls(os.fspath(path), section_of(state["cfg"], "model")["_name"], record, state)
            broken = [name for name, values in checkpoint.weights.items() if not values.isfinite().all()]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{path} is not laid out as a checkpoint is ({error!r}). "
                "Give one that fairseq-train or `mmt export` wrote."
            ) from None
        if broken:
            raise InputError(
                f"{path} has NaN or infinity in {broken[0]}: its training diverged. Use an earlier one."
            )
        return checkpoint

    @property
    def model_settings(self) -> dict[str, Any]:
        return section_of(self.state["cfg"], "model")

    @property
    def updates(self) -> int:
        return self.state["optimizer_history"][-1]["num_updates"]

    def experiment(self, vector_settings: tuple[str, ...]) -> Experiment:
        return Experiment(self.state["cfg"], self.record, vector_settings)

    @property
    def weights(self) -> dict[str, Tensor]:
        return self.state["model"]
