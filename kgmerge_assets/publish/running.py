"""Making a project's assets: one for a step of Dagster's, or all in turn for a build that nobody records."""

from collections.abc import Sequence
from typing import Any

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.model.errors import KgmergeError, explained
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.catalog import Asset, assets_of
from kgmerge_assets.publish.preview import removing_outdated_pages
from kgmerge_assets.publish.release import release_decides


class Watcher:
    """Follows a run from the process that started it."""

    def __init__(self) -> None:
        self.build: Build | None = None
        self.errors: list[KgmergeError] = []

    def waits(self) -> None:
        """The run waits for another build of the project."""

    def starts(self, stage: str, partition: str) -> None:
        """A stage's partition is being made."""

    def progresses(self, text: str) -> None:
        """A long stage says how far it is."""


def make_asset(build: Build, asset: Asset, partitions: Sequence[str]) -> KgmergeError | None:
    """Returns the error that is to end the run, if a blocking check failed."""
    try:
        asset.stage.each(build, partitions)
    except KgmergeError:
        if asset.stage.assets:
            # The run ends here, so this is the moment to name every broken table.
            asset.stage.each(build)
        raise
    refusal = asset.stage.checks.refusal(build, asset.partition) if asset.stage.checks else None
    return refusal if refusal and not release_decides(build) else None


def make_all_assets(project: Project, watcher: Watcher, **options: Any) -> Build:
    """What the job `rebuild` does, without the second or two that Dagster takes to start."""
    with explained(), open_build(project, on_wait=watcher.waits, **options) as build, removing_outdated_pages(build):
        build.on_start, build.on_progress, watcher.build = watcher.starts, watcher.progresses, build
        for asset in assets_of(project):
            if refusal := make_asset(build, asset, asset.partitions_in(project)):
                raise refusal
    return build
