"""The `rollback` job, which makes a kept release current again."""

import dagster as dg
from pydantic import Field

from kgmerge_assets.orchestration import dagster_internals as internals
from kgmerge_assets.orchestration.asset_checks import up_to_date_result
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.resources import as_failure
from kgmerge_assets.publish.history_commands import roll_back
from kgmerge_assets.publish.release import release
from kgmerge_assets.store.fingerprints import digest


class RollbackConfig(dg.Config):
    version: str = Field(description="The release to go back to. `kgmerge releases` lists them.")


def rollback_job(plan: GraphPlan) -> dg.JobDefinition:
    key = plan.key(release.name)

    @dg.op(name=plan.named("roll_back"), out={})
    def step(context: dg.OpExecutionContext, config: RollbackConfig):  # type: ignore[no-untyped-def]
        with as_failure():
            outcome = roll_back(plan.project, config.version, lambda: context.log.info("Waiting for a build to end."))
        context.log.info(outcome)
        values = {"version": config.version, "outcome": outcome}
        yield dg.AssetMaterialization(key, None, values, tags=internals.version_tags(digest(values)))
        yield internals.check_evaluation(context.instance, key, up_to_date_result({release.name: outcome}))

    @dg.job(
        name=plan.named("rollback"),
        description="Make a kept release current. The same inputs then do not publish the withdrawn one again.",
        config=dg.ConfigMapping(
            lambda given: {"ops": {step.name: {"config": given}}}, RollbackConfig.to_config_schema().as_field()
        ),
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        step()

    return job
