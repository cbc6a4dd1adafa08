"""Fetching a few rows of a release's tables. A table or column that the release lacks holds nothing."""

from collections.abc import Iterable, Sequence
from typing import Any

from kgmerge_assets.inspection.compared_graph import stored_text
from kgmerge_assets.inspection.published_tables import ReleaseTables
from kgmerge_assets.inspection.stories import LISTED
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import is_bookkeeping

# Data columns of nodes and edges hold stored text. Bookkeeping, and a mapping's `line`, keep their types.
Record = dict[str, Any]


class Lookup:
    def __init__(self, release: ReleaseTables) -> None:
        self.release = release

    def has(self, table: str, column: str) -> bool:
        return table in self.release.tables and column in self.release.tables[table].columns

    def holding(self, table: str, columns: Iterable[str], values: Sequence[str]) -> str:
        """The condition that one of these columns holds one of these values, alone or in a list."""
        conditions = []
        for column in (each for each in columns if values and self.has(table, each)):
            if self.release.tables[table].columns[column].is_list:
                listed = f"cast([{', '.join(map(sql.text, values))}] as text[])"
                conditions.append(f"list_has_any(cast({sql.name(column)} as text[]), {listed})")
            else:
                conditions.append(sql.one_of(f"cast({sql.name(column)} as text)", values))
        return sql.any_of(conditions)

    def select(self, table: str, what: str, condition: str, rest: str = "") -> list[tuple[Any, ...]]:
        if table not in self.release.tables or condition == sql.any_of([]):
            return []
        return self.release.engine.rows(
            f"select {what} from {self.release.tables[table].relation} where {condition} {rest}"
        )

    def count(self, table: str, condition: str) -> int:
        return sum(count for (count,) in self.select(table, "count(*)", condition))

    def records(self, table: str, condition: str, limit: int = LISTED) -> list[Record]:
        """The first row of a merge comes first, and the others follow in file order."""
        columns = self.release.tables[table].columns if table in self.release.tables else {}
        keeps_types = table in ("mappings", "mapping_conflicts", "unused_mappings", "rejected_rows", "sources")
        values = {
            name: sql.name(name) if keeps_types or is_bookkeeping(name) else stored_text(sql.name(name), column)
            for name, column in columns.items()
        }
        locations = ("file", "line") if keeps_types else ("_source", "_file", "_line")
        order = ["_first desc"] * ("_first" in columns) + [name for name in locations if name in columns]
        rest = f"order by {', '.join(order) or 'all'} limit {limit}"
        found = self.select(table, sql.select_list(values), condition, rest)
        return [dict(zip(values, row, strict=True)) for row in found]

    def matching(self, table: str, columns: Iterable[str], *values: str) -> list[Record]:
        return self.records(table, self.holding(table, columns, values))
