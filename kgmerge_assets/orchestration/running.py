"""Running the `rebuild` job in this process, for the command line, and the Dagster home that records it."""

import shutil
from pathlib import Path

import dagster as dg
import yaml

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.errors import UsageError, combined
from kgmerge_assets.orchestration.factory import definitions
from kgmerge_assets.orchestration.resources import GraphPlan, range_over
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.running import Watcher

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


def run_job(project: Project, watcher: Watcher, home: Path, **options: object) -> Build:
    """Build and publish the project, or raise what stopped it. The run is kept in the Dagster home."""
    if not (home.is_absolute() and home.is_dir()):
        raise UsageError(f"DAGSTER_HOME is '{home}'. Set it to the absolute path of an existing folder, or unset it.")
    job = definitions(GraphPlan(project), watcher).resolve_job_def("rebuild")
    run_config = {
        "resources": {"kgmerge": {"config": {name: value for name, value in options.items() if value is not None}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    with open_home(home) as instance:
        try:
            job.execute_in_process(run_config, instance, tags=range_over(list(project.sources)))
        except dg.DagsterError:
            if not watcher.errors:
                raise
    if watcher.errors:
        raise combined(watcher.errors)
    assert watcher.build
    return watcher.build
