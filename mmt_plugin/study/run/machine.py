"""What this machine offers a study: its programs, their versions, its cores and its GPUs."""

import functools
import os
import platform
import shutil
import subprocess
import sysconfig
from importlib import metadata

from mmt_plugin import __version__

_PACKAGES = ("fairseq", "fairseq-fixed", "torch", "numpy", "sacrebleu", "gensim", "fasttext", "numba", "h5py")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def search_path() -> str:
    """PATH with this Python's own programs first, as its environment may not be activated."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


@functools.cache
def versions() -> dict[str, str]:
    found = {"mmt-plugin": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return found


def threads_per_job(jobs: int) -> int:
    """Each job's share of the cores, unless the user has set OMP_NUM_THREADS."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(chosen))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // jobs)


def visible_gpus() -> list[str]:
    """The GPUs as CUDA_VISIBLE_DEVICES names them."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu.strip() for gpu in chosen.split(",") if gpu.strip() not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listing.stdout.split() if listing.returncode == 0 else []


def job_environments(jobs: int, threads: int) -> list[dict[str, str]]:
    """The variables that give each job its threads and, in turn, one of the GPUs."""
    gpus = visible_gpus()
    shared = dict.fromkeys(_THREAD_VARIABLES, str(threads))
    return [shared | ({"CUDA_VISIBLE_DEVICES": gpus[job % len(gpus)]} if gpus else {}) for job in range(jobs)]
