"""`kgmerge build`."""

import click

from kgmerge_assets.cli import options


@click.command("build")
@options.project
@options.force
@options.quiet
@options.progress
def command(project: str | None, force: bool, quiet: bool, progress: bool) -> None:
    """Build a project and publish its release.

    PROJECT is a kgmerge.yaml or its folder. By default it is $KGMERGE_PROJECT, ./kgmerge.yaml or ./data/kgmerge.yaml.
    """
    from kgmerge_assets.cli.building import build_and_tell
    from kgmerge_assets.project.project import load_project

    build_and_tell(load_project(project), force=force, quiet=quiet, progress=progress)
