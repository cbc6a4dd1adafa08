"""The assets, derived from the stages' declarations, and the events that keep Dagster's record true to the cache.

A step builds whatever it needs, including assets and partitions that the run left out. So each step reports on its
own partitions, and on anything upstream of which Dagster's record is missing, failed or out of date.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import dagster as dg

from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.incremental.stage import Stage
from kgmerge_assets.inputs.session import look_at
from kgmerge_assets.model.errors import KgmergeError, explained
from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.asset_metadata import escaped, metadata, table
from kgmerge_assets.orchestration.release_events import (
    BUILT_VERSION,
    Event,
    ReleaseRecord,
    check_results,
    check_specs,
    status_result,
)
from kgmerge_assets.orchestration.resources import GraphPlan, Run, as_failure
from kgmerge_assets.publish.catalog import Asset
from kgmerge_assets.publish.input_versions import INPUT_FILES
from kgmerge_assets.publish.release import is_held_back, release, what_happened
from kgmerge_assets.publish.running import make_asset
from kgmerge_assets.publish.status import described_status, statuses


def input_asset(plan: GraphPlan, stage: Stage[Any]) -> dg.AssetsDefinition:
    """The files that a stage reads, as an observable asset."""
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
            result = status_result(build, stages := statuses(build))
            # The asset's page shows the metadata of whichever partition was observed last.
            for partition in stage.partitions(build):
                yield _observation(plan, build, stage, partition, result.metadata)
            yield from ReleaseRecord(plan, context.instance, build.history, context.run.run_id).observed()
        context.log.info("\n".join(described_status(stages)))
        yield internals.check_evaluation(context.instance, plan.key(release.name), result)
        yield dg.ObserveResult(metadata=internals.NO_EVENT)

    observable = dg.multi_observable_source_asset(specs=[spec], name=spec.key.to_python_identifier())
    return cast(dg.AssetsDefinition, observable(observe))


def _observation(
    plan: GraphPlan, build: Build, stage: Stage[Any], partition: str, metadata: Mapping[str, Any]
) -> dg.AssetObservation:
    """The present version of the files that a stage's partition reads."""
    files = INPUT_FILES[stage]
    tags = internals.version_tags(files.version(build, partition))
    return dg.AssetObservation(plan.key(files.name), partition=partition or None, metadata=metadata, tags=tags)


def stage_asset(plan: GraphPlan, asset: Asset) -> dg.AssetsDefinition:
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
        report = _StepReport(context, run, asset, context.partition_keys if stage.is_per_source else [asset.partition])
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


def _materialized(report: "_StepReport") -> Iterator[Event | dg.MaterializeResult[None] | dg.Output[None]]:
    run, asset = report.run, report.asset
    report.catch_up_on_releases()
    refusal = make_asset(run.build, asset, report.partitions)
    yield from report.events()
    if refusal:
        # Dagster would stop at a failed check by itself, but with a stack trace in place of the reason.
        raise refusal
    # The events and the checks' results are reported. These outputs only let the next steps start.
    yield dg.MaterializeResult(metadata=internals.NO_EVENT)
    yield from (dg.Output(None, name) for name in report.context.assets_def.check_specs_by_output_name)


@dataclass
class _StepReport:
    """The events of the step that materializes `partitions` of `asset`."""

    context: dg.AssetExecutionContext
    run: Run
    asset: Asset
    partitions: Sequence[str]

    def __post_init__(self) -> None:
        self._plan, self._instance, self._outputs = self.run.plan, self.context.instance, self.run.build.outputs
        ancestors = self._plan.ancestors[self.asset]
        self._lineage = [*(upstream for upstream in self._plan.assets if upstream in ancestors), self.asset]
        self._links: dict[Asset, dict[str, Any]] = {}
        self._has_reported = False
        self._releases = ReleaseRecord(self._plan, self._instance, self.run.build.history, self.context.run.run_id)

    def catch_up_on_releases(self) -> None:
        """The events belong to no run, so that `release` still turns red if this one fails."""
        if not self.run.knows_releases:
            self.run.knows_releases = True
            for event in self._releases.catch_up():
                self._instance.report_runless_asset_event(event)

    def events(self) -> Iterator[Event]:
        """The caller must store each event before asking for the next, which may refer to it."""
        if self._has_reported:
            return
        self._has_reported = True
        caught_up: list[str] = []
        for asset in self._lineage:
            own = self._ended_in(Output, asset, self.partitions) if asset is self.asset else []
            others = self._to_catch_up(asset, own)
            rebuilt = [partition for partition in others if not self._output(asset, partition).reused]
            caught_up += [f"{asset.name}[{name}]" if asset.stage.is_per_source else asset.name for name in rebuilt]
            yield from self._materializations(asset, others, {})
            if own:
                first = {"brought_up_to_date": dg.MetadataValue.json(list(caught_up))} if caught_up else {}
                yield from self._materializations(asset, own, first)
            if own or others:
                for result in check_results(self.run.build, asset, self._links.get(asset, {})):
                    yield internals.check_evaluation(self._instance, self._plan.key(asset.name), result)
        if caught_up:
            self.context.log.info(f"Brought up to date first: {', '.join(caught_up)}")

    def assign_blame(self) -> None:
        """Dagster turns red whatever a failed run planned. Change the plan to hold only what is really broken."""
        broken = [(asset, partition) for asset in self._lineage for partition in self._broken(asset)]
        for asset, partition in broken:
            if asset is not self.asset or partition not in self.partitions:
                internals.mark_failed(self.context, self._plan.key(asset.name), _dagster_partition(asset, partition))
        broken_sources = {partition for asset, partition in broken if asset.stage.is_per_source}
        for asset, ancestors in self._plan.ancestors.items():
            # If no partition is to blame, as after a full disk, the step's own partitions stay failed.
            if asset.stage.is_per_source and (self.asset in ancestors or (asset is self.asset and broken)):
                key = self._plan.key(asset.name)
                internals.mark_not_attempted(self._instance, self.context.run, key, broken_sources)

    def _output(self, asset: Asset, partition: str) -> Output[Any]:
        return asset.stage(self.run.build, partition)

    def _ended_in(self, kind: type, asset: Asset, partitions: Sequence[str] = ()) -> list[str]:
        """Of the given partitions, or else of all, those that ended in an `Output`, or in a `KgmergeError`."""
        names = partitions or asset.partitions_in(self._plan.project)
        return [name for name in names if isinstance(self._outputs.get((asset.stage.name, name)), kind)]

    def _broken(self, asset: Asset) -> list[str]:
        """The partitions that failed although nothing that they read did."""
        failed = self._ended_in(KgmergeError, asset)
        for upstream in self._plan.assets[asset]:
            causes = self._ended_in(KgmergeError, upstream)
            if asset.stage.is_per_source and upstream.stage.is_per_source:
                failed = [partition for partition in failed if partition not in causes]
            elif causes:
                return []
        return failed

    def _to_catch_up(self, asset: Asset, own: Sequence[str]) -> list[str]:
        """The partitions that this step is the first to see, and that Dagster would not show as up to date."""
        self.run.reported |= {(asset.stage.name, partition) for partition in own}
        built = self._ended_in(Output, asset)
        if not (unseen := [partition for partition in built if (asset.stage.name, partition) not in self.run.reported]):
            return []
        self.run.reported |= {(asset.stage.name, partition) for partition in unseen}
        instance, key, is_split = self._instance, self._plan.key(asset.name), asset.stage.is_per_source
        versions = internals.recorded_versions(instance, key, is_partitioned=is_split)
        event_ids = internals.latest_event_ids(instance, key, is_partitioned=is_split)
        unfinished = internals.unfinished(instance, key, is_partitioned=is_split)
        deps = [
            (internals.latest_event_ids(instance, dep, is_partitioned=dep_is_split), is_split and dep_is_split)
            for dep, dep_is_split in self._plan.deps(asset).items()
        ]

        def is_current(partition: str) -> bool:
            output, name = self._output(asset, partition), _dagster_partition(asset, partition)
            read = [ids.get(name, 0) if is_paired else max(ids.values(), default=0) for ids, is_paired in deps]
            is_recorded = output.reused and versions.get(name) == output.content and name not in unfinished
            return is_recorded and event_ids[name] > max(read, default=0)

        return [partition for partition in unseen if not is_current(partition)]

    def _materializations(self, asset: Asset, partitions: Sequence[str], more: dict[str, Any]) -> Iterator[Event]:
        if not partitions:
            return
        if asset.stage in INPUT_FILES:
            # The files as they were read. Without these, the next observation would mark what was built as unsynced.
            for partition in partitions:
                files = [(file.path, file.rows, file.sha256) for file in self._output(asset, partition).summary.inputs]
                shown = {"status": "Read by the last build", "files": table(("file", "rows", "sha256"), files)}
                yield _observation(self._plan, self.run.build, asset.stage, partition, shown)
        key, deps, built = self._plan.key(asset.name), list(self._plan.deps(asset)), {}
        if asset.stage is release and self.run.build.publish:
            published = release(self.run.build).summary
            built = {BUILT_VERSION: published.withdrawn or published.version or ""}
            yield from self._releases.mark_reports(built[BUILT_VERSION])
        provenance = internals.provenance_tags(self._instance, self.context.run.run_id, deps) | built
        for partition in partitions:
            values = metadata(self.run, self._instance, asset.stage, partition)
            self._links[asset] = {name: link for name, link in values.items() if isinstance(link, dg.UrlMetadataValue)}
            if asset.stage is release:
                self.context.log.info(what_happened(self.run.build))
                if is_held_back(self.run.build):
                    # Nothing was published, so nothing that waits for a new release may start.
                    yield dg.AssetObservation(key, metadata=values | more)
                    continue
            tags = provenance | internals.version_tags(self._output(asset, partition).content)
            yield dg.AssetMaterialization(key, None, values | more, _dagster_partition(asset, partition) or None, tags)


def _dagster_partition(asset: Asset, partition: str) -> str:
    return partition if asset.stage.is_per_source else ""
