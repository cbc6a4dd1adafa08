"""Queries that know their data columns, so that rows with different columns can be stacked and overlaid."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kgmerge_assets import sql
from kgmerge_assets.schema import ROW_BITS


@dataclass(frozen=True)
class Rows:
    """A query with `_row`, `_file` and these text columns. A column that it lacks counts as null."""

    query: str
    columns: tuple[str, ...]

    @classmethod
    def none(cls, columns: Iterable[str]) -> "Rows":
        distinct = tuple(dict.fromkeys(columns))
        return cls(sql.empty({"_row": "bigint", "_file": "text", **dict.fromkeys(distinct, "text")}), distinct)

    def has(self, column: str) -> bool:
        return any(column.lower() == each.lower() for each in self.columns)

    def value(self, column: str, table: str = "") -> str:
        return sql.filled([column], self.columns, table)[column]

    def values(self, table: str = "") -> dict[str, str]:
        return {column: sql.names([column], table) for column in self.columns}

    def select(self, columns: Iterable[str], **bookkeeping: str) -> str:
        """A query with the given bookkeeping expressions, then exactly these columns."""
        return f"select {sql.select_list(bookkeeping | sql.filled(columns, self.columns))} from ({self.query}) as t"

    def where(self, condition: str) -> "Rows":
        return Rows(f"select * from ({self.query}) as t where {condition}", self.columns)


def stacked(sources: Mapping[str, Rows], columns: Iterable[str], ranks: Mapping[str, int]) -> Rows:
    """Several sources' rows as one, with `_source` and with `__rank`: source order, then row order."""
    wanted = tuple(columns)
    queries = (
        rows.select(wanted, _source=sql.text(source), _row="_row", _file="_file", __rank=rank(ranks[source]))
        for source, rows in sources.items()
    )
    return Rows(sql.union(queries), wanted)


def rank(place: int) -> str:
    return f"cast({place << ROW_BITS} as bigint) + _row"
