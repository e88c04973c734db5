"""Freed memory that still counts against a worker's limit."""

import ctypes
import platform

import pyarrow as pa


def give_back_memory() -> None:
    """Arrow and glibc each keep what was freed, for reuse by only the same allocator and thread."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
