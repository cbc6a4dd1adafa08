"""What edge rows must agree on to merge."""

from collections.abc import Mapping
from dataclasses import dataclass

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column
from kgmerge_assets.rules.direction import SYMMETRIC, turned, with_mirrors
from kgmerge_assets.rules.endpoints import TRIPLE
from kgmerge_assets.settings.merge_settings import EdgeMergeSettings

ALL_KNOWLEDGE_SOURCES = "primary_knowledge_sources"


def is_provenance(name: str) -> bool:
    """Whether a column tells where a row came from, and not what it says."""
    return name in ("id", "file_source", "provided_by") or name.lower().startswith("original_")


def is_in_statement(name: str) -> bool:
    return name in (*TRIPLE, "negated", "primary_knowledge_source") or biolink.is_qualifier(name)


@dataclass(frozen=True)
class EdgeKey:
    """The columns that can keep edges apart. A list among them that is no qualifier counts only beside numbers."""

    columns: dict[str, Column]
    either_direction: bool = False

    @classmethod
    def of(
        cls, columns: Mapping[str, Column], settings: EdgeMergeSettings, either_direction: bool = False
    ) -> "EdgeKey":
        ignored = {name.lower() for name in settings.ignore} - set(TRIPLE)

        def counts(name: str) -> bool:
            if name.lower() in ignored or is_provenance(name):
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
        parts = {name: self._part(name, value) for name, value in values.items()}
        if "publications" in parts and self.columns["publications"].is_list:
            others = [value for name, value in values.items() if name not in (*TRIPLE, "negated", "publications")]
            measured = sql.any_of(map(sql.holds_numbers, others))
            as_set = sql.case([(measured, sql.as_set(values["publications"]))])
            parts["publications"] = f"coalesce({parts['publications']}, {as_set})"
        return parts

    def exact(self, edges: Rows) -> str:
        """The key as text. Nulls leave no trace, so other sources' columns do not change it."""
        named = (f"{sql.text(name.lower() + '=')} || {_escaped(part)}" for name, part in self.parts(edges).items())
        return f"concat_ws(chr(30), {', '.join(named)})"

    def _values(self, edges: Rows) -> dict[str, str]:
        if not self.either_direction:
            return {name: sql.name(name) for name in self.columns if edges.has(name)}
        # A qualified predicate has a direction, even on a symmetric one.
        undirected = f"{sql.one_of('predicate', SYMMETRIC)} and {edges.value('qualified_predicate')} is null"
        return turned(edges, self.columns, f"subject > object and {undirected}")

    def _part(self, name: str, value: str) -> str:
        if name == "negated":
            return f"nullif({value}, 'false')"
        if not self.columns[name].is_list:
            return value
        return sql.as_set(value) if biolink.is_qualifier(name) else sql.case([(sql.holds_numbers(value), value)])


def _escaped(part: str) -> str:
    return f"replace({part}, chr(30), chr(30) || chr(30))"
