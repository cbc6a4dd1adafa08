"""Running the `rebuild` job in this process, for the command line, and the Dagster home that records it."""

import os
from pathlib import Path

import dagster as dg

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.errors import UsageError, combined
from kgmerge_assets.orchestration.dagster_internals import forgetful_instance
from kgmerge_assets.orchestration.factory import definitions
from kgmerge_assets.orchestration.home import open_home
from kgmerge_assets.orchestration.resources import GraphPlan, Watcher, range_over
from kgmerge_assets.project.project import Project


def run_job(project: Project, watcher: Watcher, **options: object) -> Build:
    """Build and publish the project, or raise what stopped it. With `DAGSTER_HOME` set, the run is kept there."""
    home = _home()
    watcher.is_recorded = bool(home)
    job = definitions(GraphPlan(project), watcher).resolve_job_def("rebuild")
    run_config = {
        "resources": {"kgmerge": {"config": {name: value for name, value in options.items() if value is not None}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    with open_home(home) if home else forgetful_instance() as instance:
        try:
            job.execute_in_process(run_config, instance, tags=range_over(list(project.sources)))
        except dg.DagsterError:
            if not watcher.errors:
                raise
    if watcher.errors:
        raise combined(watcher.errors)
    assert watcher.build
    return watcher.build


def _home() -> Path | None:
    if not (named := os.environ.get("DAGSTER_HOME")):
        return None
    home = Path(named).expanduser()
    if not (home.is_absolute() and home.is_dir()):
        raise UsageError(f"DAGSTER_HOME is '{named}'. Set it to the absolute path of an existing folder, or unset it.")
    return home
