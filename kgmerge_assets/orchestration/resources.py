"""The resources of a run: DuckDB, and the build that all its assets share."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import dagster as dg
from dagster_duckdb import DuckDBResource

from kgmerge_assets.incremental.build import Build, Key
from kgmerge_assets.incremental.session import duckdb_config, open_build
from kgmerge_assets.model.errors import KgmergeError, UsageError, explained
from kgmerge_assets.orchestration.event_log import kept_open
from kgmerge_assets.orchestration.graph_plan import PARTITION, RANGE_END, RANGE_START, GraphPlan
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.catalog import asset_stages
from kgmerge_assets.settings.export_settings import Format


@dataclass
class Watcher:
    """Follows a run from the process that started it."""

    # Whether the run's events are stored. If not, what only the UI would show is not gathered.
    is_recorded: bool = True
    build: Build | None = None
    errors: list[KgmergeError] = field(default_factory=list)

    def waits(self) -> None:
        """The run waits for another build of the project."""

    def starts(self, stage: str, partition: str) -> None:
        """A stage's partition is being made."""


@dataclass
class Run:
    """What assets get as their resource. `reported` holds the outputs that already have their event."""

    plan: GraphPlan
    watcher: Watcher
    build: Build
    reported: set[Key] = field(default_factory=set)


@contextmanager
def as_failure(watcher: Watcher) -> Iterator[None]:
    """Show a user's mistake as its message."""
    try:
        with explained():
            yield
    except KgmergeError as error:
        watcher.errors.append(error)
        raise dg.Failure(str(error), allow_retries=False) from None


def _options(project: Project) -> dict[str, dg.Field]:
    """What the Launchpad offers. The defaults are the project's settings."""
    settings = project.settings

    def choice(name: str, values: tuple[str, ...]) -> dg.Enum:
        return dg.Enum(name, [dg.EnumValue(value) for value in values])

    def setting(name: str, shape: object, default: object) -> dg.Field:
        return dg.Field(shape, default_value=default, description=type(settings).model_fields[name].description)

    return {
        "force": dg.Field(bool, default_value=False, description="Rebuild everything, even what is up to date."),
        "dangling": setting("dangling", choice("Dangling", ("prune", "keep", "placeholders")), settings.dangling),
        "singletons": setting("singletons", choice("Singletons", ("keep", "remove")), settings.singletons),
        "match_predicates": setting("match_predicates", [str], list(settings.match_predicates)),
        "export_formats": dg.Field(
            [choice("ExportFormat", get_args(Format))],
            default_value=list(settings.exports.formats),
            description="The formats to publish beside the database.",
        ),
    }


def _for_this_run(project: Project, options: Mapping[str, Any]) -> Project:
    exports = project.settings.exports.model_copy(update={"formats": tuple(options["export_formats"])})
    changes = {name: options[name] for name in ("dangling", "singletons")}
    changes |= {"match_predicates": tuple(options["match_predicates"]), "exports": exports}
    return replace(project, settings=project.settings.model_copy(update=changes))


def _refuse_empty_range(project: Project, tags: Mapping[str, str]) -> None:
    """Dagster would run no partition of a reversed range, and call that a success."""
    if RANGE_START in tags:
        start, end, ranks = tags[RANGE_START], tags.get(RANGE_END, ""), project.ranks
        if start not in ranks or ranks.get(end, -1) < ranks[start]:
            whole = "...".join(list(ranks)[:1] + list(ranks)[-1:])
            raise UsageError(f"The partition range {start}...{end} holds no source. The whole range is {whole}.")


def _refuse_no_partition(plan: GraphPlan, run: dg.DagsterRun) -> None:
    """Dagster would fail part of the way through, in words that do not say what to do."""
    partitioned = set(plan.keys([stage.name for stage in asset_stages(plan.project) if stage.is_per_source]))
    selected = partitioned & (run.asset_selection or partitioned)
    if plan.project.sources and selected and not {RANGE_START, PARTITION} & set(run.tags):
        raise UsageError("This run names no source. Choose a partition or a range: any one brings the rest up to date.")


def build_resources(plan: GraphPlan, watcher: Watcher) -> dict[str, object]:
    duckdb_key = plan.named("duckdb")

    @dg.resource(
        config_schema=_options(plan.project),
        required_resource_keys={duckdb_key},
        description="The project's build. Builds of one project take turns.",
    )
    def kgmerge(context: dg.InitResourceContext) -> Iterator[Run]:
        def wait() -> None:
            watcher.waits()
            if context.log:
                context.log.info("Waiting for another build of this project to finish.")

        project = _for_this_run(plan.project, context.resource_config)
        connect = getattr(context.resources, duckdb_key).get_connection
        with ExitStack() as stack:
            with as_failure(watcher):
                if context.run:
                    _refuse_empty_range(project, context.run.tags)
                    _refuse_no_partition(plan, context.run)
                opened = open_build(project, force=context.resource_config["force"], connect=connect, on_wait=wait)
                build = watcher.build = stack.enter_context(opened)
            build.on_start = watcher.starts
            if context.instance and context.run:
                stack.enter_context(kept_open(context.instance, context.run.run_id))
            yield Run(plan, watcher, build)

    database = DuckDBResource(database=":memory:", connection_config=duckdb_config(plan.project))
    return {plan.named("kgmerge"): kgmerge, duckdb_key: database}
