"""Settings that shape the graph: `filters:`, `edge_merge:`, `biolink:` and `closure:`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kgmerge_assets import biolink
from kgmerge_assets.model.errors import suggestion
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.settings.base import Location, Many, Model, listed

SUBCLASS_OF = "rdfs:subClassOf"
PART_OF = "BFO:0000050"
# The hierarchy's predicates, with their names in the `closure` table. Any other has Biolink's name there.
RELATIONS = {"subclass_of": SUBCLASS_OF, "part_of": PART_OF}


def _biolink_predicate(predicate: str) -> str:
    name = {curie: name for name, curie in RELATIONS.items()}.get(predicate, predicate.removeprefix("biolink:"))
    if f"biolink:{name}" not in biolink.PREDICATES:
        hint = suggestion(name, [curie.removeprefix("biolink:") for curie in biolink.PREDICATES])
        raise ValueError(f"'{predicate}' is no predicate of Biolink {biolink.VERSION}.{hint}")
    return name


# Without `biolink:`, whichever way it is written.
Predicate = Annotated[str, AfterValidator(_biolink_predicate)]


class Match(Model):
    """Rows for which all the given conditions hold."""

    source: Many[str] | None = Field(None, description="The row comes from one of these sources.")
    column: str | None = Field(None, description="The column that `values` is about.")
    values: Many[str] | None = Field(None, description="The column, or an item of it, is one of these.")
    category: Many[str] | None = Field(None, description="The row has one of these categories.")
    predicate: Many[str] | None = Field(None, description="The edge has one of these predicates.")
    descendants: bool = Field(True, description="Whether categories and predicates include their descendants.")
    prefix: Many[str] | None = Field(
        None, description="The node's id, or an end of the edge, has one of these prefixes, in any letter case."
    )
    under: Many[str] | None = Field(
        None, description="The node, or an end of the edge, is one of these terms or lies below it."
    )
    via: Many[Predicate] | None = Field(
        None, description="What `under` follows beside `subclass_of`. By default, the closure's predicates."
    )
    sql: str | None = Field(None, description="A SQL condition on the row, with columns typed as in the release.")

    @model_validator(mode="before")
    @classmethod
    def _booleans_as_text(cls, given: Any) -> Any:
        if isinstance(given, dict) and "values" in given:
            values = listed(given["values"])
            return given | {"values": [str(value).lower() if isinstance(value, bool) else value for value in values]}
        return given

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.column is None) != (self.values is None):
            raise ValueError("`column` and `values` go together.")
        if empty := sorted(key for key in self.conditions if not getattr(self, key)):
            raise ValueError(f"`{empty[0]}` is empty. Fill it in, or remove it.")
        if self.via is not None and not self.under:
            raise ValueError("`via` says what `under` follows. Add `under`, or remove it.")
        if not self.conditions:
            raise ValueError("give a condition: source, column and values, category, predicate, prefix, under or sql.")
        return self

    @property
    def conditions(self) -> set[str]:
        return set(self.model_dump(exclude_none=True)) - {"descendants", "via"}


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
    drop_patterns: Many[Pattern] | None = Field(
        None,
        description="Remove the edges that fit any pattern. Narrower terms fit too, and a part left out fits anything.",
    )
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
        """Each category and predicate that it names, as the kind of row, the column and the term."""
        named: list[tuple[Kind, str, str | None]] = []
        if self.match:
            named += [(self.kind, "category", term) for term in self.match.category or ()]
            named += [(self.kind, "predicate", term) for term in self.match.predicate or ()]
        for pattern in self.drop_patterns or ():
            named += [("nodes", "category", pattern.subject), ("nodes", "category", pattern.object)]
            named.append(("edges", "predicate", pattern.predicate))
        return [(kind, column, term) for kind, column, term in named if term]

    @property
    def needs_whole_graph(self) -> bool:
        return bool(self.drop_less_specific or self.min_component_size or self.min_degree or self.under)


class EdgeMergeSettings(Model):
    """Settings under `edge_merge:`."""

    key: Literal["all", "statement", "triple", "none"] = Field(
        default="all",
        description="What edges must agree on: `all` their findings, the `statement` with its qualifiers and primary "
        "source, or the `triple`. With `none`, nothing merges.",
    )
    ignore: Many[str] = Field(default=(), description="Columns that never keep edges apart.")


class OwnTerms(Model):
    """Settings under `biolink.extend`. Each entry is a term, a prefix such as `METPO`, or a start such as `lab_*`."""

    predicates: Many[str] = Field((), description="Predicates that the model lacks, and the graph may use.")
    categories: Many[str] = Field((), description="Categories that the model lacks, and the graph may use.")
    columns: Many[str] = Field((), description="Columns that the model lacks, and the graph may use.")


class BiolinkSettings(Model):
    """Settings under `biolink:`."""

    model: Location | None = Field(default=None, description="The model's YAML, in place of the shipped version.")
    infores: Location | None = Field(default=None, description="The catalog that must list each knowledge source.")
    extend: OwnTerms = Field(default_factory=OwnTerms.model_construct, description="The team's own terms.")
    specific_category_first: bool = Field(
        default=False, description="Sort each node's categories, most specific first."
    )
    canonical_predicates: bool = Field(default=False, description="Reverse edges that have an inverse predicate.")
    merge_symmetric: bool = Field(
        default=False, description="Let edges with a symmetric predicate merge in either direction."
    )


class ClosureSettings(Model):
    """The closure of the graph's hierarchy, and what the denormalized tables hold."""

    predicates: Many[Predicate] = Field(
        ("subclass_of",), min_length=1, description="What it follows, such as `subclass_of`, `part_of` and `regulates`."
    )
    file: Location | None = Field(None, description="A closure that a reasoner made, to use in place of the edges.")
    edge_fields: Many[str] = Field(
        ("subject", "object"), description="Edge columns whose nodes' labels, categories and ancestors are added."
    )
    label_fields: Many[str] = Field((), description="Edge columns whose nodes' labels and categories are added.")
    node_fields: Many[Predicate] = Field(
        ("has_phenotype",), description="Predicates whose objects, and their ancestors, are listed for each node."
    )
    max_rows: int = Field(250_000_000, ge=1, description="A larger closure is refused.")

    @model_validator(mode="after")
    def _has_no_repeats(self) -> Self:
        for names in ((*self.edge_fields, *self.label_fields), self.node_fields, self.predicates):
            lower = [name.lower() for name in names]
            if repeated := [name for name in lower if lower.count(name) > 1]:
                raise ValueError(f"'{repeated[0]}' is listed twice. Keep one.")
        return self

    @model_validator(mode="after")
    def _file_is_a_file(self) -> Self:
        if self.file and self.file.table:
            raise ValueError("`file` is a path or a URL, not a table.")
        return self


def _switched(given: Any) -> Any:
    return {} if given is True else None if given is False else given


# Also takes `true` for the defaults, and `false` for no closure.
OptionalClosure = Annotated[ClosureSettings | None, BeforeValidator(_switched)]
