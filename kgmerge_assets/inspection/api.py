"""The Python API: a release as pandas DataFrames."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, Self

import duckdb
import pandas as pd
import pyarrow as pa

from kgmerge_assets.inspection.changes import GraphDiff
from kgmerge_assets.inspection.comparing import compare_releases
from kgmerge_assets.inspection.explaining import explain
from kgmerge_assets.inspection.lookup import Lookup
from kgmerge_assets.inspection.opening import locate, manifest_of, opened, reading_engine
from kgmerge_assets.inspection.stories import Explanation
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.schema import is_bookkeeping

Columns = str | Sequence[str] | None
# Left alone, pandas turns integers beside a null into floats, and booleans into objects.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def open_release(path: str | PathLike[str]) -> "Release":
    """Open a release's database, a release folder or a project's release, read-only."""
    return Release(Path(path))


class Release:
    """A release that is open for reading. Use it in a `with` block, or call `close`."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as stack:
            self._engine = stack.enter_context(reading_engine())
            self._release = stack.enter_context(opened(self._engine, locate(path)))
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
        return f"<kgmerge release at {self._release.place}>"

    def close(self) -> None:
        self._close()

    @property
    def tables(self) -> list[str]:
        """The names of the release's tables."""
        return sorted(self._release.tables)

    def table(self, table: str, /, columns: Columns = None, limit: int | None = None, **where: object) -> pd.DataFrame:
        """A table's rows. Each keyword names a column and a value, or several, that it must hold; None finds nulls."""
        if table not in self._release.tables:
            raise UsageError(f"The release has no table '{table}'.{suggestion(table, self.tables)}")
        known = self._release.tables[table].columns
        chosen = [columns] if isinstance(columns, str) else list(columns or known)
        for name in (*chosen, *where):
            if name not in known:
                raise UsageError(f"The table '{table}' has no column '{name}'.{suggestion(name, known)}")
        conditions = " and ".join(self._condition(table, name, value) for name, value in where.items()) or "true"
        most = "" if limit is None else f"limit {int(limit)}"
        return self.sql(
            f"select {sql.names(chosen)} from {self._release.tables[table].relation} where {conditions} {most}"
        )

    def nodes(self, columns: Columns = None, limit: int | None = None, **where: object) -> pd.DataFrame:
        """The graph's nodes, as `table` gives them, but without bookkeeping columns unless they are asked for."""
        return self.table("nodes", columns or self._data_columns("nodes"), limit, **where)

    def edges(self, columns: Columns = None, limit: int | None = None, **where: object) -> pd.DataFrame:
        """The graph's edges. See `nodes`."""
        return self.table("edges", columns or self._data_columns("edges"), limit, **where)

    def sql(self, query: str, parameters: Sequence[object] | Mapping[str, object] | None = None) -> pd.DataFrame:
        """The result of a DuckDB query over the release's tables. `parameters` fill its `?` or `$name` marks."""
        try:
            result = self._engine.cursor.sql(query, params=parameters)
            # A statement such as `create view` has no result.
            return pd.DataFrame() if result is None else _frame(result.to_arrow_table())
        except duckdb.Error as error:
            raise UsageError(f"The query failed: {error}") from error

    def explain(self, identifier: str) -> Explanation:
        """What `kgmerge explain` tells about an id."""
        return explain(self._release, identifier)

    def changes_since(self, old: str | PathLike[str]) -> GraphDiff:
        """What `kgmerge diff` tells about an older release, or a koza database, and this one."""
        place = locate(Path(old))
        if place.resolve() == self._release.place.resolve():
            return compare_releases(self._release, self._release)
        with opened(self._engine, place) as before:
            return compare_releases(before, self._release)

    def _data_columns(self, table: str) -> list[str]:
        found = self._release.tables.get(table)
        return [name for name in (found.columns if found else ()) if not is_bookkeeping(name)]

    def _condition(self, table: str, column: str, wanted: object) -> str:
        given = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        if column == "negated" and False in given:
            # An edge that does not say is not negated.
            given.append(None)
        item = self._release.tables[table].columns[column].item
        texts = [_as_stored(each, item == "boolean", item == "float") for each in given if each is not None]
        holding = Lookup(self._release).holding(table, [column], texts)
        return sql.any_of([holding, f"{sql.name(column)} is null"]) if len(texts) < len(given) else holding


def _as_stored(value: object, is_boolean: bool, is_float: bool) -> str:
    if is_float and isinstance(value, int):
        return str(float(value))
    return str(value).lower() if is_boolean else str(value)


def _frame(table: pa.Table) -> pd.DataFrame:
    """List cells are Python lists, where pandas would make arrays of them."""
    series = [
        pd.Series(column.to_pylist(), dtype=object)
        if pa.types.is_nested(column.type)
        else column.to_pandas(types_mapper=_NULLABLE.get)
        for column in table.columns
    ]
    frame: pd.DataFrame = pd.concat(series, axis=1).set_axis(table.column_names, axis=1)
    return frame
