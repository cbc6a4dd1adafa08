"""What this machine or container really has, and how the process uses its memory."""

import ctypes
import os
import platform
from contextlib import suppress
from functools import cache

DUCKDB_SHARE = 0.8
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


@cache
def _allowance() -> tuple[int, int]:
    """DuckDB reads the container's limits, so it is asked. Its default is a share of the memory."""
    import duckdb

    with duckdb.connect() as connection:
        [(threads, limit)] = connection.execute(
            "select current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
    return threads, int(limit / DUCKDB_SHARE)


def cores() -> int:
    return _allowance()[0]


def memory() -> int:
    """In bytes."""
    return _allowance()[1]


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """By default each block of rows gets fresh pages from the system, which costs as much as parsing it."""
    if library := _glibc():
        library.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        library.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        library.mallopt(_M_TOP_PAD, 64 << 20)


def return_freed_memory() -> None:
    """Between steps, so that what one allocator has kept does not add to what the next one takes."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if library := _glibc():
        library.malloc_trim(0)


def yield_to_other_threads() -> None:
    """Let the calling thread run mostly when a core would be idle. Only Linux has a priority per thread."""
    if platform.system() == "Linux":
        with suppress(OSError):
            os.nice(10)
