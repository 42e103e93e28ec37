"""Settings for a whole process. The command applies them; no library call does."""

import ctypes
import os
import platform

# OpenMP's idle threads otherwise spin for milliseconds, on cores that another command's threads are waiting for.
_BRIEF_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "1000"}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_REUSED_BLOCK = 512 << 20


def tune_process() -> None:
    """Share the cores with other programs, and reuse freed memory. Call it before torch is imported."""
    if os.environ.keys().isdisjoint(_BRIEF_SPINNING):
        os.environ.update(_BRIEF_SPINNING)
    if platform.libc_ver()[0] == "glibc":
        # glibc hands large blocks back at once, and faulting gradients in again costs as much as computing them.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED_BLOCK)
