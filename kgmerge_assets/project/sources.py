"""Settings of one entry under `sources:`."""

from typing import Self

from pydantic import Field, model_validator

from kgmerge_assets.project.locations import Location
from kgmerge_assets.project.model import Many
from kgmerge_assets.project.reading import ReadOptions
from kgmerge_assets.schema import Kind


class SourceSettings(ReadOptions):
    """A source's inputs, and how to read them."""

    nodes: Many[Location] = Field((), description="Its node files.")
    edges: Many[Location] = Field((), description="Its edge files.")

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if not self.nodes and not self.edges:
            raise ValueError("a source needs `nodes`, `edges` or both.")
        return self

    def inputs(self, kind: Kind) -> tuple[Location, ...]:
        return self.nodes if kind == "nodes" else self.edges
