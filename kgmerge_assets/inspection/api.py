"""The Python API: a release as pandas DataFrames, Arrow tables or streams of record batches."""

import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import pyarrow as pa

from kgmerge_assets.inspection.changes import ReleaseDiff
from kgmerge_assets.inspection.comparing import compare_releases
from kgmerge_assets.inspection.explaining import explain
from kgmerge_assets.inspection.lookup import Lookup, canonical_ids, neighbours_of, nodes_named
from kgmerge_assets.inspection.opening import earlier_release, locate, manifest_of, opened, reading_engine
from kgmerge_assets.inspection.stories import Explanation
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.schema import KINDS, is_bookkeeping
from kgmerge_assets.model.sql import Query

if TYPE_CHECKING:
    import pandas as pd

Columns = str | Sequence[str] | None
Parameters = Sequence[object] | Mapping[str, object] | None
_BATCH_ROWS = 100_000


def open_release(path: str | PathLike[str]) -> "Release":
    """Open a release's database, a release folder or a project's release, read-only."""
    return Release(Path(path))


class Release:
    """A release that is open for reading. Use it in a `with` block, or call `close`."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as stack:
            self._engine = stack.enter_context(reading_engine())
            self._release = stack.enter_context(opened(self._engine, locate(path)))
            # pandas keeps text in such buffers, so it need not copy them.
            self._engine.rows("set global arrow_large_buffer_size = true")
            for name, table in self._release.tables.items():
                self._engine.rows(f"create view {sql.name(name)} as select * from {table.relation}")
            self.manifest: dict[str, Any] | None = manifest_of(self._release)
            # One that is left open is closed in the right order when Python exits.
            self._close = weakref.finalize(self, stack.pop_all().close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kgmerge release at {self._release.location}>"

    def close(self) -> None:
        self._close()

    @property
    def tables(self) -> list[str]:
        """The names of the release's tables."""
        return sorted(self._release.tables)

    def table(
        self, table: str, /, columns: Columns = None, limit: int | None = None, **where: object
    ) -> "pd.DataFrame":
        """A table's rows. Each keyword names a column and a value, or several, that it must hold; None finds nulls."""
        return self.sql(self._query(table, columns, limit, where))

    def nodes(self, columns: Columns = None, limit: int | None = None, **where: object) -> "pd.DataFrame":
        """The graph's nodes, as `table` gives them, but without bookkeeping columns unless they are asked for."""
        return self.table("nodes", columns or self._data_columns("nodes"), limit, **where)

    def edges(self, columns: Columns = None, limit: int | None = None, **where: object) -> "pd.DataFrame":
        """The graph's edges. See `nodes`."""
        return self.table("edges", columns or self._data_columns("edges"), limit, **where)

    def arrow(self, table: str, /, columns: Columns = None, limit: int | None = None, **where: object) -> pa.Table:
        """The rows that `nodes`, `edges` or `table` gives, as an Arrow table. No value becomes a Python object."""
        return self.sql_batches(self._query(table, columns or self._data_columns(table), limit, where)).read_all()

    def batches(
        self,
        table: str,
        /,
        columns: Columns = None,
        limit: int | None = None,
        batch_size: int = _BATCH_ROWS,
        **where: object,
    ) -> pa.RecordBatchReader:
        """The rows that `arrow` gives, as a stream, for tables that do not fit in memory."""
        query = self._query(table, columns or self._data_columns(table), limit, where)
        return self.sql_batches(query, batch_size=batch_size)

    def sql(self, query: str, parameters: Parameters = None) -> "pd.DataFrame":
        """The result of a DuckDB query over the release's tables. `parameters` fill its `?` or `$name` marks."""
        from kgmerge_assets.inspection.data_frames import data_frame

        with _as_usage_error():
            result = self._engine.cursor.sql(query, params=parameters)
            # A statement such as `create view` has no result.
            return data_frame(pa.table({}) if result is None else result.to_arrow_table())

    def sql_batches(
        self, query: str, parameters: Parameters = None, batch_size: int = _BATCH_ROWS
    ) -> pa.RecordBatchReader:
        """The result of a query as a stream of record batches. Other queries may run while it is read."""
        if batch_size < 1:
            raise UsageError(f"batch_size is {batch_size}. Give the number of rows in a batch, at least 1.")
        # A cursor holds one result at a time.
        cursor = self._engine.cursor.cursor()
        with _as_usage_error():
            cursor.execute("set enable_progress_bar = false")
            if (result := cursor.sql(query, params=parameters)) is None:
                raise UsageError("The statement gives no rows. Run it with `sql`.")
            reader = result.to_arrow_reader(batch_size)

        def batches() -> Iterator[pa.RecordBatch]:
            with cursor, _as_usage_error():
                yield from reader

        return pa.RecordBatchReader.from_batches(reader.schema, batches())

    def find(self, text: str) -> "pd.DataFrame":
        """The nodes that have this name, synonym or id, in any letter case, best first."""
        return self.sql(nodes_named(Lookup(self._release), text, ["nodes"]))

    def neighbours(self, node: str) -> "pd.DataFrame":
        """The nodes that edges join to one node, by predicate. It is given by any of its ids, or by its name."""
        look = Lookup(self._release)
        ids = canonical_ids(look, node, False)
        if not ids:
            matches = self._engine.rows(nodes_named(look, node, ["nodes"]))
            # A name goes before another node's synonym, and only letter case decides between two names.
            best = {identifier: value for identifier, _, _, column, value in matches if column == matches[0][3]}
            ids = [identifier for identifier, value in best.items() if value == node] or list(best)
        if len(ids) != 1:
            problem = f"stands for {len(ids)} nodes. Choose an id from `find`" if ids else "is no node of the release"
            raise UsageError(f"'{node}' {problem}.")
        return self.sql(neighbours_of(look, ids[0]))

    def explain(self, *question: str, since: str | PathLike[str] | None = None) -> Explanation:
        """What `kgmerge explain` tells about an id or a name, or about a subject, predicate and object."""
        with earlier_release(self._release, None if since is None else Path(since)) as earlier:
            return explain(self._release, question, earlier)

    def changes_since(self, old: str | PathLike[str], output: str | PathLike[str] | None = None) -> ReleaseDiff:
        """What `kgmerge diff` tells about an older release, or a koza database, and this one."""
        with earlier_release(self._release, Path(old)) as before:
            return compare_releases(before or self._release, self._release, None if output is None else Path(output))

    def _query(self, table: str, columns: Columns, limit: int | None, where: Mapping[str, object]) -> Query:
        if table not in self._release.tables:
            raise UsageError(f"The release has no table '{table}'.{suggestion(table, self.tables)}")
        known = self._release.tables[table].columns
        chosen = [columns] if isinstance(columns, str) else list(columns or known)
        for name in (*chosen, *where):
            if name not in known:
                raise UsageError(f"The table '{table}' has no column '{name}'.{suggestion(name, known)}")
        conditions = " and ".join(self._condition(table, name, value) for name, value in where.items()) or "true"
        most = "" if limit is None else f"limit {int(limit)}"
        return f"select {sql.names(chosen)} from {self._release.tables[table].relation} where {conditions} {most}"

    def _data_columns(self, table: str) -> list[str]:
        """Those of the graph's own tables. In any other table, all columns count."""
        published = self._release.tables.get(table) if table in KINDS else None
        return [name for name in (published.columns if published else ()) if not is_bookkeeping(name)]

    def _condition(self, table: str, column: str, wanted: object) -> str:
        given = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        if column == "negated" and False in given:
            # An edge that does not say is not negated.
            given.append(None)
        item = self._release.tables[table].columns[column].item
        texts = [_as_stored(value, item == "boolean", item == "float") for value in given if value is not None]
        holding = Lookup(self._release).holding(table, [column], texts)
        return sql.any_of([holding, f"{sql.name(column)} is null"]) if len(texts) < len(given) else holding


def _as_stored(value: object, is_boolean: bool, is_float: bool) -> str:
    if is_float and isinstance(value, int):
        return str(float(value))
    return str(value).lower() if is_boolean else str(value)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:
        # Arrow reports a query that fails midway as an OSError.
        raise UsageError(f"The query failed: {error}") from error
