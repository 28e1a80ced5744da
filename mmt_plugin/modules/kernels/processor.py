"""What this machine's processor is good at. No timing decides it, so that a run can be repeated exactly."""

import functools
import platform
from pathlib import Path

import torch


def cpu_has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 natively. Emulated, it is slower than float32."""
    checks = (
        getattr(torch.cpu, name, None) for name in ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    )
    return torch.backends.mkldnn.is_available() and any(check() for check in checks if check)


@functools.cache
def mkl_is_slow() -> bool:
    """Whether MKL, to which torch gives float32 products and tanh, holds back, as on AMD's processors."""
    try:
        description = Path("/proc/cpuinfo").read_text(errors="replace")
    except OSError:
        description = platform.processor()
    return (
        "AuthenticAMD" in description
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


@functools.cache
def onednn_multiplies_faster() -> bool:
    """Whether oneDNN beats MKL at float32 products.

    MKL runs at half of oneDNN's speed on an AMD processor with AVX-512. On any other it is the faster.
    """
    return mkl_is_slow() and torch.backends.cpu.get_cpu_capability() == "AVX512"


@functools.cache
def panels_multiply_faster() -> bool:
    """Whether our `Panels` beat MKL on a matrix that is used many times, as on AMD's processors with AVX2."""
    return mkl_is_slow() and torch.backends.cpu.get_cpu_capability() == "AVX2"
