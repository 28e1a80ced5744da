"""A GPU's code paths, taken on a CPU with real float16 products and torch's own GradScaler."""

import re

import pytest
import torch

from tests.forked import refusal, run
from tests.toy import SMALL, SMALL_TRANSFORMER

AS_ON_A_GPU = """
import functools, torch
from mmt_plugin.tasks import command_line
torch.Tensor.is_cpu = property(lambda t: False)
torch.cuda.amp.GradScaler = functools.partial(torch.amp.GradScaler, "cpu")
torch.cuda.amp.autocast = lambda enabled=True: torch.autocast("cpu", torch.float16, enabled=enabled)
torch.cuda.current_device = lambda: None
command_line.refuse_broken_flags = lambda args: None
import mmt_plugin.models
"""
# A large epsilon makes Adam's step follow the gradient's size.
FLAGS = [
    "--arch",
    "vagnet_gru",
    *SMALL,
    "--dropout",
    0,
    "--adam-eps",
    0.1,
    "--lr",
    0.05,
    "--cpu",
    "--disable-validation",
]


def train(toy, folder, updates, *flags):
    result = run(
        "train", toy.data, *FLAGS, "--save-dir", folder, "--max-update", updates, *flags, prelude=AS_ON_A_GPU
    )
    weights = torch.load(folder / "checkpoint_last.pt")["model"]
    return torch.cat([values.float().flatten() for values in weights.values()]), result.output


@pytest.fixture(scope="module")
def float32(toy, tmp_path_factory):
    """The weights after one update and after six."""
    folder = tmp_path_factory.mktemp("float32")
    return [train(toy, folder, updates)[0] for updates in (1, 6)]


def assert_like_float32(weights, float32):
    early, late = float32
    assert (weights - late).norm() < 0.1 * (late - early).norm()


@pytest.mark.parametrize("optimizer", ["fused_adamw", "adam"])
def test_amp_steps_as_float32_does_also_after_overflows(toy, tmp_path, float32, optimizer):
    flags = ["--amp", "--fp16-init-scale", 2**24, "--amp-batch-retries", 30]
    weights, log = train(toy, tmp_path / "amp", 6, *flags, "--optimizer", optimizer)
    assert len(re.findall("overflow detected", log)) >= 2
    if optimizer == "adam":  # whose epsilon is not corrected for bias
        float32 = [train(toy, tmp_path / "plain", n, "--optimizer", "adam")[0] for n in (1, 6)]
    assert_like_float32(weights, float32)


@pytest.mark.fairseq_version
def test_a_run_resumes_in_another_precision(toy, tmp_path, float32):
    fp16 = ["--fp16", "--fp16-init-scale", 4]
    for updates, flags in ((2, fp16), (3, []), (4, fp16), (6, ["--amp", "--fp16-init-scale", 4])):
        weights, _ = train(toy, tmp_path, updates, *flags)
    assert_like_float32(weights, float32)


def test_a_transformer_resumes_from_its_unaveraged_weights_under_fp16(toy, tmp_path):
    """fairseq copies the weights into its float32 optimiser as it loads them."""
    flags = [toy.data, "--arch", "selective_transformer", *SMALL_TRANSFORMER, "--batch-size", 32, "--cpu"]
    flags += ["--fp16", "--fp16-init-scale", 4, "--lr", 0.02, "--disable-validation"]
    for name, epochs in (("alone", 5), ("resumed", 4), ("resumed", 5)):
        run("train", *flags, "--save-dir", tmp_path / name, "--max-epoch", epochs, prelude=AS_ON_A_GPU)
    alone, resumed = (
        torch.load(tmp_path / name / "checkpoint_last.pt")["model"] for name in ("alone", "resumed")
    )
    name = "decoder.layers.0.fc1.weight"
    torch.testing.assert_close(resumed[name], alone[name], atol=2e-3, rtol=0)


def test_memory_efficient_fp16_names_the_optimiser_that_it_needs(toy):
    has_gpu = "import torch; torch.cuda.is_available = lambda: True"
    message = refusal("train", toy.data, "--arch", "nmt_gru", "--memory-efficient-fp16", prelude=has_gpu)
    assert "--optimizer adam" in message
