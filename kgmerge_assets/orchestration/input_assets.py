"""Source and mapping files as observable assets, so that the UI shows what is stale."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from kgmerge_assets.incremental.session import look_at
from kgmerge_assets.incremental.stage import Stage
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.resources import Run
from kgmerge_assets.publish.catalog import INPUT_FILES
from kgmerge_assets.publish.watching import mapping_version, source_version

SOURCE_FILES = "source_files"
MAPPING_FILES = "mapping_files"
_DATA_VERSION = "dagster/data_version"


def input_assets(plan: GraphPlan) -> list[dg.SourceAsset]:
    @dg.observable_source_asset(
        key=plan.key(SOURCE_FILES),
        partitions_def=plan.partitions,
        group_name=plan.named("inputs"),
        description="The source's files. Observe them to see which partitions are out of date.",
    )
    def source_files() -> dg.DataVersionsByPartition:
        with look_at(plan.project) as build, warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            return dg.DataVersionsByPartition({name: source_version(build, name) for name in plan.project.sources})

    @dg.observable_source_asset(
        key=plan.key(MAPPING_FILES),
        group_name=plan.named("inputs"),
        description="The mapping files. Observe them to see whether `id_map` is out of date.",
    )
    def mapping_files() -> dg.DataVersion:
        with look_at(plan.project) as build:
            return dg.DataVersion(mapping_version(build))

    return [source_files, mapping_files] if plan.project.sources else []


def observations(run: Run, stage: Stage[Any], partitions: Sequence[str]) -> Iterator[dg.AssetObservation]:
    """The files as a step reads them. Without these, the next observation would mark what it builds as stale."""
    if run.watcher.is_recorded and (files := INPUT_FILES.get(stage)):
        for name in partitions:
            tags = {_DATA_VERSION: files.version(run.build, name)}
            yield dg.AssetObservation(run.plan.key(files.name), partition=name or None, tags=tags)


def provenance(context: dg.AssetExecutionContext, deps: Sequence[dg.AssetKey]) -> dict[str, str]:
    """The tags that Dagster gives a step's own outputs. No observation marks an event without them as stale."""
    tags = {"dagster/code_version": context.run.run_id}
    for key in deps:
        record = context.instance.get_latest_data_version_record(key)
        event = record and (record.asset_materialization or record.asset_observation)
        versions = (event.tags if event else None) or {}
        tags[f"dagster/input_data_version/{key.to_user_string()}"] = versions.get(_DATA_VERSION, "INITIAL")
        tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = str(record.storage_id) if record else "NULL"
    return tags
