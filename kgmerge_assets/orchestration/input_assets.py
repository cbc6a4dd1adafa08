"""The input files as observable assets. Observing them shows what is out of date."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import dagster as dg

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.session import look_at
from kgmerge_assets.incremental.stage import Stage
from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.asset_checks import status_result
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.markdown import table
from kgmerge_assets.orchestration.release_events import ReleaseRecord
from kgmerge_assets.orchestration.resources import as_failure
from kgmerge_assets.publish.catalog import INPUT_FILES, described_status, statuses
from kgmerge_assets.publish.release import release

_FILE_COLUMNS = ("file", "rows", "sha256")


def input_assets(plan: GraphPlan) -> list[dg.AssetsDefinition]:
    return [_definition(plan, stage) for stage in INPUT_FILES if stage.enabled(plan.project)]


def observation_as_read(plan: GraphPlan, build: Build, stage: Stage[Any], partition: str) -> dg.AssetObservation:
    """The files from which a stage's partition has just been built."""
    rows = [(file.path, file.rows, file.sha256) for file in stage(build, partition).summary.inputs]
    status = dg.MetadataValue.text("Read by the last build")
    return _observation(plan, build, stage, partition, {"status": status, "files": table(_FILE_COLUMNS, rows)})


def _observation(
    plan: GraphPlan, build: Build, stage: Stage[Any], partition: str, metadata: Mapping[str, Any]
) -> dg.AssetObservation:
    """The present version of the files that a stage's partition reads."""
    files = INPUT_FILES[stage]
    tags = internals.version_tags(files.version(build, partition))
    return dg.AssetObservation(plan.key(files.name), partition=partition or None, metadata=metadata, tags=tags)


def _definition(plan: GraphPlan, stage: Stage[Any]) -> dg.AssetsDefinition:
    files = INPUT_FILES[stage]
    spec = dg.AssetSpec(
        plan.key(files.name),
        description=f"{files.description} Observe them to see what is out of date, and why.",
        group_name=plan.group,
        tags={"step": "inputs"},
        partitions_def=plan.partitions if stage.is_per_source else None,
    )

    def observe(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with as_failure(), look_at(plan.project) as build:
            result = status_result(build, found := statuses(build))
            # The asset's page shows the metadata of whichever partition was observed last.
            yield from (_observation(plan, build, stage, each, result.metadata) for each in stage.partitions(build))
            yield from ReleaseRecord(plan, context.instance, build.history, context.run.run_id).observed()
        context.log.info("\n".join(described_status(found)))
        yield internals.check_evaluation(context.instance, plan.key(release.name), result)
        yield dg.ObserveResult(metadata=internals.NO_EVENT)

    observable = dg.multi_observable_source_asset(specs=[spec], name=spec.key.to_python_identifier())
    return cast(dg.AssetsDefinition, observable(observe))
