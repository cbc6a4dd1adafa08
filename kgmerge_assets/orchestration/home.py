"""The Dagster home, where runs are recorded, and its settings."""

import shutil
from pathlib import Path

import dagster as dg
import yaml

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
