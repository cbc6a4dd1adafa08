"""A project's `Definitions`, with its jobs, schedule and sensor, for the UI, the command lines and users' own code."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import dagster as dg
from pydantic import Field

from kgmerge_assets.inputs.session import look_at
from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.assets import input_asset, stage_asset
from kgmerge_assets.orchestration.release_events import ReleaseRecord, up_to_date_result
from kgmerge_assets.orchestration.resources import GraphPlan, as_failure, build_resource, range_over
from kgmerge_assets.project.project import Project, load_project
from kgmerge_assets.publish.input_versions import INPUT_FILES, stamps_digest
from kgmerge_assets.publish.release import release
from kgmerge_assets.publish.rollbacks import roll_back
from kgmerge_assets.publish.running import Watcher
from kgmerge_assets.publish.status import is_up_to_date
from kgmerge_assets.settings.project_settings import ScheduleSettings
from kgmerge_assets.store.history import History

SENSOR_SECONDS = 30
_DEFAULT_SCHEDULE = ScheduleSettings(cron="0 3 * * *", timezone="UTC")


class KgmergeComponent(dg.Component, dg.Model, dg.Resolvable):
    """A kgmerge project: its assets and checks, its jobs, and its schedule and sensor."""

    project: str = Field(default=".", description="A kgmerge.yaml or its folder, from the folder of this defs.yaml.")
    key_prefix: str | list[str] = Field(
        default=[], description="Starts the asset keys and all other names, so that several projects fit side by side."
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / Path(self.project).expanduser(), self.key_prefix)


def build_definitions(
    project: Project | str | Path | None = None, key_prefix: str | Sequence[str] = ()
) -> dg.Definitions:
    """A project's assets, checks, job, schedule, sensor and resources, to merge into your own `Definitions`.

    `project` is a `kgmerge.yaml` or its folder. With a `key_prefix`, the other definitions' names start with it too.
    """
    loaded = project if isinstance(project, Project) else load_project(project)
    return definitions(GraphPlan(loaded, [key_prefix] if isinstance(key_prefix, str) else key_prefix), Watcher())


def definitions(plan: GraphPlan, watcher: Watcher) -> dg.Definitions:
    with warnings.catch_warnings():
        # Observable assets are in beta, which a user can do nothing about.
        warnings.simplefilter("ignore", dg.BetaWarning)
        inputs = [input_asset(plan, stage) for stage in INPUT_FILES if stage.enabled(plan.project)]
        assets = [stage_asset(plan, asset) for asset in plan.assets]
        resources = {plan.named("kgmerge"): build_resource(plan, watcher)}
        own = dg.Definitions(assets=[*inputs, *assets], resources=resources, jobs=[_rollback_job(plan)])
    return dg.Definitions.merge(_automation(plan, assets), own)


def in_one_process(own: dg.Definitions) -> dg.Definitions:
    """Let runs of any selection use the job's executor. Left to the caller, since definitions have only one."""
    return dg.Definitions.merge(own, dg.Definitions(executor=dg.in_process_executor))


def _automation(plan: GraphPlan, assets: Sequence[dg.AssetsDefinition]) -> dg.Definitions:
    """The `rebuild` job, and the schedule and sensor that launch it."""
    settings = plan.project.settings
    job = dg.define_asset_job(
        plan.named("rebuild"),
        selection=assets,
        description="Bring every source up to date and publish the release. What has not changed is reused.",
        # One process shares one build, and starts far sooner than a process per step.
        executor_def=dg.in_process_executor,
    )

    when = settings.schedule or _DEFAULT_SCHEDULE
    try:
        schedule = dg.ScheduleDefinition(
            name=plan.named("scheduled_rebuild"),
            job=job,
            cron_schedule=when.cron,
            execution_timezone=when.timezone,
            execution_fn=lambda _: _request(plan, plan.project.reloaded()),
            description="Rebuilds at the times under `schedule:` in the project file.",
            default_status=dg.DefaultScheduleStatus.RUNNING if settings.schedule else dg.DefaultScheduleStatus.STOPPED,
        )
    except dg.DagsterInvalidDefinitionError:
        raise UsageError(
            f"schedule: '{when.cron}' in '{when.timezone}' is not valid. "
            "Give five cron fields such as '0 3 * * *', and a time zone such as 'Europe/Berlin'."
        ) from None

    @dg.sensor(
        name=plan.named("rebuild_on_change"),
        job=job,
        minimum_interval_seconds=SENSOR_SECONDS,
        description="Launches one run when the project's files have changed and stopped changing.",
        default_status=dg.DefaultSensorStatus.RUNNING if settings.watch else dg.DefaultSensorStatus.STOPPED,
    )
    def on_change(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        try:
            return _when_settled(plan, context)
        except KgmergeError as error:
            return dg.SkipReason(str(error))

    return dg.Definitions(jobs=[job], schedules=[schedule], sensors=[on_change])


def _when_settled(plan: GraphPlan, context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """The cursor holds the files' stamps at the last tick, and those that were last acted on."""
    project = plan.project.reloaded()
    seen, handled = json.loads(context.cursor or "[null, null]")
    now = stamps_digest(project)
    if now != seen:
        context.update_cursor(json.dumps([now, handled]))
        return dg.SkipReason("Files changed. Waiting for them to stop changing.")
    if now == handled:
        return dg.SkipReason("No file has changed.")
    context.update_cursor(json.dumps([now, now]))
    with look_at(project) as build:
        if is_up_to_date(build):
            return dg.SkipReason("The release is up to date.")
    return _request(plan, project)


def _request(plan: GraphPlan, present: Project) -> dg.RunRequest:
    """The daemon refuses a range that ends on a source it has not loaded. The run loads and builds that one anyway."""
    known = [name for name in present.sources if name in plan.project.sources]
    return dg.RunRequest(tags=range_over(known or list(present.sources)))


class RollbackConfig(dg.Config):
    version: str = Field(description="The release to go back to. The asset `release` lists them.")


def _rollback_job(plan: GraphPlan) -> dg.JobDefinition:
    key = plan.key(release.name)

    @dg.op(name=plan.named("roll_back"), out={})
    def step(context: dg.OpExecutionContext, config: RollbackConfig):  # type: ignore[no-untyped-def]
        with as_failure():
            outcome = roll_back(plan.project, config.version, lambda: context.log.info("Waiting for a build to end."))
            context.log.info(outcome)
            record = ReleaseRecord(plan, context.instance, History(plan.project.layout), context.run.run_id)
            yield from record.describe(outcome)
        yield internals.check_evaluation(context.instance, key, up_to_date_result({release.name: outcome}))

    @dg.job(
        name=plan.named("rollback"),
        description="Make a kept release current. Later builds do not publish the withdrawn graph again.",
        config=dg.ConfigMapping(
            lambda given: {"ops": {step.name: {"config": given}}}, RollbackConfig.to_config_schema().as_field()
        ),
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        step()

    return job
