"""The default engine: an in-memory DuckDB over the cache's Parquet files."""

import glob
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import count
from typing import TypeVar

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.engines.line_files import PackedLines, write_blocks
from kgmerge_assets.model import nested_values, sql
from kgmerge_assets.model.query import Row, RowRange
from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.system import arrays
from kgmerge_assets.system.parallel import Task, dealt, in_order, largest_first, workers
from kgmerge_assets.system.paths import AnyPath

T = TypeVar("T")

OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
STORAGE_VERSION = "v1.5.0"
_MOST_SORTED = 20_000_000
# How far one thread may outlast the others, and each task still be better off on one thread.
_UNEVEN = 1.15
# Memory that DuckDB keeps for reuse, which spares a third of all page faults. Fewer rows would not need as much.
_REUSED_BYTES = 384 << 20
_MANY_ROWS = 2_000_000

# Looking each item up is quadratic, so long lists go through Arrow.
# Sorting each group's list takes a third of the time of an aggregate with `order by`.
# DuckDB's hash takes text in words of eight bytes, and changes to the last bytes of two words often cancel out.
# So `collision_safe` also hashes the text moved by half a word. It hashes a list's length too, since an empty
# list has the hash of a null.
_MACROS = f"""
create macro first_items(xs) as list_filter(xs, lambda x, i: list_position(xs, x) = i);
create macro without_repeats(x) as case
    when not contains(x, {sql.SEPARATOR}) then x
    when strlen(x) - strlen(replace(x, {sql.SEPARATOR}, '')) < 100 then {sql.stored(f"first_items({sql.items('x')})")}
    else distinct_items(x) end;
create macro present(x, value) as list(value) filter (x is not null);
create macro joined_by_rank(x, rank) as {sql.stored("list_select(present(x, x), list_grade_up(present(x, rank)))")};
create macro json_unquoted(x) as json_extract_string(x, '$');
create macro collision_safe_text(x) as hash(x, concat('....', x));
create macro collision_safe(x text) as collision_safe_text(x),
    (xs text[]) as hash(len(xs), list_transform(xs, lambda x: collision_safe_text(x))), (x) as x;
"""


def _distinct_items(stored_list: str) -> str:
    items = pc.unique(pc.split_pattern(arrays.texts([stored_list]), ITEM_SEPARATOR).values)
    whole = pa.ListArray.from_arrays(arrays.numbers(np.array([0, len(items)], np.int32)), items)
    return str(pc.binary_join(whole, arrays.text(ITEM_SEPARATOR))[0].as_py())


class DuckEngine:
    """See `Engine`. Each thread gets its own cursor on the one database."""

    cluster_tasks: int | None = None

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._threads = threading.local()
        self._serial = count()
        self._streaming, self._lock = 0, threading.Lock()
        connection.create_function("distinct_items", _distinct_items)
        for function in nested_values.SQL_FUNCTIONS:
            connection.create_function(function.__name__, function)
        connection.execute(_MACROS)

    @property
    def local(self) -> "DuckEngine":
        return self

    @property
    def cursor(self) -> duckdb.DuckDBPyConnection:
        if not hasattr(self._threads, "cursor"):
            self._threads.cursor = self._connection.cursor()
            self._threads.cursor.execute("set enable_progress_bar = false")
        cursor: duckdb.DuckDBPyConnection = self._threads.cursor
        return cursor

    def scan(self, paths: Sequence[AnyPath]) -> Relation:
        listed = ", ".join(sql.text(glob.escape(str(path))) for path in paths)
        return Relation(f"read_parquet([{listed}], union_by_name = {len(paths) > 1}, hive_partitioning = false)")

    def rows(self, query: Query) -> list[Row]:
        return self.cursor.execute(query).fetchall()

    @contextmanager
    def keeping_order(self) -> Iterator[None]:
        """This thread's statements keep their rows in order for the block, which takes more memory."""
        self.cursor.execute("set session preserve_insertion_order = true")
        try:
            yield
        finally:
            self.cursor.execute("reset session preserve_insertion_order")

    @contextmanager
    def streaming_wide_rows(self) -> Iterator[None]:
        """For the block, each join holds its right side in memory, where queries put their few or narrow rows.

        DuckDB would often guess the wide rows to be fewer and hold those, which costs a third more time.
        """
        self._count_streaming(1)
        try:
            yield
        finally:
            self._count_streaming(-1)

    def _count_streaming(self, change: int) -> None:
        # The setting holds for all threads.
        with self._lock:
            self._streaming += change
            self.rows(f"set disabled_optimizers = '{'build_side_probe_side' if self._streaming else ''}'")

    def problem_with(self, query: Query) -> str | None:
        try:
            if len(self.cursor.extract_statements(query)) > 1:
                return "it holds more than one statement"
            self.cursor.sql(query)
        except duckdb.Error as error:
            return str(error).split("\n\nLINE")[0]
        return None

    def arrow(self, query: Query) -> pa.Table:
        # Small batches come from memory that is already mapped.
        return self.cursor.sql(query).to_arrow_table(8192)

    def write(self, query: Query, path: AnyPath) -> None:
        # Small row groups let a query for one source or row range skip the rest.
        layout = "row_group_size 32768, dictionary_size_limit 2048, write_bloom_filter false"
        self._copy(query, path, f"compression lz4, parquet_version v2, {layout}")

    def write_parquet(self, query: Query, path: AnyPath) -> None:
        with self.streaming_wide_rows():
            self._export(query, path)

    def _export(self, query: Query, path: AnyPath) -> None:
        # A column that DuckDB knows to be full would be marked as required, and files could then not be joined.
        nulls = ", ".join("null" for _ in self.cursor.sql(query).columns)
        query = sql.union([query, f"select {nulls} where random() < 0"])
        self._copy(query, path, "compression zstd, compression_level 1, dictionary_size_limit 4096")

    def write_parts(self, query: Query, folder: AnyPath) -> list[AnyPath]:
        folder.mkdir()
        self._export(query, part := folder / "part.parquet")
        return [part]

    def _copy(self, query: Query, path: AnyPath, options: str) -> None:
        self.cursor.execute(f"copy ({query}) to {sql.text(str(path))} (format parquet, {options})")

    def write_lines(self, query: Query, row_ranges: Sequence[RowRange], path: AnyPath) -> int:
        def lines(rows: RowRange) -> PackedLines:
            chosen = f"select _row, line from ({query}) where _row between {rows[0]} and {rows[1]}"
            return PackedLines.of_rows(self.arrow(chosen))

        with self.streaming_wide_rows():
            return write_blocks(path, in_order(lines, row_ranges))

    @contextmanager
    def kept(self, query: Query) -> Iterator[Relation]:
        table = f"kept_{next(self._serial)}"
        self.cursor.execute(f"create table {table} as {query}")
        yield Relation(table)
        self.cursor.execute(f"drop table {table}")

    def repeated(self, hashes: Query, rows: int) -> AbstractContextManager[Relation]:
        # Sorting bare numbers takes a fifth of the time of grouping them.
        slices, counted = rows // _MOST_SORTED + 1, []
        for number in range(slices):
            chosen = hashes if slices == 1 else f"select h from ({hashes}) where h % {slices} = {number}"
            ordered, filled = np.empty(min(rows, 2 * _MOST_SORTED), np.uint64), 0
            for batch in self.cursor.sql(chosen).to_arrow_reader(1 << 17):
                if filled + len(batch) > len(ordered):
                    # One hash is so common that its slice has twice the expected size.
                    ordered = np.resize(ordered, 2 * len(ordered) + len(batch))
                ordered[filled : filled + len(batch)] = arrays.view(batch["h"], np.uint64)
                filled += len(batch)
            (ordered := ordered[:filled]).sort()
            counted.append(np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True))
        values, repeats = map(np.concatenate, zip(*counted, strict=True))
        return self.uploaded(pa.table({"h": arrays.numbers(values), "n": arrays.numbers(repeats + 1)}))

    @contextmanager
    def uploaded(self, table: pa.Table) -> Iterator[Relation]:
        view = f"uploaded_{next(self._serial)}"
        self.cursor.register(view, table)
        with self.kept(f"select * from {view}") as relation:
            self.cursor.unregister(view)
            yield relation

    def run_all(self, tasks: Sequence[Task[T]]) -> list[T]:
        sizes = [task.size for task in tasks]
        if sum(sizes) >= _MANY_ROWS:
            self._reuse_blocks()
        [(threads,)] = self.rows("select current_setting('threads')")
        # A query does a sixth less work on one thread, which pays if there are enough others to fill the cores.
        longest = max(sum(task.size for task in share) for share in dealt(tasks, threads))
        fills_cores = 0 < longest * threads <= sum(sizes) * _UNEVEN
        with self._one_thread_each(threads) if fills_cores and 1 < threads <= workers() else nullcontext():
            return largest_first(tasks, min(threads, workers()))

    def memory_limit(self) -> int:
        return self._bytes("memory_limit")

    def _bytes(self, setting: str) -> int:
        return int(self.rows(f"select parse_formatted_bytes(current_setting({sql.text(setting)}))")[0][0])

    def _reuse_blocks(self) -> None:
        """Only the first large step sets this. DuckDB then keeps the memory to the end."""
        if not self._bytes("block_allocator_memory") and self.memory_limit() >= 8 * _REUSED_BYTES:
            self.rows(f"set block_allocator_memory = '{_REUSED_BYTES}B'")

    @contextmanager
    def _one_thread_each(self, threads: int) -> Iterator[None]:
        self.rows("set threads = 1")
        try:
            yield
        finally:
            self.rows(f"set threads = {threads}")

    def call(self, task: Callable[[], T]) -> T:
        return task()
