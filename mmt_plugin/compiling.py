"""Numba's compiler, with a cache where one can be kept."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], parallel: bool = False) -> Callable[..., Any]:
    """Compile `function` at its first call, free of the interpreter's lock and with vectorised sums.

    Numba keeps the machine code beside the module, or else in the user's cache folder. Where neither can be
    written it would refuse to cache, and each run compiles anew.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "parallel": parallel,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"},
    }
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)
