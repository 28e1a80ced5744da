"""Finding the checkpoints that a user names. It imports no torch, so that a typo is reported at once."""

import os
from collections.abc import Sequence

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, require_file

Checkpoints = PathLike | Sequence[PathLike]


def checkpoint_paths(given: Checkpoints) -> list[str]:
    """The files in one path or several. `a.pt:b.pt` is two, as in fairseq's --path, unless it is a file."""
    paths = []
    for name in [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(p) for p in given]:
        parts = name.split(os.pathsep)
        paths += parts if not os.path.exists(name) and any(map(os.path.isfile, parts)) else [name]
    if not paths:
        raise InputError("The list of checkpoints is empty. Give at least one.")
    for path in paths:
        require_file(path)
    return paths
