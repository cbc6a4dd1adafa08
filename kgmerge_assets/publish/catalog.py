"""All stages of a project. They are found by following what `release` reads."""

from typing import Any

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Stage, lineage
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.release import release


def asset_stages(project: Project) -> list[Stage[Any]]:
    """The project's stages that are assets, in the order of a build."""
    return [stage for stage in lineage(release) if stage.group and stage.enabled(project)]


def upstream_assets(stage: Stage[Any], project: Project) -> list[Stage[Any]]:
    """The assets that a stage reads, itself or through inner steps."""
    reached = list(stage.inputs)
    for inner in reached:
        reached += [each for each in inner.inputs if not inner.group and each not in reached]
    return [each for each in reached if each.group and each.enabled(project)]


def asset_partitions(build: Build) -> dict[Stage[Any], list[str]]:
    return {stage: stage.partitions(build) for stage in asset_stages(build.project)}
