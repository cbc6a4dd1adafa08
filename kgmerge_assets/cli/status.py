"""`kgmerge status`."""

import json
from dataclasses import asdict
from itertools import groupby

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
    from kgmerge_assets.publish.freshness import statuses

    with look_at(load_project(project)) as build:
        found = statuses(build)
    outdated = [each for each in found if each.reasons]
    waiting = list(dict.fromkeys(each.stage for each in found if each.waits_for))
    if as_json:
        say(json.dumps({"up_to_date": not outdated and not waiting, "stages": list(map(asdict, found))}, indent=2))
        return
    if not outdated and not waiting:
        say("Everything is up to date.")
        return
    say("Out of date:")
    for (stage, reasons), group in groupby(outdated, lambda each: (each.stage, each.reasons)):
        partitions = ", ".join(each.partition for each in group)
        say(printable(f"  {stage}{f' [{partitions}]' if partitions else ''}: {'; '.join(reasons)}"))
    if waiting:
        say(f"Rebuilt after those, where their inputs turn out to differ: {', '.join(waiting)}.")
