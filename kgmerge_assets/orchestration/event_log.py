"""Keeping Dagster's default event log open for a run, which has several events for each source and asset."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg


@contextmanager
def kept_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster opens and closes two SQLite files for each event, which takes most of a small build's time."""
    from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
    from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
    from sqlalchemy import create_engine

    log = instance.event_log_storage
    # Another project's resource may hold it open already.
    if type(log) is not SqliteEventLogStorage or "_connect" in vars(log):
        yield
        return
    anew, waiting = log._connect, {"timeout": SQLITE_BUSY_TIMEOUT_SECONDS}
    # Dagster has made these two by now, to log that the run starts.
    engines = {
        shard: create_engine(log.conn_string_for_shard(shard), connect_args=waiting)
        for shard in (run_id, INDEX_SHARD_NAME)
    }
    vars(log)["_connect"] = lambda shard: engines[shard].begin() if shard in engines else anew(shard)
    try:
        yield
    finally:
        del vars(log)["_connect"]
        for engine in engines.values():
            engine.dispose()
