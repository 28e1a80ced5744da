"""Which library takes the float32 products on which processor."""

import pytest
import torch

from mmt_plugin.modules.kernels import processor, products


@pytest.mark.parametrize(
    ("amd", "instructions", "onednn"),
    [(True, "AVX512", True), (True, "AVX2", False), (False, "AVX512", False), (False, "AVX2", False)],
)
def test_onednn_takes_float32_only_on_amd_with_avx512(monkeypatch, amd, instructions, onednn):
    monkeypatch.setattr(processor, "mkl_is_slow", lambda: amd)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    monkeypatch.setattr(processor, "onednn_multiplies_faster", processor.onednn_multiplies_faster.__wrapped__)
    assert products.by_onednn(torch.float32) is onednn
    assert products.by_onednn(torch.bfloat16)
