import functools
import os
import signal
from pathlib import Path

import pytest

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


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """The tiny corpus. Tests that change it work on `toy.copy(...)`."""
    from tests.toy import make_toy

    return make_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def trained(toy, tmp_path_factory):
    """A function from an architecture's name to a checkpoint that has learnt the tiny corpus."""
    from tests.forked import run
    from tests.toy import SMALL

    @functools.cache
    def checkpoint(arch):
        folder = tmp_path_factory.mktemp(arch)
        quick = "--lr 0.02 --dropout 0 --max-epoch 36 --validate-interval 36 --save-interval 36".split()
        run(
            "train", toy.data, "--arch", arch, *SMALL, *quick, "--cpu-precision", "fp32", "--save-dir", folder
        )
        return folder / "checkpoint_best.pt"

    return checkpoint
