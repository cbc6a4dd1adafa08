import os

from hypothesis import HealthCheck, settings

pytest_plugins = ["buckets", "lab_projects", "three_sources"]

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ.pop("DAGSTER_HOME", None)
os.environ.pop("KGMERGE_PROJECT", None)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
