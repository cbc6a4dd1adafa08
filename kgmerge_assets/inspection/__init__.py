"""Reading published releases: `explain`, `diff` and the Python API. Nothing here builds or imports Dagster."""
