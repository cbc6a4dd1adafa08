"""Timing a project through each of the three ways to build it."""

import subprocess

from graphs import new_project
from measuring import BIN, measure
from ui_job import seconds_for_the_job

HEADER = "\n| Project | kgmerge build | dagster asset materialize | The UI's job |\n|---|---|---|---|"


def show(name, edges, *seconds):
    print(f"| {name}, {edges:,} edges | {' | '.join(f'{each:.1f} s' for each in seconds)} |", flush=True)


def through_each_interface(folder, settings):
    """The seconds of each, from nothing. The release of `kgmerge build` stays."""
    new_project(folder, **settings)
    asked = subprocess.run(
        [BIN / "kgmerge", "partition-range"], cwd=folder, capture_output=True, text=True, check=False
    )
    ends = asked.stdout.strip().split("...") if "..." in asked.stdout else []
    assets = [
        "-m",
        "kgmerge_assets.definitions",
        "--select",
        "*",
        *["--partition-range", "...".join(ends)] * bool(ends),
    ]
    in_the_ui = seconds_for_the_job(folder, ends)
    new_project(folder, **settings)
    materialized = measure([BIN / "dagster", "asset", "materialize", *assets], folder).seconds
    new_project(folder, **settings)
    return measure([BIN / "kgmerge", "build"], folder).seconds, materialized, in_the_ui
