"""Importing a user's own models, as fairseq's `--user-dir` does, outside fairseq's programs."""

import os
from argparse import Namespace

from fairseq import utils

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike

_PLUGIN = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


def import_user_dir(folder: PathLike | None) -> None:
    """Register the architectures in a folder, once. This runs its code, so only a user may name one."""
    if folder is None or folder == "mmt_plugin" or os.path.realpath(folder) == _PLUGIN:
        return
    if not os.path.isdir(folder):
        raise InputError(f"--user-dir {folder}: no such folder. Give the one that holds your models.")
    try:
        utils.import_user_module(Namespace(user_dir=os.path.abspath(folder)))
    except ImportError as error:
        raise InputError(f"--user-dir {folder} can't be imported: {error}") from None
