"""`kgmerge releases`."""

import json
from dataclasses import asdict

import click

from kgmerge_assets.cli import options
from kgmerge_assets.cli.terminal import say, table


@click.command("releases")
@options.project
@options.as_json
def command(project: str | None, as_json: bool) -> None:
    """List a project's releases, newest first."""
    from kgmerge_assets.project.outputs import history_at
    from kgmerge_assets.publish.rollbacks import list_releases

    found = list_releases(history_at(project))
    if as_json:
        say(json.dumps(list(map(asdict, found)), indent=2))
    elif not found:
        say("Nothing has been published yet.")
    else:
        rows = [
            (each.version, each.created, each.nodes or 0, each.edges or 0, each.verdict or "", "yes" * each.current)
            for each in found
        ]
        say(table(["version", "created", "nodes", "edges", "verdict", "current"], rows))
