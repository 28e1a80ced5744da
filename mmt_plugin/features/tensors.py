"""Reading torch's and safetensors' files without running code from them."""

import pickle
from typing import Any

import numpy as np

from mmt_plugin.errors import InputError
from mmt_plugin.file_types import START_BYTES, is_tar, is_zip, refuse_stand_in
from mmt_plugin.files import PathLike, open_raw


def is_safetensors(start: bytes) -> bool:
    """Whether a file's first bytes are the length of a JSON header and its opening brace."""
    return start[4:9] == b"\0\0\0\0{"


def load_tensors(path: PathLike) -> Any:
    """The tensors and plain data in a file, mapped instead of read where the format allows it."""
    import torch
    from safetensors.torch import load_file

    with open_raw(path) as stream:
        start = stream.read(START_BYTES)
    if is_tar(start):
        raise InputError(
            f"{path} is a tar archive, like torch's oldest files, and loading those could run code. If it is "
            "one of torchvision's ResNets, give --weights IMAGENET1K_V1 and its --backbone: the same weights."
        )
    refuse_stand_in(start, path, "a torch or safetensors file")
    # numpy arrays of numbers and names are plain data too, but torch does not know it.
    arrays: list[Any] = [np.ndarray, np.dtype, np.empty(0).__reduce__()[0]]
    arrays += [type(np.dtype(code)) for code in ("f2", "f4", "f8", "i4", "i8", "U")]
    try:
        if is_safetensors(start):
            return load_file(path)
        with torch.serialization.safe_globals(
            [kind for kind in arrays if kind not in torch.serialization.get_safe_globals()]
        ):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip(start))
    except Exception as error:  # A file that is something else fails in many ways.
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise InputError(
                f"{path} holds more than tensors and plain data, and loading that could run code. "
                "If you trust it, save only its tensors (a model's state_dict) with torch.save."
            ) from None
        raise InputError(
            f"{path} is damaged, or neither a torch nor a safetensors file. Download or copy it again."
        ) from None
