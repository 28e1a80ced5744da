"""Reading checkpoints as plain data only: people share them, and unpickling runs code."""

import argparse
import os
import pickle
import zipfile
from typing import Any

import numpy as np
import torch

from mmt_plugin.errors import InputError
from mmt_plugin.file_types import refuse_stand_in
from mmt_plugin.files import PathLike, open_raw


def allow_plain_objects() -> None:
    """Since torch 2.6 fairseq can't load its own stock models' checkpoints.

    They hold an `argparse.Namespace`, and numpy values after `--eval-bleu`. Neither can run code.
    """
    numbers = [type(np.dtype(name)) for name in ("int32", "int64", "float32", "float64", "bool")]
    builders: list[Any] = [np.zeros(1).__reduce__()[0], np.float64(0).__reduce__()[0]]
    torch.serialization.add_safe_globals([argparse.Namespace, np.ndarray, np.dtype, *numbers, *builders])


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    """A fairseq checkpoint's content. Its tensors are mapped from the file."""
    with open_raw(path) as stream:
        refuse_stand_in(stream.peek(), path, "a checkpoint")
    try:
        if is_zip := zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:  # torch writes checksums, and never compares them
                if part := archive.testzip():
                    raise zipfile.BadZipFile(f"the CRC of {part} is wrong")
        state = torch.load(os.fspath(path), map_location="cpu", weights_only=True, mmap=is_zip)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is not a checkpoint of plain data, and is not loaded because that could run code. "
            "Give a checkpoint that fairseq-train or `mmt export` wrote."
        ) from None
    except Exception as error:  # what a damaged file raises depends on where the damage is
        reason = str(error).partition("\n")[0][:100] or type(error).__name__
        raise InputError(f"{path} is damaged or is not a checkpoint ({reason}). Copy it again.") from None
    if not isinstance(state, dict) or "model" not in state:
        raise InputError(f"{path} is not a fairseq checkpoint. Give one that fairseq-train wrote.")
    return state


def task_name_in(path: PathLike) -> str | None:
    """The task that a checkpoint was trained with, if its config is of the present kind."""
    if "://" in os.fspath(path):  # a remote file, which only fairseq can fetch
        return None
    task = (read_checkpoint(path).get("cfg") or {}).get("task")
    return task.get("_name") if isinstance(task, dict) else None
