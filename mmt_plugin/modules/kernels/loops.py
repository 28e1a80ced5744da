"""Loops that Numba compiles for the CPU. Each stands beside a plain torch version, which runs elsewhere."""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from mmt_plugin.compiling import compiled

Array = np.ndarray
ONE, TWO = np.float32(1), np.float32(2)  # Python's own numbers would make a sum float64
_ROUNDER = np.float32(1.5 * 2**23)  # adding it leaves the nearest whole number in a float's last bits
_FARTHEST = np.float32(60)  # e^-60 is lost in any sum, and its products are no slow subnormal numbers
_SERIES = tuple(np.float32(math.log(2) ** power / math.factorial(power)) for power in range(6, -1, -1))


class Loop:
    """Makes a function of arrays take tensors, and shares its `numba.prange` among torch's threads."""

    _turn = threading.Lock()  # not all of Numba's thread pools take two callers at once
    _process: int | None = None  # and they do not survive a fork
    _setting = (0, 0)  # the last caller, and the threads that Numba was told to give it

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = compiled(function, parallel=True)

    @staticmethod
    def takes(values: Tensor) -> bool:
        return values.is_cpu and values.dtype is torch.float32 and Loop._process in (None, os.getpid())

    def __call__(self, *arguments: Any) -> None:
        """Results are written into arguments, which therefore have to be contiguous."""
        arrays = [a.contiguous().numpy(force=True) if isinstance(a, Tensor) else a for a in arguments]
        _, threads = setting = threading.get_native_id(), torch.get_num_threads()
        with Loop._turn:
            if Loop._process is None:
                # Numba's start overwrites its thread's OpenMP settings, which are torch's too.
                with ThreadPoolExecutor(1) as aside:
                    aside.submit(numba.get_num_threads).result()
            if setting != Loop._setting:
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                Loop._setting, Loop._process = setting, os.getpid()
            self._function(*arrays)


@compiled
def exp(x: np.float32) -> np.float32:
    """e^x = 2^n 2^r with a series for 2^r, which a compiler can vectorise. x is cut off at -60 and 60."""
    x = -_FARTHEST if x < -_FARTHEST else _FARTHEST if x > _FARTHEST else x
    x *= np.float32(1 / math.log(2))
    whole = np.int32(np.float32(x + _ROUNDER).view(np.int32) - np.float32(_ROUNDER).view(np.int32))
    rest, (a, b, c, d, e, f, g) = x - np.float32(whole), _SERIES
    series = (((((a * rest + b) * rest + c) * rest + d) * rest + e) * rest + f) * rest + g
    return series * np.int32((whole + 127) << 23).view(np.float32)


@compiled
def sigmoid(x: np.float32) -> np.float32:
    return ONE / (ONE + exp(-x))


@compiled
def largest(values: Array) -> np.float32:
    """`values.max()`, found among whole numbers of the same order, whose maximum a compiler vectorises."""
    best = np.int32(-(2**31))
    for i in range(len(values)):
        bits = np.float32(values[i]).view(np.int32)
        best = max(best, np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)))
    return np.int32(best ^ ((best >> 31) & 0x7FFFFFFF)).view(np.float32)
