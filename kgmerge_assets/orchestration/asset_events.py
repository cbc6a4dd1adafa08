"""Keeping Dagster's record true to the cache.

A step builds whatever it needs, including assets and partitions that the run left out. So each step reports on its
own partitions, and on anything upstream of which Dagster's record is missing, failed or out of date.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from kgmerge_assets.incremental.build import Output
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.asset_checks import check_results
from kgmerge_assets.orchestration.asset_metadata import links_among, metadata
from kgmerge_assets.orchestration.input_assets import observation_as_read
from kgmerge_assets.orchestration.release_events import BUILT_VERSION, Event, ReleaseRecord
from kgmerge_assets.orchestration.resources import Run
from kgmerge_assets.publish.catalog import INPUT_FILES, Asset
from kgmerge_assets.publish.release import is_held_back, release, what_happened


@dataclass
class StepReport:
    """The events of the step that materializes `partitions` of `asset`."""

    context: dg.AssetExecutionContext
    run: Run
    asset: Asset
    partitions: Sequence[str]

    def __post_init__(self) -> None:
        self._plan, self._instance, self._outputs = self.run.plan, self.context.instance, self.run.build.outputs
        ancestors = self._plan.ancestors[self.asset]
        self._lineage = [*(each for each in self._plan.assets if each in ancestors), self.asset]
        self._links: dict[Asset, dict[str, Any]] = {}
        self._has_reported = False
        self._releases = ReleaseRecord(self._plan, self._instance, self.run.build.history, self.context.run.run_id)

    def catch_up_on_releases(self) -> None:
        """The events belong to no run, so that `release` still turns red if this one fails."""
        if self.run.watcher.is_recorded and not self.run.knows_releases:
            self.run.knows_releases = True
            for event in self._releases.catch_up():
                self._instance.report_runless_asset_event(event)

    def events(self) -> Iterator[Event]:
        """Each must be stored before the next is asked for, since it may point to those before it."""
        if not self.run.watcher.is_recorded or self._has_reported:
            return
        self._has_reported = True
        caught_up: list[str] = []
        for asset in self._lineage:
            own = self._built(asset, self.partitions) if asset is self.asset else []
            others = self._to_catch_up(asset, own)
            caught_up += [_label(asset, each) for each in others if not self._output(asset, each).reused]
            yield from self._materializations(asset, others, {})
            if own:
                first = {"brought_up_to_date": dg.MetadataValue.json(list(caught_up))} if caught_up else {}
                yield from self._materializations(asset, own, first)
            if own or others:
                yield from self._evaluations(asset)
        if caught_up:
            self.context.log.info(f"Brought up to date first: {', '.join(caught_up)}")

    def assign_blame(self) -> None:
        """Dagster shows as failed all that a failed run planned, and nothing else. Make that what is really broken."""
        if not self.run.watcher.is_recorded:
            return
        broken = [(asset, each) for asset in self._lineage for each in self._broken(asset)]
        for asset, partition in broken:
            if asset is not self.asset or partition not in self.partitions:
                internals.mark_failed(self.context, self._plan.key(asset.name), _dagster_partition(asset, partition))
        broken_sources = {partition for asset, partition in broken if asset.stage.is_per_source}
        for asset, ancestors in self._plan.ancestors.items():
            # With no culprit, as after a full disk, the step's own partitions stay failed.
            if asset.stage.is_per_source and (self.asset in ancestors or (asset is self.asset and broken)):
                key = self._plan.key(asset.name)
                internals.mark_not_attempted(self._instance, self.context.run, key, broken_sources)

    def _output(self, asset: Asset, partition: str) -> Output[Any]:
        return asset.stage(self.run.build, partition)

    def _built(self, asset: Asset, partitions: Sequence[str]) -> list[str]:
        return [each for each in partitions if isinstance(self._outputs.get((asset.stage.name, each)), Output)]

    def _failed(self, asset: Asset) -> list[str]:
        partitions = self._plan.partitions_of(asset)
        return [each for each in partitions if isinstance(self._outputs.get((asset.stage.name, each)), KgmergeError)]

    def _broken(self, asset: Asset) -> list[str]:
        """The partitions that failed although nothing that they read did."""
        failed = self._failed(asset)
        for upstream in self._plan.assets[asset]:
            causes = self._failed(upstream)
            if asset.stage.is_per_source and upstream.stage.is_per_source:
                failed = [each for each in failed if each not in causes]
            elif causes:
                return []
        return failed

    def _to_catch_up(self, asset: Asset, own: Sequence[str]) -> list[str]:
        """The partitions that this step is the first to see, and that Dagster would not show as up to date."""
        self.run.reported |= {(asset.stage.name, each) for each in own}
        built = self._built(asset, self._plan.partitions_of(asset))
        if not (unseen := [each for each in built if (asset.stage.name, each) not in self.run.reported]):
            return []
        self.run.reported |= {(asset.stage.name, each) for each in unseen}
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

        return [each for each in unseen if not is_current(each)]

    def _materializations(self, asset: Asset, partitions: Sequence[str], more: dict[str, Any]) -> Iterator[Event]:
        if not partitions:
            return
        if asset.stage in INPUT_FILES:
            # The files as they were read. Without these, the next observation would mark what was built as unsynced.
            yield from (observation_as_read(self._plan, self.run.build, asset.stage, each) for each in partitions)
        key, deps, built = self._plan.key(asset.name), list(self._plan.deps(asset)), {}
        if asset.stage is release and self.run.build.publish:
            published = release(self.run.build).summary
            built = {BUILT_VERSION: published.withdrawn or published.version or ""}
            yield from self._releases.mark_reports(built[BUILT_VERSION])
        provenance = internals.provenance_tags(self._instance, self.context.run.run_id, deps) | built
        for partition in partitions:
            values = metadata(self.run, self._instance, asset.stage, partition)
            self._links[asset] = links_among(values)
            if asset.stage is release:
                self.context.log.info(what_happened(self.run.build))
                if is_held_back(self.run.build):
                    # Nothing was published, so nothing that waits for a new release may start.
                    yield dg.AssetObservation(key, metadata=values | more)
                    continue
            tags = provenance | internals.version_tags(self._output(asset, partition).content)
            yield dg.AssetMaterialization(key, None, values | more, _dagster_partition(asset, partition) or None, tags)

    def _evaluations(self, asset: Asset) -> Iterator[Event]:
        for result in check_results(self.run.build, asset, self._links.get(asset, {})):
            yield internals.check_evaluation(self._instance, self._plan.key(asset.name), result)


def _dagster_partition(asset: Asset, partition: str) -> str:
    return partition if asset.stage.is_per_source else ""


def _label(asset: Asset, partition: str) -> str:
    return f"{asset.name}[{partition}]" if asset.stage.is_per_source else asset.name
