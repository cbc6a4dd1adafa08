"""What the assets share: the project's keys and partitions, and the resource that opens a run's build."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

import dagster as dg
from dagster_duckdb import DuckDBResource
from pydantic import Field

from kgmerge_assets.incremental.build import Build, Key
from kgmerge_assets.inputs.session import duckdb_config, open_build
from kgmerge_assets.model.errors import KgmergeError, UsageError, explained
from kgmerge_assets.model.export_formats import format_names
from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.dagster_internals import PARTITION, RANGE_END, RANGE_START, PlainFailure
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.catalog import Asset, ancestors_in, assets_of
from kgmerge_assets.publish.input_versions import INPUT_FILES
from kgmerge_assets.publish.preview import removing_outdated_pages
from kgmerge_assets.publish.running import Watcher
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.settings.release_settings import ExportSettings


class GraphPlan:
    """A project as Dagster sees it: the names, keys and partitions that all definitions share."""

    def __init__(self, project: Project, key_prefix: Sequence[str] = ()) -> None:
        self.project, self.key_prefix = project, tuple(key_prefix)

    @cached_property
    def partitions(self) -> dg.StaticPartitionsDefinition:
        # Dynamic partitions would not exist on the fresh Dagster home of a CI run.
        return dg.StaticPartitionsDefinition(list(self.project.sources))

    @cached_property
    def assets(self) -> dict[Asset, list[Asset]]:
        """Each asset with those that it reads, which come before it."""
        return assets_of(self.project)

    @cached_property
    def ancestors(self) -> dict[Asset, set[Asset]]:
        return ancestors_in(self.assets)

    @property
    def group(self) -> str:
        """All assets share it, since Dagster opens a lineage of several groups with each one collapsed."""
        return self.named("kgmerge")

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.key_prefix, name])

    def deps(self, asset: Asset) -> dict[dg.AssetKey, bool]:
        """What an asset reads, input files included, and whether each is partitioned."""
        deps = {self.key(upstream.name): upstream.stage.is_per_source for upstream in self.assets[asset]}
        if files := INPUT_FILES.get(asset.stage):
            deps[self.key(files.name)] = asset.stage.is_per_source
        return deps

    def named(self, name: str) -> str:
        """The name of a job, resource or group, which must not clash with another mounted project's."""
        return "_".join([*self.key_prefix, name]).replace("-", "_")


def range_over(sources: Sequence[str]) -> dict[str, str]:
    """The tags of a run from the first of these sources to the last."""
    return {RANGE_START: sources[0], RANGE_END: sources[-1]} if sources else {}


# The Launchpad offers and checks the items of a list only if they are an enum.
ExportFormat = StrEnum("ExportFormat", {name: name for name in format_names()})  # type: ignore[misc]


@dataclass
class Run:
    """What the steps of a run share. `reported` holds the outputs that Dagster's record already shows rightly."""

    plan: GraphPlan
    watcher: Watcher
    build: Build
    reported: set[Key] = field(default_factory=set)
    # Whether Dagster's record of the releases has been compared with the history.
    knows_releases: bool = False


@contextmanager
def as_failure(watcher: Watcher | None = None) -> Iterator[None]:
    """Show a user's mistake as its message alone."""
    try:
        with explained():
            yield
    except KgmergeError as error:
        if watcher:
            watcher.errors.append(error)
        raise PlainFailure(str(error)) from None


def _option(setting: str, default: object) -> Any:
    return Field(default, description=(Settings.model_fields | ExportSettings.model_fields)[setting].description)


def build_resource(plan: GraphPlan, watcher: Watcher) -> dg.ConfigurableResource[Run]:
    settings = plan.project.settings

    # A class for each project, since an option that a run leaves out gets the default of its class.
    class KgmergeResource(dg.ConfigurableResource[Run]):
        """The project's build. A build waits for any other of the same project to finish."""

        # Nested, so that its settings, which follow from `engine:`, stay off the Launchpad.
        duckdb: DuckDBResource
        force: bool = Field(default=False, description="Rebuild everything, even what is up to date.")
        version: str | None = Field(default=None, description="Names the release, and keeps it. By default, the date.")
        publish: bool = Field(default=True, description="With false, the run ends with the gates, report and diff.")
        dangling: Literal["prune", "keep", "placeholders"] = _option("dangling", settings.dangling)
        singletons: Literal["keep", "remove"] = _option("singletons", settings.singletons)
        match_predicates: list[str] = _option("match_predicates", list(settings.match_predicates))
        export_formats: list[ExportFormat] = _option("formats", list(settings.exports.formats))

        @contextmanager
        def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Run]:
            changes = {
                "dangling": self.dangling,
                "singletons": self.singletons,
                "match_predicates": tuple(self.match_predicates),
                "exports": settings.exports.model_copy(update={"formats": tuple(map(str, self.export_formats))}),
            }
            project = replace(plan.project, settings=settings.model_copy(update=changes))
            assert context.instance and context.run and context.log
            run, log = context.run, context.log
            if not run.run_config.get("loggers"):
                internals.hide_debug_lines(log)

            def wait() -> None:
                watcher.waits()
                log.info("Waiting for another build of this project to finish.")

            log_lock = threading.Lock()

            def write_to_log(text: str) -> None:
                with log_lock:
                    log.info(text)

            def tell_progress(text: str) -> None:
                watcher.progresses(text)
                write_to_log(text)

            with ExitStack() as stack:
                with _blaming_no_source(context.instance, run, plan), as_failure(watcher):
                    _refuse_empty_range(project, run.tags)
                    _refuse_no_partition(plan, run)
                    opening = open_build(
                        project,
                        force=self.force,
                        version=self.version,
                        publish=self.publish,
                        connect=self.duckdb.get_connection,
                        on_wait=wait,
                    )
                    build = stack.enter_context(opening)
                stack.enter_context(removing_outdated_pages(build))
                build.on_start, build.log, watcher.build = watcher.starts, write_to_log, build
                build.on_progress = tell_progress
                yield Run(plan, watcher, build)

    return KgmergeResource(duckdb=DuckDBResource(database=":memory:", connection_config=duckdb_config(plan.project)))


@contextmanager
def _blaming_no_source(instance: dg.DagsterInstance, run: dg.DagsterRun, plan: GraphPlan) -> Iterator[None]:
    """Dagster shows all that a failed run planned as failed, even if the run was refused before it read a file."""
    try:
        yield
    except dg.Failure:
        for asset in plan.assets:
            if asset.stage.is_per_source:
                internals.mark_not_attempted(instance, run, plan.key(asset.name))
        raise


def _refuse_empty_range(project: Project, tags: Mapping[str, str]) -> None:
    """Dagster would run no partition of a reversed range, and call that a success."""
    if RANGE_START in tags:
        start, end, ranks = tags[RANGE_START], tags.get(RANGE_END, ""), project.ranks
        if start not in ranks or ranks.get(end, -1) < ranks[start]:
            whole = "...".join(list(ranks)[:1] + list(ranks)[-1:])
            raise UsageError(f"The partition range {start}...{end} holds no source. The whole range is {whole}.")


def _refuse_no_partition(plan: GraphPlan, run: dg.DagsterRun) -> None:
    """Dagster would fail part of the way through, in words that do not say what to do."""
    partitioned = {plan.key(asset.name) for asset in plan.assets if asset.stage.is_per_source}
    selected = partitioned & (run.asset_selection or partitioned)
    if selected and not {RANGE_START, PARTITION} & set(run.tags):
        raise UsageError("This run names no source. Choose a partition or a range: any one brings the rest up to date.")
