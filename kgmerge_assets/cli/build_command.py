"""`kgmerge build`."""

import click

from kgmerge_assets.cli import options
from kgmerge_assets.model.errors import KgmergeError


@click.command("build")
@options.project
@click.option("--version", metavar="VERSION", help="Name the release, which keeps it for good. [default: the date]")
@click.option("--no-publish", is_flag=True, help="Run the gates, write the report and the diff, and publish nothing.")
@options.force
@options.quiet
@options.progress
def command(
    project: str | None, version: str | None, no_publish: bool, force: bool, quiet: bool, progress: bool
) -> None:
    """Build a project and publish its release.

    PROJECT is a kgmerge.yaml or its folder. By default it is $KGMERGE_PROJECT, ./kgmerge.yaml or ./data/kgmerge.yaml.
    """
    from kgmerge_assets.cli.building import build_and_tell
    from kgmerge_assets.project.project import find_project, load_project

    file = find_project(project)
    try:
        loaded = load_project(file)
    except KgmergeError:
        from kgmerge_assets.publish.preview import remove_pages_of

        remove_pages_of(file)
        raise
    build_and_tell(loaded, quiet=quiet, progress=progress, force=force, version=version, publish=not no_publish)
