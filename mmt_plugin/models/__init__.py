"""The interface, and one file for each `--arch`. Importing this package registers them, and the task."""

import importlib
import pkgutil

import mmt_plugin.compat  # noqa: F401 (first, as it quietens the libraries that the rest imports)

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

# fairseq takes a single --user-dir, so a user's own folder gets the task by importing this package.
importlib.import_module("mmt_plugin.tasks")
