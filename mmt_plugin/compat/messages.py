"""What fairseq's programs print: no traceback for bad input, and no warnings that nobody can act on."""

import logging
import os
import sys
import warnings
from types import TracebackType

from mmt_plugin.errors import InputError

# Data workers and spawned processes hand an error on as the text of its traceback.
_RELAYED = f"{InputError.__module__}.{InputError.__name__}: "

_NOISE = (
    r"`torch\.(cuda|cpu)\.amp\.",
    r"'pin_memory' argument is set as true",
    r"\s*'config' is validated against ConfigStore schema",
    r"The given NumPy array is not writable",
)


def hide_input_tracebacks() -> None:
    """End on an `InputError` or on Ctrl-C as `mmt` does, with one message."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if hasattr(sys, "ps1"):  # at Python's prompt
            return previous(kind, error, trace)
        if isinstance(error, KeyboardInterrupt):
            message, status = "Interrupted.", 130
        elif isinstance(error, FloatingPointError):
            message, status = f"Error: training diverged ({error}). Lower --lr, or use float32.", 2
        elif isinstance(error, InputError) or _RELAYED in str(error):
            message, status = f"Error: {str(error).rpartition(_RELAYED)[2].strip()}", 2
        else:
            return previous(kind, error, trace)
        print(message, file=sys.stderr)
        raise SystemExit(status)

    sys.excepthook = hook


def quieten_imports() -> None:
    """At the DEBUG level that fairseq-fixed sets, these libraries log pages as they are imported."""
    for name in ("h5py", "hdf5plugin", "numba", "PIL"):
        logging.getLogger(name).setLevel(logging.INFO)


def quieten() -> None:
    """Drop fairseq's deprecation warnings, and the DEBUG level that importing fairseq-fixed sets."""
    for message in _NOISE:
        warnings.filterwarnings("ignore", message=message)
    warnings.filterwarnings("ignore", module=r"hydra\.")
    logging.getLogger().setLevel(os.environ.get("LOGLEVEL", "INFO").upper())
    # fairseq-fixed logs four lines about its iterator's settings for every pass over the data.
    logging.getLogger("fairseq.tasks.fairseq_task").setLevel(logging.WARNING)
