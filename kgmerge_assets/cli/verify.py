"""`kgmerge verify`."""

import click

from kgmerge_assets.cli.terminal import printable, say
from kgmerge_assets.model.errors import DataError


@click.command("verify")
@click.argument("release", required=False)
def command(release: str | None) -> None:
    """Read every file of a release, and compare it with the manifest.

    RELEASE is a project, PROJECT@VERSION, a release folder, a database or a URL. By default it is the current release
    of the default project.
    """
    from kgmerge_assets.project.outputs import named_release

    found = named_release(release)
    if faults := found.faults():
        listed = "".join(f"\n  {each}" for each in faults)
        raise DataError(f"Version {found.version} at {found.folder} differs from its manifest:{listed}")
    say(printable(f"Version {found.version} is whole: its {len(found.checksums):,} files match the manifest."))
