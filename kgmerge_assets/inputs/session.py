"""Opening a build: taking the lock, connecting to the engine, and reading the Biolink model."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import duckdb

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.duck import OFFLINE, DuckEngine
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inputs.rule_files import chosen_model
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.outputs import require_own_output
from kgmerge_assets.project.project import Project
from kgmerge_assets.store.bucket_store import leased
from kgmerge_assets.store.cache import RemoteCache
from kgmerge_assets.store.history import History, open_history
from kgmerge_assets.store.layout import CACHE
from kgmerge_assets.store.stored_release import require_safe_version
from kgmerge_assets.system import parallel
from kgmerge_assets.system.parallel import workers
from kgmerge_assets.system.paths import remove

_PYTHON_BYTES = 512 << 20
_THREAD_BYTES = 256 << 20


def duckdb_config(project: Project) -> dict[str, Any]:
    engine = project.settings.engine
    chosen = engine.model_dump(include={"memory_limit", "threads"}, exclude_none=True)
    return {
        **OFFLINE,
        **chosen,
        "temp_directory": str(project.layout.scratch / "spill"),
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
    most = int(memory * parallel.DUCKDB_FRACTION)
    return min(max(memory - _PYTHON_BYTES - threads * _THREAD_BYTES, most // 2), most)


@contextmanager
def open_build(
    project: Project,
    *,
    force: bool = False,
    version: str | None = None,
    publish: bool = True,
    connect: Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]] | None = None,
    on_wait: Callable[[], None] = lambda: None,
) -> Iterator[Build]:
    """A build that has the project's output to itself. It waits for any other to finish first."""
    if version is not None:
        require_safe_version(version)
    with ExitStack() as stack:
        history = stack.enter_context(open_history(project.layout, on_wait))
        require_own_output(project, history, force=force)
        remove(scratch := project.layout.scratch)
        scratch.mkdir()
        stack.callback(remove, scratch)
        connection = stack.enter_context(connect() if connect else duckdb.connect(config=duckdb_config(project)))
        # Dagster's DuckDB resource leaves it open after an error.
        stack.callback(connection.close)
        if not project.settings.engine.memory_limit:
            connection.execute(f"set memory_limit = '{default_memory_limit(parallel.memory(), workers())}B'")
        engine = _engine(project, DuckEngine(connection), stack)
        build = Build(project, engine, history, force=force, version=version, publish=publish)
        stack.callback(build.checksums.save)
        _join_remotes(build, stack, on_wait)
        build.model = chosen_model(build)
        stack.enter_context(biolink.using(build.model))
        yield build


def _join_remotes(build: Build, stack: ExitStack, on_wait: Callable[[], None]) -> None:
    """Bring the working copy up to date with the output and the cache at URLs. The output's lease is held already."""
    layout = build.project.layout
    own = layout.remote_output / CACHE if layout.remote_output else None
    if layout.remote_cache and layout.remote_cache != own:
        stack.enter_context(leased(layout.remote_cache, on_wait))
    if layout.cluster_cache:
        remove(layout.shared_scratch)
        stack.callback(_if_reachable, partial(remove, layout.shared_scratch))
        return
    build.history.refresh_working_copy()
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
        advice = "Run `pip install '.[spark]'` in a clone of kgmerge"
        raise UsageError(f"`engine.kind` is spark, but pyspark or sqlglot is not installed. {advice}.")
    from kgmerge_assets.engines.spark.engine import SparkEngine

    return stack.enter_context(SparkEngine(settings, project.layout.shared_scratch, local))


@contextmanager
def look_at(project: Project) -> Iterator[Build]:
    """A build that only looks: it writes nothing and waits for nobody."""
    with duckdb.connect(config=dict(OFFLINE)) as connection:
        build = Build(project, DuckEngine(connection), History(project.layout), only_look=True)
        build.model = chosen_model(build)
        with biolink.using(build.model):
            yield build
