"""The one factory of the definitions, for the UI, both command lines, tests and users' own code."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from kgmerge_assets.orchestration.assets import graph_assets
from kgmerge_assets.orchestration.automation import automation
from kgmerge_assets.orchestration.graph_plan import GraphPlan
from kgmerge_assets.orchestration.input_assets import input_assets
from kgmerge_assets.orchestration.resources import Watcher, build_resource
from kgmerge_assets.orchestration.rollback_job import rollback_job
from kgmerge_assets.project.project import Project, load_project


def build_definitions(
    project: Project | str | Path | None = None, key_prefix: str | Sequence[str] = ()
) -> dg.Definitions:
    """A project's assets, checks, job, schedule, sensor and resources, to merge into your own `Definitions`.

    `project` is a `kgmerge.yaml` or its folder. With a `key_prefix`, the other definitions' names start with it too.
    """
    loaded = project if isinstance(project, Project) else load_project(project)
    return definitions(
        GraphPlan(loaded, (key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix)), Watcher()
    )


def definitions(plan: GraphPlan, watcher: Watcher) -> dg.Definitions:
    with warnings.catch_warnings():
        # Dagster is pinned, so its beta features cannot change under us.
        warnings.simplefilter("ignore", dg.BetaWarning)
        assets, resources = graph_assets(plan), {plan.named("kgmerge"): build_resource(plan, watcher)}
        own = dg.Definitions(assets=[*input_assets(plan), *assets], resources=resources)
    return dg.Definitions.merge(own, automation(plan, assets), dg.Definitions(jobs=[rollback_job(plan)]))


def in_one_process(own: dg.Definitions) -> dg.Definitions:
    """Let runs of any selection use the job's executor. Left to the caller, since definitions have only one."""
    return dg.Definitions.merge(own, dg.Definitions(executor=dg.in_process_executor))
