"""What edge rows must agree on to merge."""

from collections.abc import Mapping
from dataclasses import dataclass

from kgmerge_assets import biolink
from kgmerge_assets.model import slots, sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import JSON_MARK, TRIPLE, Column
from kgmerge_assets.model.typed import comparable, holds_typed
from kgmerge_assets.rules.direction import symmetric_predicates, turned, with_mirrors
from kgmerge_assets.settings.graph_settings import EdgeMergeSettings

ALL_KNOWLEDGE_SOURCES = slots.ALL_PRIMARY_SOURCES


def is_provenance(name: str) -> bool:
    """Whether a column tells where a row came from, and not what it says."""
    return name in ("id", "file_source", "provided_by") or name.lower().startswith("original_")


def is_in_statement(name: str) -> bool:
    return name in (*TRIPLE, "negated", "primary_knowledge_source") or biolink.is_qualifier(name)


def is_united(name: str, column: Column) -> bool:
    """Whether a column is one of Biolink's lists of text or ids, which merged edges unite."""
    return column.is_list and name in slots.LISTS and not (biolink.is_qualifier(name) or name in biolink.SLOT_TYPES)


@dataclass(frozen=True)
class EdgeKey:
    """The columns that can keep edges apart. One that `is_united` does so only where it holds more than text."""

    columns: dict[str, Column]
    either_direction: bool = False

    @classmethod
    def of(
        cls, columns: Mapping[str, Column], settings: EdgeMergeSettings, either_direction: bool = False
    ) -> "EdgeKey":
        ignored = {name.lower() for name in settings.ignore} - set(TRIPLE)

        def counts(name: str) -> bool:
            if name.lower() in ignored or is_provenance(name) or name == slots.NESTED_SOURCES:
                return False
            if settings.key == "triple":
                # An assertion and its denial are never one edge.
                return name in (*TRIPLE, "negated")
            return settings.key != "statement" or is_in_statement(name)

        present = {name: column for name, column in columns.items() if column.item != "none" or name in TRIPLE}
        present = with_mirrors(present) if either_direction else present
        return cls({name: present[name] for name in sorted(present, key=str.lower) if counts(name)}, either_direction)

    def coarse(self) -> str:
        """A hash over `edge_hashes` that is equal wherever the key is. It finds the few rows worth comparing."""
        if self.either_direction:
            return "hash(least(subject, object), predicate, greatest(subject, object))"
        return "hash(subject, predicate, object)"

    def parts(self, edges: Rows) -> dict[str, str]:
        """For each column, a value that is equal for rows that agree on it."""
        values = self._values(edges)
        parts = {name: part for name, value in values.items() if (part := self._part(name, value))}
        if "publications" in values and (column := self.columns["publications"]).is_list:
            others = (name for name in parts if name not in (*TRIPLE, "negated", "publications"))
            measured = sql.any_of(self._holds_numbers(name, values[name]) for name in others)
            as_set = sql.case([(measured, sql.as_set(comparable(values["publications"], column)))])
            parts["publications"] = f"coalesce({parts['publications']}, {as_set})" if column.marked else as_set
        return {name: parts[name] for name in values if name in parts}

    def exact(self, edges: Rows) -> str:
        """The key as text. Nulls leave no trace, so other sources' columns do not change it."""
        named = (f"{sql.text(name.lower() + '=')} || {_escaped(part)}" for name, part in self.parts(edges).items())
        return f"concat_ws(chr(30), {', '.join(named)})"

    def _values(self, edges: Rows) -> dict[str, str]:
        if not self.either_direction:
            return {name: sql.name(name) for name in self.columns if edges.has(name)}
        # A qualified predicate has a direction, even on a symmetric one.
        qualified = edges.value("qualified_predicate")
        undirected = f"{sql.one_of('predicate', symmetric_predicates())} and {qualified} is null"
        return turned(edges, self.columns, f"subject > object and {undirected}")

    def _part(self, name: str, value: str) -> str | None:
        column = self.columns[name]
        if name == "negated":
            return f"nullif({value}, 'false')"
        if is_united(name, column):
            return sql.case([(holds_typed(value), comparable(value, column))]) if column.marked else None
        value = comparable(value, column)
        return sql.as_set(value) if column.is_list and biolink.is_qualifier(name) else value

    def _holds_numbers(self, name: str, value: str) -> str:
        """A TSV's own columns have no types, so there text that reads as a number counts as one."""
        column = self.columns[name]
        if not column.marked:
            return sql.holds_numbers(value)
        typed = f"coalesce(regexp_matches({value}, {sql.text(JSON_MARK + '[-0-9]')}), false)"
        return typed if is_united(name, column) else sql.any_of([typed, sql.holds_numbers(sql.unterminated(value))])


def _escaped(part: str) -> str:
    return f"replace({part}, chr(30), chr(30) || chr(30))"
