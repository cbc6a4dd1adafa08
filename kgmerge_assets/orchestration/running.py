"""Running the `rebuild` job in this process, for the command line."""

import os
from pathlib import Path

import dagster as dg

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.errors import UsageError, combined
from kgmerge_assets.orchestration.factory import definitions
from kgmerge_assets.orchestration.graph_plan import GraphPlan, whole_range
from kgmerge_assets.orchestration.resources import Watcher
from kgmerge_assets.project.project import Project


def run_job(project: Project, watcher: Watcher, **options: object) -> Build:
    """Build and publish the project, or raise what stopped it. With `DAGSTER_HOME` set, the run is kept there."""
    home = os.environ.get("DAGSTER_HOME")
    if home and not (Path(home).expanduser().is_absolute() and Path(home).expanduser().is_dir()):
        raise UsageError(f"DAGSTER_HOME is '{home}'. Set it to the absolute path of a folder that exists, or unset it.")
    watcher.is_recorded = bool(home)
    job = definitions(GraphPlan(project), watcher).resolve_job_def("rebuild")
    run_config = {
        "resources": {"kgmerge": {"config": options}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    with dg.DagsterInstance.get() if home else _forgetful_instance() as instance:
        try:
            job.execute_in_process(run_config, instance, tags=whole_range(project))
        except (dg.Failure, dg.DagsterError):
            if not watcher.errors:
                raise
    if watcher.errors:
        raise combined(watcher.errors)
    assert watcher.build
    return watcher.build


def _forgetful_instance() -> dg.DagsterInstance:
    """An instance for a run that nobody will look up. Storing its events would take 20 ms for each source."""
    instance = dg.DagsterInstance.ephemeral()
    instance.handle_new_event = lambda *_, **__: None  # type: ignore[method-assign]
    instance.get_asset_records = lambda *_, **__: []  # type: ignore[method-assign]
    return instance
