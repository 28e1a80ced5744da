"""A checkpoint of one of our models, read and checked."""

import os
from dataclasses import dataclass
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY
from torch import Tensor

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.compat.checkpoints import read_checkpoint
from mmt_plugin.compat.user_dir import import_user_dir
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike


@dataclass(frozen=True)
class Checkpoint:
    """`state` is the file's content as fairseq lays it out, with its tensors mapped from the file."""

    path: str
    record: Record
    state: dict[str, Any]

    @classmethod
    def read(cls, path: PathLike, user_dir: PathLike | None = None) -> "Checkpoint":
        import_user_dir(user_dir)
        state = read_checkpoint(path)
        try:
            checkpoint = cls(os.fspath(path), Record.from_plain(state.get("task_state"), path), state)
            architecture = checkpoint.architecture
            broken = [name for name, values in checkpoint.weights.items() if not values.isfinite().all()]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{path} is not laid out as a checkpoint is ({error!r}). "
                "Give one that fairseq-train or `mmt export` wrote."
            ) from None
        if architecture not in ARCH_MODEL_REGISTRY:
            raise InputError(
                f"{path} is a {architecture} model, which this release lacks. Upgrade mmt-plugin."
            )
        if broken:
            raise InputError(
                f"{path} has NaN or infinity in {broken[0]}: its training diverged. Use an earlier one."
            )
        return checkpoint

    @property
    def model_settings(self) -> dict[str, Any]:
        return self.state["cfg"]["model"]

    @property
    def architecture(self) -> str:
        return self.model_settings["_name"]

    @property
    def weights(self) -> dict[str, Tensor]:
        return self.state["model"]
