"""The stages' SQL on Spark, over Parquet files in a folder or a bucket that the driver and all executors reach."""

import pickle
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from sqlglot.errors import SqlglotError

from kgmerge_assets import biolink
from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.engines.spark.connecting import cause_of, connected, reported
from kgmerge_assets.engines.spark.dialect import transpiled
from kgmerge_assets.engines.spark.tasks import RemoteTask, join_lines, join_parts, united_schema
from kgmerge_assets.model import nested_values
from kgmerge_assets.model.errors import KgmergeError, address
from kgmerge_assets.model.query import Row, RowRange
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.version import __version__
from kgmerge_assets.settings.project_settings import EngineSettings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.parallel import Task, largest_first
from kgmerge_assets.system.paths import AnyPath, read_parquet, remove, remove_all_but

T = TypeVar("T")

# Lines are put in order within ranges of `_row`, each this many bits wide.
_RANGE_BITS = 18
# sqlglot takes some dozens of frames for each level of a query.
_FRAMES = 20_000
_HADOOP_SCHEMES = {"s3": "s3a", "gcs": "gs"}


def _passing_nulls(function: Callable[[str], str]) -> Callable[[str | None], str | None]:
    return lambda value: None if value is None else function(value)


class SparkEngine(ExitStack):
    """See `Engine`. Spark starts at the first query, so a build with nothing to do needs no cluster."""

    def __init__(self, settings: EngineSettings, scratch: AnyPath, local: DuckEngine) -> None:
        super().__init__()
        self.local = local
        self.cluster_tasks: int | None = settings.tasks
        self._settings, self._scratch = settings, scratch.resolve()
        self._started: SparkSession | KgmergeError | None = None
        self._lock = threading.RLock()
        self._serial = count()
        self._scans: dict[str, Sequence[AnyPath]] = {}
        self._views: set[str] = set()
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))

    @property
    def session(self) -> SparkSession:
        with self._lock:
            if self._started is None:
                try:
                    self._started = self.enter_context(connected(self._settings))
                    for function in nested_values.SQL_FUNCTIONS:
                        self._started.udf.register(function.__name__, _passing_nulls(function))
                    # In a bucket, executors can see the folder only once it has a file.
                    (self._scratch / "started").write_bytes(b"")
                except KgmergeError as error:
                    self._started = error
        if isinstance(self._started, KgmergeError):
            raise self._started
        return self._started

    def scan(self, paths: Sequence[AnyPath]) -> Relation:
        name = f"scan_{digest(list(map(str, paths)))}"
        self._scans[name] = [path.resolve() for path in paths]
        return Relation(name)

    def _define(self, name: str) -> None:
        if name in self._scans and name not in self._views:
            paths = self._scans[name]
            reader = self.session.read.schema(from_arrow_schema(united_schema(paths)))
            # A scan's paths would be read as globs.
            escaped = (re.sub(r"[][{}*?\\]", r"\\\g<0>", _address(path)) for path in paths)
            reader.parquet(*escaped).createOrReplaceTempView(name)
            self._views.add(name)

    def _forget(self, path: AnyPath) -> None:
        """A view lists its files once, so it cannot outlive them."""
        self._views -= {name for name, paths in list(self._scans.items()) if path.resolve() in paths}

    @contextmanager
    def _frame(self, query: Query) -> Iterator[DataFrame]:
        with reported(self._settings):
            yield self.session.sql(transpiled(query, self._define))

    def rows(self, query: Query) -> list[Row]:
        with self._frame(query) as frame:
            return list(map(tuple, frame.collect()))

    def problem_with(self, query: Query) -> str | None:
        if problem := self.local.problem_with(query):
            return problem
        with reported(self._settings):
            try:
                self.session.sql(transpiled(query, self._define)).schema  # noqa: B018
            except (SqlglotError, AnalysisException) as error:
                return f"Spark cannot run it: {cause_of(error, self._settings)}"
        return None

    def arrow(self, query: Query) -> pa.Table:
        # Through files, a result is bound by neither the driver's heap nor Spark's limit on results.
        with self._temporary() as folder:
            self.write(query, folder)
            return read_parquet(folder)

    def write(self, query: Query, path: AnyPath) -> None:
        self._forget(path)
        with self._frame(query) as frame:
            frame.write.mode("overwrite").parquet(_address(path.resolve()))
        # Spark adds marker files and checksums, and gives each part a random name. In a bucket, a rename is a copy.
        parts = _parts(path)
        if isinstance(path, Path):
            parts = [(path / part.name).rename(path / f"part-{number:06}.parquet") for number, part in enumerate(parts)]
        remove_all_but(path, {part.name for part in parts})

    def write_parts(self, query: Query, folder: AnyPath) -> list[AnyPath]:
        self.write(query, folder)
        return _parts(folder)

    def write_parquet(self, query: Query, path: AnyPath) -> None:
        self._forget(path)
        with self._temporary() as folder:
            self.call(partial(join_parts, self.write_parts(query, folder), path.resolve()))

    def write_lines(self, query: Query, row_ranges: Sequence[RowRange], path: AnyPath) -> int:
        with self._temporary() as folder:
            with self._frame(query) as frame:
                marked = frame.selectExpr("*", f"shiftright(CAST(_row AS BIGINT), {_RANGE_BITS}) AS row_range")
                marked.repartition("row_range").write.partitionBy("row_range").parquet(_address(folder))
            ranges = [path for path in folder.iterdir() if path.name.startswith("row_range=")]
            ranges.sort(key=lambda path: int(path.name.partition("=")[2]))
            return self.call(partial(join_lines, ranges, path.resolve()))

    @contextmanager
    def kept(self, query: Query) -> Iterator[Relation]:
        # Spark's own cache dies with its worker, and would then be computed again, perhaps with other row numbers.
        with self._temporary() as folder:
            self.write(query, folder)
            yield self.scan([folder])

    def repeated(self, hashes: Query, rows: int) -> AbstractContextManager[Relation]:
        return self.kept(f"select h, count(*) as n from ({hashes}) as t group by h having count(*) > 1")

    @contextmanager
    def uploaded(self, table: pa.Table) -> Iterator[Relation]:
        with self._temporary() as path:
            with path.open("wb") as file:
                pq.write_table(table, file, row_group_size=1 << 20)
            yield self.scan([path])

    def run_all(self, tasks: Sequence[Task[T]]) -> list[T]:
        return largest_first(tasks, self.cluster_tasks)

    def call(self, task: Callable[[], T]) -> T:
        if biolink.current() is not biolink.SHIPPED:
            task = partial(biolink.call_using, biolink.current(), task)
        remote = RemoteTask(pickle.dumps(task), __version__, self._scratch)
        with reported(self._settings):
            [(sent,)] = self.session.range(1, numPartitions=1).mapInArrow(remote, "outcome binary").collect()
        outcome: T = pickle.loads(sent)
        if isinstance(outcome, KgmergeError | OSError):
            raise outcome
        return outcome

    @contextmanager
    def _temporary(self) -> Iterator[AnyPath]:
        path = self._scratch / f"spark-{next(self._serial)}.parquet"
        try:
            yield path
        finally:
            remove(path)


def _address(path: AnyPath) -> str:
    """Without a scheme, a cluster would look in its default file system. Hadoop takes the path unencoded."""
    if isinstance(path, Path):
        return f"file:{path.as_posix()}"
    return _HADOOP_SCHEMES.get(path.scheme, path.scheme) + address(path.url)[len(path.scheme) :]


def _parts(folder: AnyPath) -> list[AnyPath]:
    """In the order of Spark's partitions, whose numbers outgrow their padding."""
    parts = [path for path in folder.iterdir() if re.fullmatch(r"part-.*\.parquet", path.name)]
    return sorted(parts, key=lambda part: (int(re.split(r"[-.]", part.name)[1]), part.name))
