"""The `rebuild` job, and the schedule and sensor that launch it."""

import json
from collections.abc import Sequence

import dagster as dg

from kgmerge_assets.incremental.session import look_at
from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.orchestration.graph_plan import GraphPlan, range_over
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.catalog import is_up_to_date, stamps_digest
from kgmerge_assets.settings.project_settings import ScheduleSettings

SENSOR_SECONDS = 30
_DEFAULT_SCHEDULE = ScheduleSettings(cron="0 3 * * *", timezone="UTC")


def automation(plan: GraphPlan, assets: Sequence[dg.AssetsDefinition]) -> dg.Definitions:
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
