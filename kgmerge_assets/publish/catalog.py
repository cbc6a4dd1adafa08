"""The assets of a project, with their partitions and lineage."""

import keyword
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import WHOLE, PartitionAsset, Stage, lineage
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.input_versions import INPUT_FILES
from kgmerge_assets.publish.release import release
from kgmerge_assets.store.fingerprints import digest

# Dagster refuses these as names of a step's inputs and outputs.
_RESERVED = {
    *("context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict"),
    *("int", "str", "float", "bool", "input", "output", "type", *keyword.kwlist),
}


@dataclass(frozen=True, eq=False)
class Asset:
    """A whole stage, or one partition of a stage that declares `assets`."""

    name: str
    stage: Stage[Any]
    partition: str
    description: str
    in_python: bool

    def partitions_in(self, project: Project) -> list[str]:
        """The partitions of its stage that it stands for."""
        return list(project.sources) if self.stage.is_per_source else [self.partition]


def asset_stages(project: Project) -> list[Stage[Any]]:
    """The project's stages that have assets, in the order of a build."""
    return [stage for stage in lineage(release) if stage.group and stage.enabled(project)]


def asset_partitions(build: Build) -> dict[Stage[Any], list[str]]:
    return {stage: stage.partitions(build) for stage in asset_stages(build.project)}


def assets_of(project: Project) -> dict[Asset, list[Asset]]:
    """Each asset with those that it reads, which come before it.

    A stage that it reads only through inner steps is left out if another path leads there, or long edges would
    cross the whole picture.
    """
    assets = list(_assets(project))
    read = {asset: _upstream(asset, assets, project) for asset in assets}
    ancestors = ancestors_in(read)

    def is_drawn(asset: Asset, upstream: Asset) -> bool:
        is_direct = upstream.stage in asset.stage.inputs or upstream.stage.assets is not None
        return is_direct or not any(upstream in ancestors[other] for other in read[asset])

    return {asset: [upstream for upstream in read[asset] if is_drawn(asset, upstream)] for asset in ancestors}


def ancestors_in(read: Mapping[Asset, Sequence[Asset]]) -> dict[Asset, set[Asset]]:
    """Each asset with all that lead to it, which come before it."""
    ancestors: dict[Asset, set[Asset]] = {}
    for asset in TopologicalSorter(read).static_order():
        ancestors[asset] = set(read[asset]).union(*(ancestors[upstream] for upstream in read[asset]))
    return ancestors


def _assets(project: Project) -> Iterator[Asset]:
    # Stages that this project lacks count too, so that turning one on renames no table.
    taken = {stage.name for stage in lineage(release) if stage.group and not stage.assets}
    taken |= _RESERVED | {files.name for files in INPUT_FILES.values()}
    for stage in asset_stages(project):
        if not stage.assets:
            yield Asset(stage.name, stage, WHOLE, stage.description, stage.in_python)
            continue
        for partition, declared in stage.assets(project).items():
            taken.add(name := _free_name(declared, stage, taken))
            yield Asset(name, stage, partition, declared.description, declared.in_python)


def _free_name(declared: PartitionAsset, stage: Stage[Any], taken: set[str]) -> str:
    """The declared name or, if Dagster would refuse it or it is taken, a variant that ends in its digest."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", declared.name)
    if plain == declared.name and plain not in taken:
        return plain
    return f"{stage.name.removesuffix('s')}_{plain}_{digest(declared.name)[:6]}"


def _upstream(asset: Asset, assets: list[Asset], project: Project) -> list[Asset]:
    """The assets that this one reads, itself or through inner steps."""
    reached = list(asset.stage.inputs)
    read: dict[Stage[Any], Iterable[str]] = {}
    for inner in (stage for stage in reached if not stage.group and stage.enabled(project)):
        narrowed = inner.partitions_read(project, WHOLE)
        reached += [stage for stage in inner.inputs if stage not in reached and stage not in narrowed]
        read |= narrowed
    read = {stage: names for stage, names in read.items() if stage not in reached}
    read |= asset.stage.partitions_read(project, asset.partition)
    chosen = {stage: set(names) for stage, names in read.items()}
    return [
        other
        for other in assets
        if other is not asset
        and (other.partition in chosen[other.stage] if other.stage in chosen else other.stage in reached)
        # Assets of one stage read each other only where the stage says so.
        and (other.stage in chosen or other.stage is not asset.stage)
    ]
