"""What Dagster loads: the project at `$KGMERGE_PROJECT`, `./kgmerge.yaml` or `./data/kgmerge.yaml`."""

from kgmerge_assets.orchestration.factory import build_definitions, in_one_process
from kgmerge_assets.orchestration.resources import as_failure

with as_failure():
    defs = in_one_process(build_definitions())
