"""The Dagster definitions. Nothing outside this package imports Dagster."""
