"""What the machine computes quickly."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_PRODUCT = 1 << 25  # Multiplications. Below this, setting oneDNN up costs more than it saves.
_reusing_scopes: set[object] = set()


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device computes natively. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return None


def fast_fp32(device: torch.device) -> AbstractContextManager:
    """A context for inference. On AMD's CPUs, MKL leaves AVX-512 unused and oneDNN multiplies twice as fast."""
    is_recent_amd = torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported()
    gains = device.type == "cpu" and is_recent_amd and torch.backends.mkldnn.is_available()
    return _LinearInOneDNN() if gains else nullcontext()


class _LinearInOneDNN(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is F.linear and len(arguments) > 1 and _is_large_fp32(*arguments[:2]):
            return function(arguments[0].to_mkldnn(), *arguments[1:], **options or {}).to_dense()
        return function(*arguments, **options or {})


def _is_large_fp32(inputs: Tensor, weight: Tensor) -> bool:
    is_fp32 = inputs.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_fp32 and inputs.numel() * len(weight) >= _LARGE_PRODUCT


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed memory for the next step. glibc hands large blocks back at once, and faulting a step's gradients
    in again costs as much as computing them."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, scope = ctypes.CDLL(None), object()

    def set_thresholds(mapped: int) -> None:
        libc.mallopt(_M_MMAP_THRESHOLD, mapped)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * mapped)

    _reusing_scopes.add(scope)
    set_thresholds(512 << 20)
    try:
        yield
    finally:
        _reusing_scopes.remove(scope)
        if not _reusing_scopes:  # Scopes nest, and overlap between threads.
            set_thresholds(32 << 20)  # Where glibc's own adjustment ends up.
            libc.malloc_trim(0)
