"""Time and memory of a command, and ratios between alternating runs."""

import contextlib
import functools
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import psutil


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float  # of the process's own memory: mapped files and shared libraries are left out
    output: str  # standard output and error


def program(name: str) -> str:
    """The path of a command installed beside this Python."""
    return str(Path(sys.executable).with_name(name))


def measure(command: Sequence[object], env: Mapping[str, str] | None = None) -> Measurement:
    """Run a command to its end, sampling its memory 50 times a second."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(words, stdout=log, stderr=subprocess.STDOUT, env=env)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise click.ClickException(f"{' '.join(words)} failed:\n{output[-3000:]}")
    return Measurement(seconds, peak / 1e6, output)


def spread(values: Sequence[float]) -> str:
    """The median, with the least and the greatest value."""
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def processor() -> str:
    """The processor's name."""
    with contextlib.suppress(OSError, KeyError):
        pairs = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
        facts = {key.strip(): value.strip() for key, _, value in pairs}
        return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return platform.processor()


def device() -> str:
    """What the commands run on."""
    import torch

    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    return f"{processor()}, {torch.get_num_threads()} threads"


@functools.cache
def multiplication_rate(precision: str) -> float:
    """The most operations a second that the CPU reaches in one large product; 0 where there is a GPU."""
    import torch

    from mmt_plugin.modules.kernels.products import matmul

    if torch.cuda.is_available():
        return 0
    matrix = torch.randn(2048, 2048).to(torch.bfloat16 if precision == "bf16" else torch.float32)
    seconds = []
    for multiply in (matmul, torch.mm) * 5:
        start = time.perf_counter()
        multiply(matrix, matrix)
        seconds.append(time.perf_counter() - start)
    rate = 2 * len(matrix) ** 3 / min(seconds)
    click.echo(f"matrix multiplication in {precision}: {rate / 1e9:.0f} GFLOP/s")
    return rate
