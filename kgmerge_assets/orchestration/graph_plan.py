"""A project as Dagster sees it: the names, keys and partitions that all definitions share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.catalog import Asset, assets_of

PARTITION = "dagster/partition"
RANGE_START = "dagster/asset_partition_range_start"
RANGE_END = "dagster/asset_partition_range_end"


@dataclass(frozen=True)
class GraphPlan:
    project: Project
    key_prefix: tuple[str, ...] = ()

    @cached_property
    def partitions(self) -> dg.StaticPartitionsDefinition:
        # Dynamic partitions would not exist on the fresh Dagster home of a CI run.
        return dg.StaticPartitionsDefinition(list(self.project.sources))

    @cached_property
    def assets(self) -> dict[Asset, list[Asset]]:
        """Each with those that it reads."""
        return assets_of(self.project)

    def key(self, *name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.key_prefix, *name])

    def keys(self, names: Sequence[str]) -> list[dg.AssetKey]:
        return [self.key(name) for name in names]

    def named(self, name: str) -> str:
        """The name of a job, resource or group, which must not clash with another mounted project's."""
        return "_".join([*self.key_prefix, name]).replace("-", "_")


def whole_range(project: Project) -> dict[str, str]:
    """The tags of a run over all sources."""
    return range_over(list(project.sources))


def range_over(sources: Sequence[str]) -> dict[str, str]:
    return {RANGE_START: sources[0], RANGE_END: sources[-1]} if sources else {}
