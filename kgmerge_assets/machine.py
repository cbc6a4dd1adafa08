"""What this machine or container really has. DuckDB reads the container's limits, so it is asked."""

from functools import cache

import duckdb


@cache
def cores() -> int:
    with duckdb.connect() as connection:
        [(threads,)] = connection.execute("select current_setting('threads')").fetchall()
    return int(threads)
