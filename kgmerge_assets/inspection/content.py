"""What a row says, in a form that is equal in both graphs of a diff wherever the row did not change."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from kgmerge_assets.inspection.compared_graph import LOCATION, ComparedGraph, ComparedRows
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import REQUIRED, Column, Kind, Schema, unify
from kgmerge_assets.rules.edge_key import EdgeKey
from kgmerge_assets.rules.endpoints import ENDS
from kgmerge_assets.settings.merge_settings import EdgeMergeSettings

# These tell where a row came from. They help to match rows, and are never a change.
_CLUES: dict[Kind, tuple[str, ...]] = {
    "nodes": (),
    "edges": ("id", "original_id", "original_subject", "original_object"),
}
_IGNORED = ("file_source", "original_id")
_TRUE = ("true", "t", "yes", "1", "not")


def hashed(values: Iterable[str]) -> str:
    """A 64-bit hash of texts. Nulls are spelt out, since Spark's hash skips them."""
    return sql.hashed(*(f"coalesce({value}, '')" for value in values))


@dataclass(frozen=True)
class Content:
    """The compared `columns` of one kind, and for each the types that it has in the two graphs."""

    kind: Kind
    columns: Schema
    types: dict[str, set[Column]]

    @classmethod
    def of(cls, kind: Kind, old: ComparedGraph, new: ComparedGraph) -> "Content":
        skipped = {*_CLUES[kind], *_IGNORED}
        if not (old.keeps_provided_by and new.keeps_provided_by):
            skipped.add("provided_by")
        schemas = [new.columns[kind], old.columns[kind]]
        united = unify([dict.fromkeys(REQUIRED[kind], Column()), *schemas])
        columns = {name: each for name, each in united.items() if name.lower() not in skipped and each.item != "none"}
        by_lower = [{name.lower(): each for name, each in schema.items()} for schema in schemas]
        types = {name: {each[name.lower()] for each in by_lower if name.lower() in each} for name in columns}
        return cls(kind, columns, types)

    @property
    def ids(self) -> tuple[str, ...]:
        """The columns that mappings rewrite."""
        return ("id",) if self.kind == "nodes" else ENDS

    def comparable(self, rows: Rows) -> Rows:
        """The rows with the compared columns and the clues, each in its normal form."""
        values = {
            name: self._normal(name, rows.value(name)) if rows.has(name) else sql.NULL_TEXT for name in self.columns
        }
        values |= sql.filled(_CLUES[self.kind], rows.columns)
        return Rows(f"select {', '.join(LOCATION)}, {sql.select_list(values)} from ({rows.query}) as t", tuple(values))

    def rough(self, rows: ComparedRows) -> str:
        """A hash that is equal only where `whole` is. It takes lists as they stand, which is several times quicker."""
        parts = []
        for position, (name, column) in enumerate(self.columns.items()):
            as_it_stands = column.is_list and all(each.is_list for each in self.types[name])
            # The position tells which values are null, where a hash skips those.
            parts += [str(position), rows.items(name) if as_it_stands else self._normal(name, rows.value(name))]
        return sql.hashed(*parts)

    def whole(self) -> str:
        """A hash of all that a comparable row says."""
        return hashed(map(sql.name, self.columns))

    def beside_ids(self) -> str:
        """A hash of all that a comparable row says, but for its ids."""
        return hashed(["''", *(sql.name(name) for name in self.columns if name not in self.ids)])

    def merge_key(self, rows: Rows, key: Literal["all", "statement", "triple"]) -> str:
        """A hash of what comparable edges must agree on to merge, but for their ends."""
        parts = EdgeKey.of(self.columns, EdgeMergeSettings(key=key, ignore=())).parts(rows)
        return hashed(part for name, part in parts.items() if name not in ENDS)

    def _normal(self, name: str, value: str) -> str:
        types = self.types[name]
        items = {each.item for each in types}
        if name == "negated":
            return sql.case([(sql.one_of(f"lower({value})", _TRUE), "'true'")])
        if "boolean" in items:
            value = f"lower({value})"
        if not self.columns[name].is_list:
            return _number(value) if "float" in items else value
        if not all(each.is_list for each in types):
            value = f"replace({value}, '|', {sql.SEPARATOR})"
        if "float" in items:
            return sql.stored(f"list_transform({sql.items(value)}, lambda x: {_number('x')})")
        # The order of numbers, such as the bounds of an interval, is part of what they say.
        if "integer" in items:
            return value
        return sql.case([(f"contains({value}, {sql.SEPARATOR})", sql.as_set(value))], value)


def _number(value: str) -> str:
    return f"coalesce(cast(try_cast({value} as double) as text), {value})"
