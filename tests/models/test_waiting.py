"""The decoder's loop reads nothing from its device. On `meta`, which holds no values, any read fails."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest
import torch

from mmt_plugin.modules.packing import Packing
from tests.models.small import PAD, batch_of, small_model, some_lines
from tests.toy import ARCHITECTURES

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))


@contextmanager
def waiting_is_an_error():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def tensors_on(device, holder):
    return {name: part.to(device) for name, part in vars(holder).items() if torch.is_tensor(part)}


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("device", ["meta", CUDA])
def test_the_step_loop_never_waits_for_the_device(arch, device):
    model, inputs = small_model(arch, torch.float32), batch_of(some_lines())["net_input"]
    with torch.no_grad():
        source = model.encoder.forward_torchscript(inputs).source
    packing = Packing(inputs["prev_output_tokens"] != PAD)
    previous = packing.pack(inputs["prev_output_tokens"]).to(device)
    source = replace(source, **tensors_on(device, source))
    vars(packing).update(tensors_on(device, packing))
    decoder = model.decoder.to(device)
    words, tokens = decoder.embed_tokens(previous), torch.arange(len(previous), device=device)

    with waiting_is_an_error() if device == "cuda" else nullcontext():
        outputs, _ = decoder.recurrence(words, tokens, packing, source)
        (gradient,) = torch.autograd.grad(outputs.sum(), words)
    assert (gradient.shape, gradient.device) == (words.shape, words.device)
    assert gradient.is_meta or gradient.isfinite().all()
