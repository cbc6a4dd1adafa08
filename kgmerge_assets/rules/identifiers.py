"""Rewriting identifiers to their canonical form: first the prefix's spelling, then the mapping."""

from collections.abc import Iterable
from dataclasses import dataclass

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.spelling import Spelling
from kgmerge_assets.model.sql import Query, Relation


@dataclass(frozen=True)
class Rewrite:
    spelling: Spelling
    # Each `object_id` and its canonical `subject_id`; None if no mapping applies.
    mappings: Relation | None

    def lookup(self, identifier: str, alias: str) -> tuple[str, str]:
        """The canonical id as an expression, and the join that it needs."""
        respelt = self.spelling.respelt(identifier)
        if self.mappings is None:
            return respelt, ""
        join = f"left join {self.mappings} as {alias} on {alias}.object_id = {respelt}"
        return f"coalesce({alias}.subject_id, {respelt})", join

    def of_columns(self, rows: Rows, columns: Iterable[str]) -> Rows:
        """The rows with every id in these columns rewritten. A column may be a list."""
        for column in filter(rows.has, columns):
            value = sql.names([column], "t")
            values = {
                name: "m.__mapped" if name.lower() == column.lower() else old for name, old in rows.values("t").items()
            }
            query = f"""
                with rewritten as ({self._distinct_values(rows, value)})
                select t._row, t._file, {sql.select_list(values)}
                from {rows.relation} as t left join rewritten as m on m.__value = {value}"""
            rows = Rows(query, rows.columns)
        return rows

    def _distinct_values(self, rows: Rows, value: str) -> Query:
        """Each distinct `__value` of a column, and as `__mapped` the same with its ids rewritten."""
        canonical, join = self.lookup("i.item", "m")
        spellings = sql.literal_rows({"written": "text", "spelt": "text"}, self.spelling.by_lower_case.items())
        entries = f"list_transform({sql.items('v')}, lambda __item, __nth: {{'item': __item, 'nth': __nth}})"
        recased = "s.spelt || substr(e.entry.item, instr(e.entry.item, ':'))"
        return f"""
            with distinct_values as (select distinct {value} as v from {rows.relation} as t where {value} is not null),
            spellings as ({spellings}),
            entries as (select v, unnest({entries}) as entry from distinct_values),
            items as (
                select e.v, e.entry.nth as nth, coalesce({recased}, e.entry.item) as item from entries as e
                left join spellings as s on s.written = lower({sql.prefix("e.entry.item")})),
            mapped as (
                select i.v, {sql.list_union(canonical, "i.nth")} as ids from items as i {join} group by i.v)
            select v as __value, {sql.without_repeats("ids")} as __mapped from mapped"""


def former(before: str, after: str) -> str:
    """The id as it was written, if it was rewritten."""
    return f"nullif({before}, {after})"
