"""A project as a Dagster Component, for a `dg` project to mount in YAML."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from kgmerge_assets.orchestration.factory import build_definitions


class KgmergeComponent(dg.Component, dg.Model, dg.Resolvable):
    """A kgmerge project: its assets and checks, its jobs, and its schedule and sensor."""

    project: str = Field(default=".", description="A kgmerge.yaml or its folder, from the folder of this defs.yaml.")
    key_prefix: str | list[str] = Field(
        default=[], description="Starts the asset keys and all other names, so that several projects fit side by side."
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / Path(self.project).expanduser(), self.key_prefix)
