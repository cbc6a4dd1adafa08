"""`kgmerge partition-range`."""

import click

from kgmerge_assets.cli import options
from kgmerge_assets.model.errors import UsageError


@click.command("partition-range", short_help="Print the value for Dagster's --partition-range.")
@options.project
def command(project: str | None) -> None:
    """Print the range of all sources, for Dagster's --partition-range."""
    from kgmerge_assets.project.project import load_project

    sources = list(load_project(project).sources)
    if not sources:
        raise UsageError("This project has only tables, so it has no partitions. Leave out --partition-range.")
    click.echo(f"{sources[0]}...{sources[-1]}")
