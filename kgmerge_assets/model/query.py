"""Queries that know their data columns, so that rows with different columns can be stacked and joined."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ROW_BITS
from kgmerge_assets.model.sql import Query, Relation

# The rank of the source of a row that was read.
SOURCE_RANK = f"(__rank >> {ROW_BITS})"


@dataclass(frozen=True)
class Rows:
    """A query with `_row`, `_file` and these text columns. A column that it lacks counts as null."""

    query: Query
    columns: tuple[str, ...]

    @classmethod
    def none(cls, columns: Iterable[str]) -> "Rows":
        distinct = tuple(dict.fromkeys(columns))
        return cls(sql.empty({"_row": "bigint", "_file": "text", **dict.fromkeys(distinct, "text")}), distinct)

    @cached_property
    def _lower_names(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.columns))

    def has(self, column: str) -> bool:
        return column.lower() in self._lower_names

    def value(self, column: str, table: str = "") -> str:
        return sql.names([column], table) if self.has(column) else sql.NULL_TEXT

    def values(self, table: str = "") -> dict[str, str]:
        return {column: sql.names([column], table) for column in self.columns}

    def select(self, columns: Iterable[str], **bookkeeping: str) -> Query:
        """A query with the given bookkeeping expressions, then exactly these columns."""
        return f"select {sql.select_list(bookkeeping | sql.filled(columns, self.columns))} from {self.relation} as t"

    @property
    def relation(self) -> Relation:
        return Relation.of(self.query)

    def where(self, condition: str) -> "Rows":
        return Rows(f"select * from {self.relation} as t where {condition}", self.columns)


def stacked(sources: Mapping[str, Rows], columns: Iterable[str], ranks: Mapping[str, int]) -> Rows:
    """Several sources' rows as one, with `_source` and with `__rank`: source order, then row order."""
    wanted = tuple(columns)
    if not sources:
        return stacked({"": Rows.none(wanted)}, wanted, {"": 0})
    queries = (
        rows.select(wanted, _source=sql.text(source), _row="_row", _file="_file", __rank=rank(ranks[source]))
        for source, rows in sources.items()
    )
    return Rows(sql.union(queries), wanted)


def rank(source_rank: int) -> str:
    return f"cast({source_rank << ROW_BITS} as bigint) + _row"


def with_ranks(relation: Relation, ranks: Mapping[str, int]) -> Query:
    """A query of the relation's rows, which have `_source` and `_row`, with their `__rank`."""
    starts = ((source, number << ROW_BITS) for source, number in ranks.items())
    return f"""
        select t.*, p.start + t._row as __rank from {relation} as t
        join ({sql.literal_rows({"source": "text", "start": "bigint"}, starts)}) as p on p.source = t._source"""


def appended(first: Rows, second: Rows) -> Rows:
    """Two queries of one source as one, with the columns of both."""
    columns = (*first.columns, *(name for name in second.columns if not first.has(name)))
    return Rows(sql.union(rows.select(columns, _row="_row", _file="_file") for rows in (first, second)), columns)


def of_source(relation: Relation, source: str) -> Query:
    return f"select * from {relation} where _source = {sql.text(source)}"


def with_sources(query: Query, ranks: Mapping[str, int]) -> Query:
    """A query's rows, which have `__rank`, with the `_source` and `_row` that it stands for."""
    sources = sql.literal_rows({"_source": "text", "rank": "bigint"}, ranks.items())
    return f"""
        select t.*, s._source, t.__rank % {1 << ROW_BITS} as _row from ({query}) as t
        join ({sources}) as s on s.rank = {SOURCE_RANK}"""


Row = tuple[Any, ...]
# The first and last `_row` of consecutive rows that fit in memory together.
RowRange = tuple[int, int]
