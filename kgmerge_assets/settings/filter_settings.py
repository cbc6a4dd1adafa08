"""Settings under `filters:`."""

from typing import Any, Self

from pydantic import Field, model_validator

from kgmerge_assets.model.schema import Kind
from kgmerge_assets.settings.strict_model import Many, Model


class Match(Model):
    """Rows for which all the given conditions hold."""

    source: Many[str] | None = Field(None, description="The row comes from one of these sources.")
    column: str | None = Field(None, description="The column that `values` is about.")
    values: Many[str] | None = Field(None, description="The column, or an item of it, is one of these.")
    category: Many[str] | None = Field(None, description="The row has one of these categories.")
    predicate: Many[str] | None = Field(None, description="The edge has one of these predicates.")
    descendants: bool = Field(True, description="Whether categories and predicates include their descendants.")
    prefix: Many[str] | None = Field(
        None, description="The node's id, or an end of the edge, has one of these prefixes."
    )
    under: Many[str] | None = Field(
        None, description="The node, or an end of the edge, is one of these terms or below it by `subclass_of`."
    )
    sql: str | None = Field(None, description="A SQL condition on the row, with columns typed as in the release.")

    @model_validator(mode="before")
    @classmethod
    def _booleans_as_text(cls, given: Any) -> Any:
        if isinstance(given, dict) and "values" in given:
            values = given["values"] if isinstance(given["values"], list | tuple) else [given["values"]]
            return given | {"values": [str(each).lower() if isinstance(each, bool) else each for each in values]}
        return given

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.column is None) != (self.values is None):
            raise ValueError("`column` and `values` go together.")
        if empty := sorted(key for key in self.conditions if not getattr(self, key)):
            raise ValueError(f"`{empty[0]}` is empty. Fill it in, or remove it.")
        if not self.conditions:
            raise ValueError("give a condition: source, column and values, category, predicate, prefix, under or sql.")
        return self

    @property
    def conditions(self) -> set[str]:
        return set(self.model_dump(exclude_none=True)) - {"descendants"}


class Pattern(Model):
    """Edges from one category to another. A part that is left out matches anything; descendants match too."""

    subject: str | None = Field(None, description="A category of the edge's subject.")
    predicate: str | None = Field(None, description="The edge's predicate.")
    object: str | None = Field(None, description="A category of the edge's object.")

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not (self.subject or self.predicate or self.object):
            raise ValueError("this pattern would match every edge. Give a subject, a predicate or an object.")
        return self


class Filter(Model):
    """One named rule that removes rows."""

    name: str = Field(description="Shown with every row that the filter removes.")
    keep_nodes: Match | None = Field(None, description="Remove the nodes that do not match.")
    drop_nodes: Match | None = Field(None, description="Remove the nodes that match.")
    keep_edges: Match | None = Field(None, description="Remove the edges that do not match.")
    drop_edges: Match | None = Field(None, description="Remove the edges that match.")
    drop_patterns: Many[Pattern] | None = Field(None, description="Remove the edges that match any pattern.")
    drop_less_specific: bool | None = Field(None, description="Remove an edge if a narrower predicate links its ends.")
    min_component_size: int | None = Field(None, ge=1, description="Remove connected components with fewer nodes.")
    min_degree: int | None = Field(None, ge=1, description="Remove nodes with fewer edges, in one pass.")
    exempt: Many[str] = Field((), description="Sources whose rows this filter leaves alone.")

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        rules = [key for key in type(self).model_fields if key not in ("name", "exempt")]
        if sum(getattr(self, rule) is not None for rule in rules) != 1:
            raise ValueError(f"a filter has exactly one of: {', '.join(rules)}.")
        if self.kind == "nodes" and self.match and self.match.predicate:
            raise ValueError("nodes have no predicate. Use `keep_edges` or `drop_edges`.")
        return self

    @property
    def match(self) -> Match | None:
        return self.keep_nodes or self.drop_nodes or self.keep_edges or self.drop_edges

    @property
    def under(self) -> tuple[str, ...]:
        return (self.match and self.match.under) or ()

    @property
    def keeps(self) -> bool:
        return bool(self.keep_nodes or self.keep_edges)

    @property
    def kind(self) -> Kind:
        return "nodes" if self.keep_nodes or self.drop_nodes or self.min_component_size or self.min_degree else "edges"

    @property
    def terms(self) -> list[tuple[Kind, str, str]]:
        """Each category and predicate that it names, after the kind of row and the column that would hold it."""
        named: list[tuple[Kind, str, str | None]] = []
        if self.match:
            named += [(self.kind, "category", term) for term in self.match.category or ()]
            named += [(self.kind, "predicate", term) for term in self.match.predicate or ()]
        for each in self.drop_patterns or ():
            named += [("nodes", "category", each.subject), ("nodes", "category", each.object)]
            named.append(("edges", "predicate", each.predicate))
        return [(kind, column, term) for kind, column, term in named if term]

    @property
    def needs_whole_graph(self) -> bool:
        return bool(self.drop_less_specific or self.min_component_size or self.min_degree or self.under)
