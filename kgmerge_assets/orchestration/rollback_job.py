"""The `rollback` job, which makes a kept release current again."""

import dagster as dg
from pydantic import Field

from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.asset_checks import up_to_date_result
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.release_events import ReleaseRecord
from kgmerge_assets.orchestration.resources import as_failure
from kgmerge_assets.publish.release import release
from kgmerge_assets.publish.rollbacks import roll_back
from kgmerge_assets.store.history import History


class RollbackConfig(dg.Config):
    version: str = Field(description="The release to go back to. The asset `release` lists them.")


def rollback_job(plan: GraphPlan) -> dg.JobDefinition:
    key = plan.key(release.name)

    @dg.op(name=plan.named("roll_back"), out={})
    def step(context: dg.OpExecutionContext, config: RollbackConfig):  # type: ignore[no-untyped-def]
        with as_failure():
            outcome = roll_back(plan.project, config.version, lambda: context.log.info("Waiting for a build to end."))
        context.log.info(outcome)
        with as_failure():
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
