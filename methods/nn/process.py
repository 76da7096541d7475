"""Settings for a process that trains."""

import ctypes
import platform

import torch
from threadpoolctl import threadpool_limits

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process(threads: int = 1) -> None:
    """Fix the thread count, on which results depend, and keep freed memory for the next step."""
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands a step's activations back to the kernel, and the next step faults every page in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
