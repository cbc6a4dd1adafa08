"""The stages' SQL on Spark, over Parquet files in a folder that the driver and all executors share."""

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

from kgmerge_assets import __version__
from kgmerge_assets.engines.base import Row, Span
from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.engines.spark.connecting import cause_of, connected, reported
from kgmerge_assets.engines.spark.dialect import transpiled
from kgmerge_assets.engines.spark.tasks import Errand, join_lines, join_parts
from kgmerge_assets.errors import KgmergeError
from kgmerge_assets.project.engine import EngineSettings
from kgmerge_assets.store.cache import remove, remove_all_but
from kgmerge_assets.store.fingerprints import digest

T = TypeVar("T")

# Lines are put in order in stretches of this many bits of `_row`.
_STRETCH_BITS = 18
# sqlglot takes some dozens of frames for each level of a query.
_FRAMES = 20_000


class SparkEngine(ExitStack):
    """See `Engine`. Spark starts at the first query, so a build with nothing to do needs no cluster."""

    def __init__(self, settings: EngineSettings, scratch: Path, local: DuckEngine) -> None:
        super().__init__()
        self.local = local
        self.spread: int | None = settings.tasks
        self._settings, self._scratch = settings, scratch.absolute()
        self._started: SparkSession | KgmergeError | None = None
        self._lock = threading.RLock()
        self._serial = count()
        self._scans: dict[str, Sequence[Path]] = {}
        self._views: set[str] = set()
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))

    @property
    def session(self) -> SparkSession:
        with self._lock:
            if self._started is None:
                try:
                    self._started = self.enter_context(connected(self._settings, self._scratch))
                except KgmergeError as error:
                    self._started = error
        if isinstance(self._started, KgmergeError):
            raise self._started
        return self._started

    def scan(self, paths: Sequence[Path]) -> str:
        name = f"scan_{digest(list(map(str, paths)))}"
        self._scans[name] = [path.absolute() for path in paths]
        return name

    def _define(self, name: str) -> None:
        if name in self._scans and name not in self._views:
            paths = self._scans[name]
            reader = self.session.read.schema(from_arrow_schema(_united_schema(paths)))
            # A scan's paths would be read as globs.
            escaped = (re.sub(r"[][{}*?\\]", r"\\\g<0>", _address(path)) for path in paths)
            reader.parquet(*escaped).createOrReplaceTempView(name)
            self._views.add(name)

    def _forget(self, path: Path) -> None:
        """A view lists its files once, so it cannot outlive them."""
        self._views -= {name for name, paths in list(self._scans.items()) if path.absolute() in paths}

    @contextmanager
    def _frame(self, query: str) -> Iterator[DataFrame]:
        with reported(self._settings):
            yield self.session.sql(transpiled(query, self._define))

    def rows(self, query: str) -> list[Row]:
        with self._frame(query) as frame:
            return list(map(tuple, frame.collect()))

    def problem_with(self, query: str) -> str | None:
        if problem := self.local.problem_with(query):
            return problem
        with reported(self._settings):
            try:
                self.session.sql(transpiled(query, self._define)).schema  # noqa: B018
            except (SqlglotError, AnalysisException) as error:
                return f"Spark cannot run it: {cause_of(error, self._settings)}"
        return None

    def arrow(self, query: str) -> pa.Table:
        # Through files, a result is bound by neither the driver's heap nor Spark's limit on results.
        with self._temporary() as folder:
            return pa.concat_tables(pq.ParquetFile(part).read() for part in self.write_parts(query, folder))

    def write(self, query: str, path: Path) -> None:
        self._forget(path)
        with self._frame(query) as frame:
            frame.write.mode("overwrite").parquet(_address(path))
        # Spark adds marks and checksums, and gives each part a random name.
        parts = [part.rename(path / f"part-{place:06}.parquet") for place, part in enumerate(_parts(path))]
        remove_all_but(path, {part.name for part in parts})

    def write_parts(self, query: str, folder: Path) -> list[Path]:
        self.write(query, folder)
        return _parts(folder)

    def write_parquet(self, query: str, path: Path) -> None:
        self._forget(path)
        with self._temporary() as folder:
            if len(parts := self.write_parts(query, folder)) > 1:
                self.call(partial(join_parts, parts, path.absolute()))
            else:
                parts[0].replace(path)

    def write_lines(self, query: str, spans: Sequence[Span], path: Path, header: bytes = b"") -> int:
        with self._temporary() as folder:
            with self._frame(query) as frame:
                marked = frame.selectExpr("*", f"shiftright(CAST(_row AS BIGINT), {_STRETCH_BITS}) AS stretch")
                marked.repartition("stretch").write.partitionBy("stretch").parquet(_address(folder))
            stretches = sorted(folder.glob("stretch=*"), key=lambda each: int(each.name.partition("=")[2]))
            return self.call(partial(join_lines, stretches, path.absolute(), header))

    @contextmanager
    def kept(self, query: str) -> Iterator[str]:
        # Spark's own cache dies with its worker, and would then be computed again, perhaps with other row numbers.
        with self._temporary() as folder:
            self.write(query, folder)
            yield self.scan([folder])

    def repeated(self, hashes: str, rows: int) -> AbstractContextManager[str]:
        return self.kept(f"select h, count(*) as n from ({hashes}) as t group by h having count(*) > 1")

    @contextmanager
    def uploaded(self, table: pa.Table) -> Iterator[str]:
        with self._temporary() as file:
            pq.write_table(table, file, row_group_size=1 << 20)
            yield self.scan([file])

    def call(self, task: Callable[[], T]) -> T:
        errand = Errand(pickle.dumps(task), __version__, str(self._scratch))
        with reported(self._settings):
            [(sent,)] = self.session.range(1, numPartitions=1).mapInArrow(errand, "outcome binary").collect()
        outcome: T = pickle.loads(sent)
        if isinstance(outcome, KgmergeError | OSError):
            raise outcome
        return outcome

    @contextmanager
    def _temporary(self) -> Iterator[Path]:
        path = self._scratch / f"spark-{next(self._serial)}.parquet"
        try:
            yield path
        finally:
            remove(path)


def _address(path: Path) -> str:
    """Without a scheme, a cluster would look in its default file system. Hadoop takes the path unencoded."""
    return f"file:{path.absolute().as_posix()}"


def _parts(folder: Path) -> list[Path]:
    """In the order of Spark's partitions, whose numbers outgrow their padding."""
    return sorted(folder.glob("part-*.parquet"), key=lambda part: (int(re.split(r"[-.]", part.name)[1]), part.name))


def _united_schema(paths: Sequence[Path]) -> pa.Schema:
    """The columns of all the tables. Spark would need a job to find them, and fail on names that differ in case."""
    fields: dict[str, pa.Field] = {}
    for path in paths:
        for field in pq.read_schema(min(path.glob("*.parquet")) if path.is_dir() else path):
            fields.setdefault(field.name.lower(), pa.field(field.name, _plain(field.type)))
    return pa.schema(fields.values())


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_plain(kind.value_type))
    return pa.string() if pa.types.is_dictionary(kind) or isinstance(kind, pa.JsonType) else kind
