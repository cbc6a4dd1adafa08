"""The asset graph. Each description is what a user reads in the UI."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from kgmerge_assets.incremental.build import Output
from kgmerge_assets.incremental.stage import WHOLE, Stage
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.orchestration.asset_checks import check_results, check_specs
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.input_assets import observations, provenance
from kgmerge_assets.orchestration.markdown import escaped
from kgmerge_assets.orchestration.metadata import metadata
from kgmerge_assets.orchestration.resources import Run, as_failure
from kgmerge_assets.publish.catalog import INPUT_FILES, Asset
from kgmerge_assets.store.fingerprints import digest


def graph_assets(plan: GraphPlan) -> list[dg.AssetsDefinition]:
    return [_definition(plan, asset) for asset in plan.assets]


def _deps(plan: GraphPlan, asset: Asset) -> list[dg.AssetKey]:
    files = [INPUT_FILES[asset.stage].name] if asset.stage in INPUT_FILES else []
    return plan.keys([*(each.name for each in plan.assets[asset]), *files])


def _definition(plan: GraphPlan, asset: Asset) -> dg.AssetsDefinition:
    resource, stage = plan.named("kgmerge"), asset.stage
    spec = dg.AssetSpec(
        plan.key(asset.name),
        deps=_deps(plan, asset),
        description=escaped(asset.description) if stage.assets else asset.description,
        group_name=plan.named(stage.group or ""),
        kinds={"python" if asset.in_python else plan.project.settings.engine.kind},
        partitions_def=plan.partitions if stage.is_per_source else None,
    )

    @dg.multi_asset(
        # A user's table may be called what a job is, so its step has a name of its own.
        name=plan.named(f"make_{asset.name}") if stage.assets else spec.key.to_python_identifier(),
        specs=[spec],
        check_specs=check_specs(plan, asset),
        # On unpartitioned assets too, or Dagster would not put them in the same run.
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={resource},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        run: Run = getattr(context.resources, resource)
        partitions = context.partition_keys if stage.is_per_source else [asset.partition]
        with as_failure(run.watcher):
            try:
                result = materialized(context, run, stage, partitions)
            except KgmergeError:
                if stage.assets:
                    # The run ends here, so this is the moment to name every broken table.
                    stage.each(run.build)
                raise
            if stage.checks and (error := stage.checks.refusal(run.build, asset.partition)):
                run.watcher.errors.append(error)
                context.log.error(str(error))
        yield result
        yield from check_results(run.build, asset)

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
    assets, names = {(each.stage.name, each.partition): each for each in run.plan.assets}, []
    for key, output in list(run.build.outputs.items()):
        asset = assets.get(key) or assets.get((key[0], WHOLE))
        if asset and key not in run.reported and not isinstance(output, KgmergeError) and not output.reused:
            run.reported.add(key)
            tags, partition = {}, key[1] if asset.stage.is_per_source else None
            values = metadata(run, asset.stage, key[1])
            for observation in observations(run, asset.stage, [key[1]]):
                context.log_event(observation)
                tags = provenance(context, _deps(run.plan, asset))
            context.log_event(dg.AssetMaterialization(run.plan.key(asset.name), None, values, partition, tags))
            names.append(f"{asset.name}[{partition}]" if partition else asset.name)
    if names:
        context.log.info(f"Brought up to date first: {', '.join(names)}")
    return {"brought_up_to_date": dg.MetadataValue.json(list(names))} if names else {}
