"""The asset graph. Each description is what a user reads in the UI."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from kgmerge_assets.graph.table_stages import tables
from kgmerge_assets.incremental.build import Output
from kgmerge_assets.incremental.stage import WHOLE, Stage
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.orchestration.asset_checks import check_results, check_specs
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.input_assets import MAPPING_FILES, SOURCE_FILES, observations, provenance
from kgmerge_assets.orchestration.metadata import metadata
from kgmerge_assets.orchestration.resources import Run, as_failure
from kgmerge_assets.orchestration.table_assets import asset_name, table_keys, table_metadata
from kgmerge_assets.publish.catalog import asset_stages, upstream_assets
from kgmerge_assets.qc.refusal import refusal
from kgmerge_assets.store.fingerprints import digest

_FILES_READ = {"raw_sources": [SOURCE_FILES], "id_map": [MAPPING_FILES]}


def graph_assets(plan: GraphPlan) -> list[dg.AssetsDefinition]:
    return [_asset(plan, stage) for stage in asset_stages(plan.project)]


def _deps(plan: GraphPlan, stage: Stage[Any]) -> list[dg.AssetKey]:
    used = {
        "raw_sources": [table for source in plan.project.sources.values() for table in source.tables],
        "release": list(plan.project.settings.tables),
    }
    names = [*(each.name for each in upstream_assets(stage, plan.project)), *_FILES_READ.get(stage.name, ())]
    return [*plan.keys(names), *table_keys(plan, used.get(stage.name, ()))]


def _asset(plan: GraphPlan, stage: Stage[Any]) -> dg.AssetsDefinition:
    resource, is_report = plan.named("kgmerge"), stage.name == "release_report"

    @dg.asset(
        key=plan.key(stage.name),
        deps=_deps(plan, stage),
        description=stage.description,
        group_name=plan.named(stage.group or ""),
        kinds={"python" if stage.name in ("raw_sources", "joined_graph") else plan.project.settings.engine.kind},
        partitions_def=plan.partitions if stage.is_per_source else None,
        check_specs=check_specs(plan) if is_report else None,
        # On unpartitioned assets too, or Dagster would not put them in the same run.
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={resource},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        run: Run = getattr(context.resources, resource)
        with as_failure(run.watcher):
            result = materialized(context, run, stage, context.partition_keys if stage.is_per_source else [WHOLE])
            if is_report and (error := refusal(run.build)):
                run.watcher.errors.append(error)
                context.log.error(str(error))
        yield result
        if is_report:
            yield from check_results(run.build)

    return materialize


def materialized(
    context: dg.AssetExecutionContext, run: Run, stage: Stage[Any], partitions: Sequence[str]
) -> dg.MaterializeResult[None]:
    """Bring a stage's partitions up to date, and describe them."""
    for observation in observations(run, stage, partitions):
        context.log_event(observation)
    stage.each(run.build, partitions)
    run.reported |= {(stage.name, partition) for partition in partitions}
    caught_up = _report_catching_up(context, run)
    _forget_inputs_as_they_were(context)
    described = {partition: metadata(run, stage, partition) for partition in partitions}
    if stage.is_per_source:
        for partition, values in described.items():
            context.add_asset_metadata(values | caught_up, partition_key=partition)
        return dg.MaterializeResult(data_version=_data_version(run, stage))
    content = stage(run.build, partitions[0]).content
    return dg.MaterializeResult(metadata=described[partitions[0]] | caught_up, data_version=dg.DataVersion(content))


def _forget_inputs_as_they_were(context: dg.AssetExecutionContext) -> None:
    """Dagster notes the inputs' versions before a step starts, and would take the step's events for later changes."""
    for key in context.assets_def.dependency_keys:
        context.get_step_execution_context().wipe_input_asset_version_info(key)


def _data_version(run: Run, stage: Stage[Any]) -> dg.DataVersion:
    """A step has one version for all its partitions. Taking all sources' makes it the same for any range."""

    def summary(source: str) -> str | None:
        output = run.build.outputs.get((stage.name, source))
        entry = output.entry if isinstance(output, Output) else run.build.cache.partition(stage.name, source).entry()
        return entry.summary if entry else None

    return dg.DataVersion(digest(list(map(summary, run.build.project.sources))))


def _report_catching_up(context: dg.AssetExecutionContext, run: Run) -> dict[str, Any]:
    """Give an event to each upstream output that this step had to make, since the run had left it out."""
    stages, names = {stage.name: stage for stage in (*asset_stages(run.plan.project), tables)}, []
    for key, output in list(run.build.outputs.items()):
        name, partition = key
        if name in stages and key not in run.reported and not isinstance(output, KgmergeError) and not output.reused:
            run.reported.add(key)
            tags = {}
            if name == tables.name:
                name, partition, values = asset_name(partition), WHOLE, table_metadata(run, partition)
            else:
                values = metadata(run, stages[name], partition)
                for observation in observations(run, stages[name], [partition]):
                    context.log_event(observation)
                    tags = provenance(context, _deps(run.plan, stages[name]))
            context.log_event(dg.AssetMaterialization(run.plan.key(name), None, values, partition or None, tags))
            names.append(f"{name}[{partition}]" if partition else name)
    if names:
        context.log.info(f"Brought up to date first: {', '.join(names)}")
    return {"brought_up_to_date": dg.MetadataValue.json(list(names))} if names else {}
