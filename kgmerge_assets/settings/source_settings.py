"""Settings of one entry under `sources:`."""

from typing import Any, Self

from pydantic import Field, model_validator

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.settings.attribution_settings import AttributionSettings, PublicText
from kgmerge_assets.settings.locations import Location
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.settings.strict_model import Many, listed
from kgmerge_assets.settings.transform_settings import TransformerSettings, TransformSettings


class SourceSettings(ReadOptions, AttributionSettings):
    """A source's inputs, and how to read them."""

    nodes: Many[Location] = Field((), description="Its node files.")
    edges: Many[Location] = Field((), description="Its edge files.")
    ontology: Many[Location] = Field((), exclude=True, description="Ontology files, which give nodes and edges.")
    transformer: TransformerSettings | None = Field(None, description="Python that turns its tables into KGX.")
    transform_nodes: TransformSettings | None = Field(None, description="Steps that turn its table into nodes.")
    transform_edges: TransformSettings | None = Field(None, description="Steps that turn its table into edges.")
    url: PublicText | None = Field(default=None, description="Its home page. Nothing is fetched from there.")

    @model_validator(mode="before")
    @classmethod
    def _ontologies_give_both_kinds(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not given.get("ontology"):
            return given
        files = listed(given["ontology"])
        return given | {kind: [*files, *listed(given.get(kind, []))] for kind in KINDS if given.get(kind) != []}

    @model_validator(mode="after")
    def _category_is_for_an_ontology(self) -> Self:
        names = [each.shown.lower() for each in self.nodes]
        if self.category and not (self.ontology or any(".obo" in name or ".json" in name for name in names)):
            raise ValueError("`category` is for an `ontology`. For a table, put it under `transform_nodes.constants`.")
        return self

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if not self.nodes and not self.edges:
            raise ValueError("a source needs `nodes`, `edges` or both, or an `ontology`.")
        for kind in KINDS:
            if self.steps(kind) and self.declines(kind):
                raise ValueError(f"`transform_{kind}` has nothing to work on, since `{kind}` is empty. Remove one.")
        return self

    @property
    def attribution(self) -> Attribution:
        return super().attribution | Attribution(url=self.url)

    def inputs(self, kind: Kind) -> tuple[Location, ...]:
        return self.nodes if kind == "nodes" else self.edges

    def steps(self, kind: Kind) -> TransformSettings | None:
        return self.transform_nodes if kind == "nodes" else self.transform_edges

    def declines(self, kind: Kind) -> bool:
        """Whether the entry says `nodes: []` or `edges: []`, so that no transformer is asked for that kind."""
        return kind in self.model_fields_set and not self.inputs(kind)

    @property
    def locations(self) -> tuple[Location, ...]:
        """Everything that it reads, other than code."""
        transformer_files = self.transformer.files.values() if self.transformer else ()
        return (*self.nodes, *self.edges, *self.header_files, *transformer_files)

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(each.table for each in self.locations if each.table))
