"""What this machine or container really has."""

from functools import cache

DUCKDB_FRACTION = 0.8


@cache
def _allowance() -> tuple[int, int]:
    """DuckDB reads the container's limits, so it is asked. Its default is a fraction of the memory."""
    import duckdb

    with duckdb.connect() as connection:
        [(threads, limit)] = connection.execute(
            "select current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
    return threads, int(limit / DUCKDB_FRACTION)


def cores() -> int:
    return _allowance()[0]


def memory() -> int:
    """In bytes."""
    return _allowance()[1]


def return_freed_memory() -> None:
    """Between steps, so that what Arrow has kept does not add to what DuckDB takes next."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
