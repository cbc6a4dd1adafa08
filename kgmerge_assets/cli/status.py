"""`kgmerge status`."""

import json
from dataclasses import asdict

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import printable, say


@click.command("status")
@options.project
@options.as_json
def command(project: str | None, as_json: bool) -> None:
    """Say what is out of date and why, without building."""
    from kgmerge_assets.incremental.session import look_at
    from kgmerge_assets.project.project import load_project
    from kgmerge_assets.publish.catalog import described_status, statuses

    with look_at(load_project(project)) as build:
        found = statuses(build)
    if as_json:
        is_current = all(each.is_current for each in found)
        say(json.dumps({"up_to_date": is_current, "stages": list(map(asdict, found))}, indent=2))
    else:
        say(printable("\n".join(described_status(found))))
