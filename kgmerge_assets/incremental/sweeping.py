"""Removing what the cache holds for sources, tables and files that the project no longer has."""

from collections.abc import Sequence
from typing import Any

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.cluster_inputs import input_checksums
from kgmerge_assets.incremental.inputs import remove_old_copies, remove_old_downloads
from kgmerge_assets.incremental.previews import previews_of
from kgmerge_assets.incremental.stage import Stage


def sweep(build: Build, stages: Sequence[Stage[Any]]) -> None:
    """Call it once all inputs have been looked at."""
    for stage in (*stages, *(previews_of(each) for each in stages if each.preview), input_checksums):
        build.cache.keep_only(stage.name, stage.partitions(build))
    if not build.project.edition:
        build.cache.keep_editions(build.project.settings.editions)
        remove_old_downloads(build.project)
        remove_old_copies(build.project)
