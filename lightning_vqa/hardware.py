"""What the machine computes quickly."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_LARGE_PRODUCT = 1 << 25  # Multiplications. Below this, setting oneDNN up costs more than it saves.


def default_device() -> torch.device:
    """A CUDA GPU if there is one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device computes natively. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and _cpu_has_bf16():
        return torch.bfloat16
    return None


def gains_by_int8(device: torch.device) -> bool:
    """Whether this is an x86 CPU with no matrix unit. With one, or a GPU, 16-bit floats are quick already."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and torch.backends.mkldnn.is_available()
    return device.type == "cpu" and is_x86 and not torch.cpu._is_amx_tile_supported()


def fast_fp32(device: torch.device) -> AbstractContextManager:
    """A context for inference. On AMD's CPUs, MKL leaves AVX-512 unused and oneDNN multiplies twice as fast."""
    is_recent_amd = _cpu_has_bf16() and not torch.cpu._is_amx_tile_supported()
    gains = device.type == "cpu" and is_recent_amd and torch.backends.mkldnn.is_available()
    return _LinearInOneDNN() if gains else nullcontext()


def _cpu_has_bf16() -> bool:
    # With ATEN_CPU_CAPABILITY=avx2, any CPU behaves as one without.
    return torch.cpu._is_avx512_bf16_supported() and torch.backends.cpu.get_cpu_capability() != "AVX2"


class _LinearInOneDNN(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is F.linear and len(arguments) > 1 and _is_large_fp32(*arguments[:2]):
            return function(arguments[0].to_mkldnn(), *arguments[1:], **options or {}).to_dense()
        return function(*arguments, **options or {})


def _is_large_fp32(inputs: Tensor, weight: Tensor) -> bool:
    is_fp32 = inputs.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_fp32 and inputs.numel() * len(weight) >= _LARGE_PRODUCT
