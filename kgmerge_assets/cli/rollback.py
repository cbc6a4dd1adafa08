"""`kgmerge rollback`."""

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import say


@click.command("rollback")
@click.argument("version")
@options.project
def command(version: str, project: str | None) -> None:
    """Make a kept release the current one.

    The releases after it are withdrawn: no build publishes the same rows again, unless it has --force.
    """
    from kgmerge_assets.project.project import load_project
    from kgmerge_assets.publish.rollbacks import roll_back

    def wait() -> None:
        click.echo("Waiting for a build of this project to finish.", err=True)

    say(roll_back(load_project(project), version, wait))
