"""A project as Dagster sees it: the names, keys and partitions that all definitions share."""

from collections.abc import Sequence
from functools import cached_property

import dagster as dg

from kgmerge_assets.orchestration.dagster_internals import RANGE_END, RANGE_START
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.catalog import INPUT_FILES, Asset, ancestors_in, assets_of


class GraphPlan:
    def __init__(self, project: Project, key_prefix: Sequence[str] = ()) -> None:
        self.project, self.key_prefix = project, tuple(key_prefix)

    @cached_property
    def partitions(self) -> dg.StaticPartitionsDefinition:
        # Dynamic partitions would not exist on the fresh Dagster home of a CI run.
        return dg.StaticPartitionsDefinition(list(self.project.sources))

    @cached_property
    def assets(self) -> dict[Asset, list[Asset]]:
        """Each asset with those that it reads, which come before it."""
        return assets_of(self.project)

    @cached_property
    def ancestors(self) -> dict[Asset, set[Asset]]:
        return ancestors_in(self.assets)

    @property
    def group(self) -> str:
        """All assets share it, since Dagster opens a lineage of several groups with each one collapsed."""
        return self.named("kgmerge")

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.key_prefix, name])

    def deps(self, asset: Asset) -> dict[dg.AssetKey, bool]:
        """What an asset reads, input files included, and whether each is partitioned."""
        found = {self.key(each.name): each.stage.is_per_source for each in self.assets[asset]}
        if files := INPUT_FILES.get(asset.stage):
            found[self.key(files.name)] = asset.stage.is_per_source
        return found

    def partitions_of(self, asset: Asset) -> list[str]:
        """The partitions of its stage that an asset stands for."""
        return list(self.project.sources) if asset.stage.is_per_source else [asset.partition]

    def named(self, name: str) -> str:
        """The name of a job, resource or group, which must not clash with another mounted project's."""
        return "_".join([*self.key_prefix, name]).replace("-", "_")


def range_over(sources: Sequence[str]) -> dict[str, str]:
    """The tags of a run from the first of these sources to the last."""
    return {RANGE_START: sources[0], RANGE_END: sources[-1]} if sources else {}
