"""Settings for what is published: `gates:`, `exports:`, `releases:` and `editions:`."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from kgmerge_assets.model.errors import suggestion
from kgmerge_assets.model.export_formats import EXPORT_FORMATS, format_class, format_names, format_plugins
from kgmerge_assets.settings.base import Location, Many, Model, PublicText, listed
from kgmerge_assets.settings.graph_settings import EdgeMergeSettings, Filter, OptionalClosure
from kgmerge_assets.settings.identity_settings import MappingSettings
from kgmerge_assets.settings.table_settings import DerivedTables, UserQuery
from kgmerge_assets.system.remote import stays_inside, without_credentials

# The rules that have a table of their own in the report.
BiolinkFinding = Literal[
    "unknown_categories",
    "unknown_predicates",
    "domain_and_range",
    "unexpected_prefixes",
    "missing_provenance",
    "deprecated_ends",
    "contradictions",
]
# The rules of `kgmerge check`, gravest first.
ErrorRule = Literal[
    "unreadable_files",
    "unusable_rows",
    "malformed_ids",
    "missing_nodes",
    "missing_categories",
    "unknown_categories",
    "unknown_predicates",
    "unknown_associations",
    "enum_values",
    "wrong_types",
    "several_values",
    "malformed_sources",
]
WarningRule = Literal[
    "domain_and_range",
    "association_classes",
    "missing_provenance",
    "repeated_ids",
    "required_slots",
    "discouraged_terms",
    "noncanonical_predicates",
    "unexpected_prefixes",
    "unknown_prefixes",
    "unlisted_sources",
    "unknown_columns",
    "unjudged_values",
]
RULE_GROUPS = {"errors": get_args(ErrorRule), "warnings": get_args(WarningRule)}
Rule = Literal[ErrorRule, WarningRule, BiolinkFinding]
# A category or predicate, which may be written without `biolink:`.
Term = Annotated[str, AfterValidator(lambda term: term if ":" in term else f"biolink:{term}")]
Severity = Literal["warn", "block"]
_SEVERITY = "`warn` publishes the build with a warning, and `block` keeps the old release."


class Gate(Model):
    """What all gates have."""

    severity: Severity = Field(default="block", description=_SEVERITY)


class FractionGate(Gate):
    """A limit on a fraction of each source's rows. A plain number stands for `share`."""

    severity: Severity = Field(default="warn", description=_SEVERITY)
    share: float = Field(ge=0, le=1, description="The limit, from 0 to 1.")

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, given: object) -> object:
        return {"share": given} if type(given) in (int, float) else given


class DanglingGate(FractionGate):
    """Settings under `gates.dangling`."""

    share: float = Field(
        default=0.5, ge=0, le=1, description="The largest share of a source's edges that pruning may take."
    )


class DropGate(FractionGate):
    """Settings under `gates.drop`."""

    share: float = Field(default=0.2, ge=0, le=1, description="Fails when a source has shrunk by this share or more.")
    baseline: Annotated[str, AfterValidator(without_credentials)] | None = Field(
        default=None,
        description="Another release to compare with: a version, a path or a URL.",
    )


class LeastCounts(Model):
    """The rows that one source must bring into the graph."""

    nodes: int = Field(default=0, ge=0, description="The fewest node rows.")
    edges: int = Field(default=0, ge=0, description="The fewest edge rows.")


class LeastCountsGate(Gate):
    """Settings under `gates.least_counts`."""

    sources: dict[str, LeastCounts] = Field(description="The least counts, by source.")


class RequiredFieldsGate(Gate):
    """Settings under `gates.required_fields`."""

    nodes: Many[str] = Field(default=(), description="Columns that every node row of the inputs must fill.")
    edges: Many[str] = Field(default=(), description="Columns that every edge row of the inputs must fill.")


class AcceptedPattern(Model):
    """An entry under `gates.biolink.accept`. A finding matches if it agrees on every key that is given."""

    reason: str = Field(min_length=1, description="Why the team lives with it.")
    finding: Many[Rule] = Field((), description="The rule.")
    source: Many[str] = Field((), description="The source of the rows.")
    subject: Many[str] = Field((), description="The subject's category.")
    predicate: Many[str] = Field((), description="The predicate.")
    object: Many[str] = Field((), description="The object's category.")
    category: Many[str] = Field((), description="The node's or the edge's own category.")
    prefix: Many[str] = Field((), description="The prefix of the id.")
    column: Many[str] = Field((), description="The column.")
    value: Many[str] = Field((), description="The value in that column.")

    @property
    def conditions(self) -> dict[str, tuple[str, ...]]:
        return {key: values for key, values in self if key != "reason" and values}

    @model_validator(mode="after")
    def _is_a_pattern(self) -> Self:
        if not self.conditions:
            raise ValueError("this would accept everything. Add a key such as `predicate`, `column` or `finding`.")
        return self


class BiolinkGate(Gate):
    """Settings under `gates.biolink`."""

    findings: Many[Literal[Rule, "errors", "warnings"]] = Field(
        default=("unknown_categories", "unknown_predicates", "domain_and_range"),
        description="The rules that count. `errors` and `warnings` stand for all rules of that kind.",
    )
    most: int = Field(default=0, ge=0, description="How many of each are let through.")
    accept: Many[AcceptedPattern] = Field((), description="Patterns that are counted apart, and fail nothing.")
    new_only: bool = Field(False, description="Fail only on patterns that the last release did not have.")


class WantedNodes(Model):
    """Settings under `gates.must_have.nodes`. A plain list stands for `ids`."""

    ids: Many[str] = Field((), description="Ids that must be nodes.")
    file: Location | None = Field(None, description="A table with more of them.")
    column: str = Field("id", description="The table's column of ids.")
    share: float = Field(1, ge=0, le=1, description="The fraction of them that must be nodes.")

    @model_validator(mode="before")
    @classmethod
    def _from_ids(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"ids": given}


class MustHaveGate(Gate):
    """Settings under `gates.must_have`."""

    nodes: WantedNodes | None = Field(None, description="Nodes that the graph must have.")
    edges: tuple[tuple[str, Term, str], ...] = Field((), description="Each a subject, a predicate and an object.")


class EdgeType(Model):
    """A kind of edge that a source may give. Each term stands for those below it too."""

    subject: Many[Term] = Field(description="The subject's categories.")
    predicate: Many[Term] = Field(description="The predicates.")
    object: Many[Term] = Field(description="The object's categories.")


def _types_or_guide(given: Any) -> Any:
    is_file = isinstance(given, str) or (isinstance(given, dict) and "file" in given)
    return Location.model_validate(given) if is_file else tuple(map(EdgeType.model_validate, listed(given)))


class EdgeTypesGate(Gate):
    """Settings under `gates.edge_types`. The sources may stand directly beside `severity`."""

    sources: dict[str, Annotated[Location | tuple[EdgeType, ...], BeforeValidator(_types_or_guide)]] = Field(
        description="By source: its edge types, or the path of its Translator ingest guide."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_sources(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "sources" in given:
            return given
        sources = {name: types for name, types in given.items() if name != "severity"}
        return {"sources": sources, "severity": given.get("severity", "block")}


class QueryGate(Gate, UserQuery):
    """An entry under `gates.queries`, which fails if it returns rows."""


class GateSettings(Model):
    """Settings under `gates:`. `null` turns a gate off."""

    dangling: DanglingGate | None = Field(default_factory=DanglingGate, description="Edges lost to pruning.")
    drop: DropGate | None = Field(default_factory=DropGate, description="Rows lost since the last release.")
    least_counts: LeastCountsGate | None = Field(default=None, description="Rows that sources must bring.")
    required_fields: RequiredFieldsGate | None = Field(default=None, description="Columns that rows must fill.")
    biolink: BiolinkGate | None = Field(default=None, description="Validity by the Biolink Model.")
    qc_expect: str | None = Field(default=None, description="The path of a file like Monarch's `qc_expect.yaml`.")
    must_have: MustHaveGate | None = Field(default=None, description="Nodes and edges that must be in the graph.")
    edge_types: EdgeTypesGate | None = Field(default=None, description="The kinds of edges that sources may give.")
    queries: dict[str, QueryGate] = Field(default={}, description="Queries that must return no rows, by name.")

    @field_validator("queries")
    @classmethod
    def _can_name_checks(cls, queries: dict[str, QueryGate]) -> dict[str, QueryGate]:
        if unfit := [name for name in queries if not re.fullmatch(r"[A-Za-z0-9_]+", name)]:
            raise ValueError(f"'{unfit[0]}' cannot name a check. Use letters, digits and '_'.")
        return queries

    @field_validator("qc_expect")
    @classmethod
    def _is_a_path(cls, file: str | None) -> str | None:
        if file and "://" in file:
            raise ValueError("this is a path, not a URL. Download the file into the project's folder.")
        return file


def _known_format(name: str) -> str:
    if name not in EXPORT_FORMATS and name not in format_plugins():
        *others, last = map(repr, format_names())
        raise ValueError(f"Input should be {', '.join(others)} or {last}")
    return name


Format = Annotated[str, AfterValidator(_known_format)]


def _inside_the_release(filename: str) -> str:
    if not stays_inside(filename) or "/." in f"/{filename}" or not filename.isprintable():
        raise ValueError(f"'{filename}' is no name inside the output folder. Write one like `merged-kg`.")
    return filename


FileName = Annotated[str, AfterValidator(_inside_the_release)]


class Destination(Model):
    """An entry under `exports.destinations`: a format's files, named as kgx names them."""

    format: Literal["tsv", "jsonl", "parquet", "nt"] = Field(description="One of `exports.formats`.")
    filename: FileName = Field(description="The start of the files' names. For `nt`, the whole name of its one file.")
    compression: Literal["gz", "tar", "tar.gz"] | None = Field(None, description="Gzip each file, or archive them.")

    @property
    def is_archive(self) -> bool:
        return self.compression in ("tar", "tar.gz")

    @model_validator(mode="after")
    def _triples_are_one_file(self) -> Self:
        if self.format == "nt" and self.is_archive:
            raise ValueError("an `nt` destination is one file. Give it `compression: gz`, or none.")
        return self


class KgxStatsSettings(Model):
    """Settings under `exports.kgx_stats`: the arguments of kgx's `generate_graph_stats`."""

    filename: FileName = Field("merged_graph_stats.yaml", description="The file's name.")
    graph_name: str | None = Field(None, description="The name inside the file. By default, the project's.")
    node_facet_properties: Many[str] = Field((), description="Columns by whose values nodes are also counted.")
    edge_facet_properties: Many[str] = Field((), description="Columns by whose values edges are also counted.")


class TrainingSettings(Model):
    """Settings under `exports.training`."""

    predicates: Many[str] = Field((), description="The predicates to hold out. By default, all but the hierarchy's.")
    valid: float = Field(0.1, ge=0, lt=1, description="The share of their pairs of nodes that is drawn for `valid`.")
    test: float = Field(0.1, gt=0, lt=1, description="The share of their pairs of nodes that is drawn for `test`.")
    seed: int = Field(0, description="Another seed gives other splits.")
    new_since: str | None = Field(
        None, min_length=1, description="A kept release's version. `test` is then the pairs that it lacked."
    )
    entailed: Literal["keep", "drop"] = Field(
        "keep", description="`drop` removes the test triples that follow from `train` through `subclass_of`."
    )
    _is_inherited: bool = False

    @property
    def is_inherited(self) -> bool:
        """Whether an edition has these from the project, whose own graph shows that the `predicates` exist."""
        return self._is_inherited

    def inherited(self) -> Self:
        copy = self.model_copy()
        copy._is_inherited = True
        return copy

    @property
    def test_share(self) -> float:
        return 0 if self.new_since else self.test

    @model_validator(mode="after")
    def _shares_can_be_met(self) -> Self:
        if self.new_since and self.test != TrainingSettings.model_fields["test"].default:
            raise ValueError("`new_since` and `test` both choose the test set. Keep one.")
        if self.valid + self.test_share >= 1:
            raise ValueError("the shares `valid` and `test` leave nothing for `train`. Their sum must be less than 1.")
        return self


class ExportSettings(Model):
    """A built-in format that has settings gets a field of its own name here."""

    formats: Many[Format] = Field(("tsv",), description="The formats to publish beside the database.")
    archive: bool = Field(False, description="Put the KGX node and edge files into `NAME.tar`.")
    compress: bool = Field(False, description="Write `NAME.tar.gz` instead. This implies `archive`.")
    per_source: bool = Field(
        False, description="Also publish each source's rows, as `sources/SOURCE_nodes.EXT` and `SOURCE_edges.EXT`."
    )
    database: bool = Field(True, description="Publish the DuckDB file. With `false`, its tables are Parquet files.")
    destinations: Many[Destination] = Field((), description="Other names and compressions for formats' files.")
    kgx_stats: KgxStatsSettings = Field(
        default_factory=KgxStatsSettings.model_construct, description="What the format `kgx_stats` counts."
    )
    training: TrainingSettings = Field(
        default_factory=TrainingSettings.model_construct, description="How the format `training` splits the graph."
    )
    options: dict[str, dict[str, Any]] = Field(
        {}, description="The settings of each format that a plug-in adds, by its name."
    )

    def of_format(self, name: str) -> BaseModel | None:
        """A format's own settings, if it has any."""
        if name in EXPORT_FORMATS:
            return getattr(self, name, None)
        model: type[BaseModel] | None = format_class(name).options_model
        given, fields = self.options.get(name, {}), model.model_fields if model else {}
        known = [field.alias or key for key, field in fields.items()]
        for key in given:
            if key not in known:
                raise ValueError(f"the format '{name}' has no option '{key}'.{suggestion(key, known)}")
        try:
            return model.model_validate(given) if model else None
        except ValidationError as error:
            problem = error.errors()[0]
            path = ".".join(map(str, ("options", name, *problem["loc"])))
            raise ValueError(f"{path}: {problem['msg'].removeprefix('Value error, ')}") from None

    @model_validator(mode="after")
    def _options_are_valid(self) -> Self:
        for name in self.options:
            if name not in format_plugins():
                hint = suggestion(name, format_plugins())
                raise ValueError(f"'options' has settings for '{name}', which no installed plug-in adds.{hint}")
        for name in (*self.options, *self.formats):
            self.of_format(name)
        return self

    @model_validator(mode="after")
    def _formats_are_listed(self) -> Self:
        for destination in self.destinations:
            if destination.format not in self.formats:
                raise ValueError(f"a destination has the format {destination.format}. Add that to `formats`.")
        return self

    @model_serializer(mode="wrap")
    def _without_unset_formats(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A withdrawn release may be recognised by its manifest's settings, which a new format must not change."""
        unset = {"options", "destinations", *EXPORT_FORMATS} - self.model_fields_set
        return {key: value for key, value in dump(self).items() if key not in unset}


class ReleaseSettings(Model):
    """The history of releases."""

    keep: int | Literal["all"] = Field(
        default=3, description="How many dated releases are kept, the current one included, or `all`."
    )

    @field_validator("keep", mode="before")
    @classmethod
    def _is_a_count(cls, given: object) -> object:
        if given != "all" and not (str(given).isdecimal() and int(str(given)) > 0):
            raise ValueError("write a whole number from 1 up, or `all`.")
        return given


Dangling = Literal["prune", "keep", "placeholders"]
Singletons = Literal["keep", "remove"]
_REPLACES = "Replaces the project's."


class EditionSettings(Model):
    """Another graph from the project's sources. A key that is not given is as in the project."""

    exclude_sources: Many[str] = Field((), description="Sources that it leaves out.")
    licenses: Many[str] = Field((), min_length=1, description="Take only the data that has one of these licences.")
    filters: Many[Filter] = Field((), description="Filters that follow the project's.")
    mappings: Many[MappingSettings] = Field((), description=_REPLACES)
    edge_merge: EdgeMergeSettings = Field(default_factory=EdgeMergeSettings, description=_REPLACES)
    dangling: Dangling = Field("prune", description=_REPLACES)
    singletons: Singletons = Field("keep", description=_REPLACES)
    gates: GateSettings = Field(default_factory=GateSettings, description=_REPLACES)
    exports: ExportSettings = Field(default_factory=ExportSettings.model_construct, description=_REPLACES)
    closure: OptionalClosure = Field(None, description=_REPLACES)
    derived: DerivedTables = Field({}, description=_REPLACES)
    description: PublicText | None = Field(None, description=_REPLACES)
    license: PublicText | None = Field(None, description=_REPLACES)
    url: PublicText | None = Field(None, description=_REPLACES)

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The defaults above never apply, so a manifest must not show them."""
        return {key: value for key, value in serialize(self).items() if key in self.model_fields_set}

    @property
    def replacements(self) -> dict[str, Any]:
        """The project's settings that it replaces, with their values."""
        return {key: getattr(self, key) for key in self.model_fields_set - {"exclude_sources", "licenses", "filters"}}
