import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from filelock import FileLock

# Tests run side by side, so each keeps to one thread.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# A shell starts background jobs with Ctrl-C ignored, which the programs that tests interrupt inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parent.parent


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test names. All workers must collect the same names, and archives hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("MMT_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "multi30k").is_dir():
        pytest.skip("Multi30k is not here: set MMT_DATA to a folder that holds multi30k/ and vectors/")
    return folder


@pytest.fixture
def mmt():
    """Run `mmt` in this process; the result has exit_code, stdout and stderr."""
    from click.testing import CliRunner

    from mmt_plugin.cli import main

    def run(*arguments, input=None):
        return CliRunner().invoke(
            main, [str(word) for word in arguments], input=input, catch_exceptions=False
        )

    return run


@pytest.fixture(params=["Intel", "AMD", "AMD with AVX-512"])
def each_processor(request, monkeypatch):
    """The kernels as they run on each kind of processor, whichever this one is."""
    import torch

    from mmt_plugin.modules.kernels import processor

    if request.param != "Intel" and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(processor, "mkl_is_slow", lambda: request.param != "Intel")
    monkeypatch.setattr(processor, "onednn_multiplies_faster", lambda: request.param == "AMD with AVX-512")
    monkeypatch.setattr(processor, "panels_multiply_faster", lambda: request.param == "AMD")


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """A function that fills a named folder once for all workers, and returns it."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def folder(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                shutil.rmtree(shared / name, ignore_errors=True)
                (shared / name).mkdir()
                fill(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def toy(made_once):
    """The tiny corpus. Tests that change it work on `toy.copy(...)`."""
    from tests.toy import Toy, make_toy

    return Toy(made_once("toy-corpus", make_toy))


@pytest.fixture(scope="session")
def my_models(made_once):
    """A user's folder with the manual's examples."""

    def write(folder):
        examples = re.findall(
            r"`(\w+)\.py` adds.*?```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.DOTALL
        )
        for name, code in examples:
            (folder / f"{name}.py").write_text(code)
        (folder / "__init__.py").write_text(f"from . import {', '.join(name for name, _ in examples)}\n")

    return made_once("my_models", write)


@pytest.fixture(scope="session")
def trained(toy, made_once, my_models):
    """A function from an architecture's name to a checkpoint that has learnt the tiny corpus."""
    from tests.forked import run
    from tests.toy import OF_THE_MANUAL, training_flags

    def checkpoint(arch):
        code = ["--user-dir", my_models] * (arch in OF_THE_MANUAL)
        folder = made_once(
            f"trained-{arch}",
            lambda to: run("train", toy.data, *training_flags(arch), *code, "--save-dir", to),
        )
        return folder / "checkpoint_last.pt"

    return checkpoint
