"""What a row says, in a form that is equal in both graphs of a diff wherever the row did not change."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from kgmerge_assets import biolink
from kgmerge_assets.inspection.compared_graph import LOCATION, ComparedGraph, ComparedRows
from kgmerge_assets.model import slots, sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import (
    ENDS,
    ITEM_SEPARATOR,
    REQUIRED,
    Column,
    Kind,
    Schema,
    unify,
)
from kgmerge_assets.rules.edge_key import EdgeKey
from kgmerge_assets.settings.graph_settings import EdgeMergeSettings

# These tell where a row came from. They help to match rows, and are never a change.
_ORIGINS: dict[Kind, tuple[str, ...]] = {
    "nodes": (),
    "edges": ("id", "original_id", "original_subject", "original_object"),
}
_IGNORED = ("file_source", "original_id")
_BEYOND_DOUBLE = r"^-?(?:9[0-9]{15}|[0-9]{17,})$|[1-9][0-9.]{18}|[eE][-+]?(?:3[3-9][0-9]|[4-9][0-9]{2}|[0-9]{4})"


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
        skipped = {*_ORIGINS[kind], *_IGNORED, *old.uncompared, *new.uncompared}
        schemas = [new.columns[kind], old.columns[kind]]
        united = unify([dict.fromkeys(REQUIRED[kind], Column()), *schemas])
        columns = {
            name: column for name, column in united.items() if name.lower() not in skipped and column.item != "none"
        }
        by_lower = [{name.lower(): column for name, column in schema.items()} for schema in schemas]
        types = {name: {schema[name.lower()] for schema in by_lower if name.lower() in schema} for name in columns}
        return cls(kind, columns, types)

    @property
    def ids(self) -> tuple[str, ...]:
        """The columns that mappings rewrite."""
        return ("id",) if self.kind == "nodes" else ENDS

    def comparable(self, rows: Rows) -> Rows:
        """The rows with the compared columns and the `_ORIGINS`, each in its normal form."""
        values = {
            name: self._normal(name, rows.value(name)) if rows.has(name) else sql.NULL_TEXT for name in self.columns
        }
        values |= sql.filled(_ORIGINS[self.kind], rows.columns)
        return Rows(f"select {', '.join(LOCATION)}, {sql.select_list(values)} from {rows.relation} as t", tuple(values))

    def rough(self, rows: ComparedRows) -> str:
        """A quick hash that finds unchanged rows. It does not sort lists, so it may differ for rows that are equal."""
        parts = []
        for position, (name, column) in enumerate(self.columns.items()):
            as_it_stands = column.is_list and all(held.is_list for held in self.types[name])
            # The position tells which values are null, where a hash skips those.
            value = rows.value(name)
            normal = value if self._is_nested(name) else self._normal(name, value)
            parts += [str(position), rows.items(name) if as_it_stands else normal]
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

    def shown(self, name: str, value: str) -> str:
        """A comparable value for people to read. Numbers are compared as doubles, which end a whole one with `.0`."""
        ending = sql.text(rf"\.0({ITEM_SEPARATOR}|$)")
        return rf"regexp_replace({value}, {ending}, '\1', 'g')" if self._has_numbers(name) else value

    def _has_numbers(self, name: str) -> bool:
        is_float = any(held.item == "float" for held in self.types[name])
        return is_float or biolink.SLOT_TYPES.get(name) in ("float", "integer")

    def _is_nested(self, name: str) -> bool:
        return any(held.item == "json" for held in self.types[name])

    def _normal(self, name: str, value: str) -> str:
        types = self.types[name]
        # An older release holds Biolink's typed slots as text, and so does one in which some value does not fit.
        items = {held.item for held in types} | {biolink.SLOT_TYPES.get(name)}
        has_numbers = self._has_numbers(name)
        if name == "negated":
            return sql.case([(sql.one_of(f"lower({value})", (*slots.TRUE_WORDS, "not")), "'true'")])
        if self._is_nested(name):
            value = f"comparable_json({value})"
        elif "boolean" in items:
            value = _boolean(value)
        if not self.columns[name].is_list:
            return _number(value) if has_numbers else value
        if not (self._is_nested(name) or all(held.is_list for held in types)):
            value = f"replace({value}, '|', {sql.SEPARATOR})"
        if has_numbers:
            return sql.stored(f"list_transform({sql.items(value)}, lambda x: {_number('x')})")
        # The order of numbers, such as the bounds of an interval, is part of what they say. So it is in an edge's own
        # lists, whose items may pair up with those of another.
        is_own_list = self.kind == "edges" and not (name in slots.LISTS or biolink.is_qualifier(name))
        return value if "integer" in items or is_own_list else sql.as_set(value)


def _boolean(value: str) -> str:
    value = f"lower({value})"
    return sql.case(
        [(sql.one_of(value, slots.TRUE_WORDS), "'true'"), (sql.one_of(value, slots.FALSE_WORDS), "'false'")], value
    )


def _number(value: str) -> str:
    """One spelling for each number. Those that a double would round keep their digits."""
    is_exact = f"regexp_matches({value}, {sql.text(_BEYOND_DOUBLE)})"
    return sql.case([(is_exact, value)], f"coalesce(cast(try_cast({value} as double) as text), {value})")
