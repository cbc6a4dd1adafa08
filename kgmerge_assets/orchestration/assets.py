"""The asset graph, derived from the stages' declarations."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import dagster as dg

from kgmerge_assets.model.errors import KgmergeError, explained
from kgmerge_assets.orchestration.asset_checks import check_specs
from kgmerge_assets.orchestration.asset_events import StepReport
from kgmerge_assets.orchestration.dagster_internals import NO_EVENT
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.markdown import escaped
from kgmerge_assets.orchestration.release_events import Event
from kgmerge_assets.orchestration.resources import Run, as_failure
from kgmerge_assets.publish.catalog import Asset
from kgmerge_assets.publish.release import release_decides

_Results = Iterator[Event | dg.MaterializeResult[None] | dg.Output[None]]


def graph_assets(plan: GraphPlan) -> list[dg.AssetsDefinition]:
    return [_definition(plan, asset) for asset in plan.assets]


def _definition(plan: GraphPlan, asset: Asset) -> dg.AssetsDefinition:
    resource, stage = plan.named("kgmerge"), asset.stage
    spec = dg.AssetSpec(
        plan.key(asset.name),
        deps=list(plan.deps(asset)),
        description=escaped(asset.description) if stage.assets else asset.description,
        group_name=plan.group,
        tags={"step": stage.group or ""},
        kinds={"python" if asset.in_python else plan.project.settings.engine.kind},
        partitions_def=plan.partitions if stage.is_per_source else None,
    )

    @dg.multi_asset(
        # A user's table may be called what a job is, so its step has a name of its own.
        name=plan.named(f"make_{asset.name}") if stage.assets else spec.key.to_python_identifier(),
        specs=[spec],
        check_specs=list(check_specs(plan, asset)),
        # On unpartitioned assets too, or Dagster would not put them in the same run.
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={resource},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run: Run = getattr(context.resources, resource)
        report = StepReport(context, run, asset, context.partition_keys if stage.is_per_source else [asset.partition])
        with as_failure(run.watcher):
            try:
                with explained():
                    yield from _materialized(report)
            except KgmergeError:
                # What did get built is still reported, and only what is broken turns red.
                with suppress(KgmergeError), explained():
                    yield from report.events()
                report.assign_blame()
                raise

    return materialize


def _materialized(report: StepReport) -> _Results:
    run, asset = report.run, report.asset
    report.catch_up_on_releases()
    _build(run, asset, report.partitions)
    refusal = asset.stage.checks.refusal(run.build, asset.partition) if asset.stage.checks else None
    yield from report.events()
    if refusal and not release_decides(run.build):
        # Dagster would stop at a failed check by itself, but with a stack trace in place of the reason.
        raise refusal
    # The events and the checks' results are reported. These outputs only let the next steps start.
    yield dg.MaterializeResult(metadata=NO_EVENT)
    yield from (dg.Output(None, name) for name in report.context.assets_def.check_specs_by_output_name)


def _build(run: Run, asset: Asset, partitions: Sequence[str]) -> None:
    try:
        asset.stage.each(run.build, partitions)
    except KgmergeError:
        if asset.stage.assets:
            # A command-line build ends here, so this is the moment to name every broken table.
            asset.stage.each(run.build)
        raise
