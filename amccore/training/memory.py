"""Keeping the memory of one training step for the next."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MIB = 2**20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Have glibc keep freed memory. Does nothing elsewhere, or if the environment tunes the allocator.

    By default it returns a step's activations to the system, and the next step spends up to a quarter
    of its time on page faults to get them back.
    """
    tuned = {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"} & os.environ.keys()
    if tuned or platform.libc_ver()[0] != "glibc":
        yield
        return
    _set_thresholds(mapped=256 * _MIB, kept=2**31 - 1)
    try:
        yield
    finally:
        # glibc cannot go back to adapting its thresholds, so these are the highest that it adapts to.
        _set_thresholds(mapped=32 * _MIB, kept=64 * _MIB)


def _set_thresholds(mapped: int, kept: int) -> None:
    """Blocks of `mapped` bytes bypass the heap, and the heap shrinks once `kept` bytes are free."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, mapped)
    mallopt(_M_TRIM_THRESHOLD, kept)
