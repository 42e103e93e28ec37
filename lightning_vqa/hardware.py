"""What the machine computes quickly."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device computes natively. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return None


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed memory for the next step. glibc hands large blocks back at once, and faulting a step's gradients
    in again costs as much as computing them."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)

    def set_thresholds(mapped: int) -> None:
        libc.mallopt(_M_MMAP_THRESHOLD, mapped)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * mapped)

    set_thresholds(512 << 20)
    try:
        yield
    finally:
        set_thresholds(32 << 20)  # Where glibc's own adjustment ends up.
        libc.malloc_trim(0)
