"""Opening a build: taking its turn, and connecting to the engine."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.duck import OFFLINE, DuckEngine
from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.project import Project
from kgmerge_assets.store.layout import CACHE, mark
from kgmerge_assets.store.lease import leased
from kgmerge_assets.store.publishing import recover, scratch_folder, shared_scratch
from kgmerge_assets.store.remote_cache import RemoteCache
from kgmerge_assets.store.remote_release import RemoteRelease
from kgmerge_assets.system import machine
from kgmerge_assets.system.parallel import workers
from kgmerge_assets.system.paths import remove

Connect = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]
_PYTHON_BYTES = 512 << 20
_THREAD_BYTES = 256 << 20


def duckdb_config(project: Project) -> dict[str, Any]:
    engine = project.settings.engine
    chosen = engine.model_dump(include={"memory_limit", "threads"}, exclude_none=True)
    return {
        **OFFLINE,
        **chosen,
        "temp_directory": str(scratch_folder(project.layout) / "spill"),
        "preserve_insertion_order": False,
        "arrow_large_buffer_size": True,
        "enable_external_file_cache": False,
        # Reading local files ahead is no faster, and takes a quarter more memory.
        "async_threads": 0,
        # Merging part-filled row groups would compress much of the release database twice.
        "max_vacuum_tasks": 0,
        "write_buffer_row_group_count": 1,
        # Up to a million numbered nodes are then counted without hashing.
        "perfect_ht_threshold": 20,
    }


def default_memory_limit(memory: int, threads: int) -> int:
    """DuckDB's own default would leave a small container no room for Python and its threads' blocks of rows."""
    most = int(memory * machine.DUCKDB_SHARE)
    return min(max(memory - _PYTHON_BYTES - threads * _THREAD_BYTES, most // 2), most)


@contextmanager
def open_build(
    project: Project,
    *,
    force: bool = False,
    connect: Connect | None = None,
    on_wait: Callable[[], None] = lambda: None,
) -> Iterator[Build]:
    """A build that has the project's output to itself. It waits for any other to finish first."""
    cache = project.layout.cache
    cache.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        lock = FileLock(cache / "lock", thread_local=False)
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            on_wait()
            stack.enter_context(lock)
        recover(project.layout)
        stack.callback(recover, project.layout)
        scratch_folder(project.layout).mkdir()
        connection = stack.enter_context(connect() if connect else duckdb.connect(config=duckdb_config(project)))
        stack.callback(connection.close)
        if not project.settings.engine.memory_limit:
            connection.execute(f"set memory_limit = '{default_memory_limit(machine.memory(), workers())}B'")
        build = Build(project, _engine(project, DuckEngine(connection), stack), force=force)
        stack.callback(build.checksums.save)
        stack.enter_context(_removing_outdated_report(build))
        _join_remotes(build, stack, on_wait)
        yield build


@contextmanager
def _removing_outdated_report(build: Build) -> Iterator[None]:
    """Once a stage has failed or been made anew, an earlier build's blocked report no longer describes the project."""
    report = build.project.layout.blocked_report
    earlier = mark(report) if report.is_file() else None
    try:
        yield
    finally:
        has_changed = any(not isinstance(each, Output) or not each.reused for each in build.outputs.values())
        if has_changed and report.is_file() and mark(report) == earlier:
            report.unlink()


def _join_remotes(build: Build, stack: ExitStack, on_wait: Callable[[], None]) -> None:
    """Take the turn at the URLs of the output and the cache, and bring the working copy up to date with them."""
    layout = build.project.layout
    own = layout.remote_output / CACHE if layout.remote_output else None
    if own:
        build.lease = stack.enter_context(leased(own, on_wait))
    if layout.remote_cache and layout.remote_cache != own:
        stack.enter_context(leased(layout.remote_cache, on_wait))
    if layout.cluster_cache:
        remove(shared_scratch(layout))
        stack.callback(_if_reachable, partial(remove, shared_scratch(layout)))
        return
    if layout.remote_release:
        RemoteRelease.at(layout.remote_release).fetch(layout)
    if layout.remote_cache:
        cache = RemoteCache(layout.remote_cache, layout.cache)
        cache.pull()
        build.cache.on_filled = cache.push
        stack.callback(_if_reachable, cache.push_all)


def _if_reachable(tidy: Callable[[], None]) -> None:
    # The build's outcome stands, and the next one tries again.
    with suppress(DataError):
        tidy()


def _engine(project: Project, local: DuckEngine, stack: ExitStack) -> Engine:
    settings = project.settings.engine
    if settings.kind == "duckdb":
        return local
    if not all(map(find_spec, ("pyspark", "sqlglot"))):
        raise UsageError("`engine.kind` is spark, which is not installed. Run `pip install 'kgmerge[spark]'`.")
    from kgmerge_assets.engines.spark.engine import SparkEngine

    return stack.enter_context(SparkEngine(settings, shared_scratch(project.layout), local))


@contextmanager
def look_at(project: Project) -> Iterator[Build]:
    """A build that only looks: it writes nothing and waits for nobody."""
    with duckdb.connect(config=dict(OFFLINE)) as connection:
        yield Build(project, DuckEngine(connection), only_look=True)
