"""Freed memory that still counts against a worker's limit."""

import pyarrow as pa


def give_back_memory() -> None:
    """Arrow and the C library each keep what was freed, for reuse by only the same allocator and thread."""
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
