"""Running the `rebuild` job in this process, for the command line, and the Dagster home that records it."""

import os
import shutil
from pathlib import Path

import dagster as dg
import yaml

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.errors import UsageError, combined
from kgmerge_assets.orchestration.dagster_internals import unrecorded_instance
from kgmerge_assets.orchestration.factory import definitions
from kgmerge_assets.orchestration.resources import GraphPlan, Watcher, range_over
from kgmerge_assets.project.project import Project

_SETTINGS = Path(__file__).with_name("dagster.yaml")
# These apply in a user's own home too, unless its file sets them. The run queue is left to such a file.
_DEFAULT_SECTIONS = ("telemetry", "nux", "python_logs")


def open_home(home: Path) -> dg.DagsterInstance:
    """The instance in an existing folder. Dagster's telemetry is off unless the folder's own settings turn it on."""
    file = home / _SETTINGS.name
    if not file.exists():
        shutil.copyfile(_SETTINGS, file)
    own, ours = (yaml.safe_load(path.read_bytes()) or {} for path in (file, _SETTINGS))
    overrides = {name: ours[name] | (own.get(name) or {}) for name in _DEFAULT_SECTIONS}
    return dg.DagsterInstance.local_temp(str(home), overrides)


def run_job(project: Project, watcher: Watcher, **options: object) -> Build:
    """Build and publish the project, or raise what stopped it. With `DAGSTER_HOME` set, the run is kept there."""
    home = _home()
    watcher.is_recorded = bool(home)
    job = definitions(GraphPlan(project), watcher).resolve_job_def("rebuild")
    run_config = {
        "resources": {"kgmerge": {"config": {name: value for name, value in options.items() if value is not None}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    with open_home(home) if home else unrecorded_instance() as instance:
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
