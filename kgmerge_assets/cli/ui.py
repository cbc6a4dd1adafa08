"""`kgmerge ui`."""

import click

from kgmerge_assets.cli import options


@click.command("ui")
@options.project
@click.option("--port", default=3000, show_default=True, type=click.IntRange(1, 65535), help="The port on 127.0.0.1.")
def command(project: str | None, port: int) -> None:
    """Start the Dagster UI and daemon for a project."""
    from kgmerge_assets.orchestration.serving import serve
    from kgmerge_assets.project.project import load_project

    raise SystemExit(serve(load_project(project), port, click.echo))
