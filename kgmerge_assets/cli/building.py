"""Building from the command line: progress while it runs, and a summary after."""

import atexit
import gc
from typing import Any

import click

from kgmerge_assets.cli.terminal import printable, say
from kgmerge_assets.model.errors import KgmergeError
from kgmerge_assets.project.project import Project

# A build that is done sooner shows no progress, unless asked to.
_LONG_SECONDS = 1.5


def build_and_tell(project: Project, *, quiet: bool, progress: bool, **options: Any) -> None:
    """`options` are the run's configuration, such as `force`."""
    # Rarer garbage collection, and none at exit, saves 15% of a 1,000-edge build. Much of that is in the imports below.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)

    from kgmerge_assets.cli.progress import Progress
    from kgmerge_assets.cli.summary import preview_summary, summary, warnings
    from kgmerge_assets.orchestration.running import run_job
    from kgmerge_assets.publish.preview import remove_pages_of
    from kgmerge_assets.publish.release import outcome_of, what_happened

    watcher = Progress(delay=0 if progress else float("inf") if quiet else _LONG_SECONDS)
    try:
        with watcher.shown():
            build = run_job(project, watcher, **options)
    except KgmergeError:
        if not watcher.build and project.file:
            remove_pages_of(project.file)
        elif watcher.build and not (watcher.build.publish or quiet) and (preview := preview_summary(watcher.build)):
            # The diff often shows why a check blocks the build.
            say(f"The preview:{preview}\n")
        raise
    if not quiet:
        say(summary(build))
    elif outcome_of(build) == "withdrawn":
        click.echo(f"Warning: {what_happened(build)}", err=True)
    for warning in warnings(build):
        click.echo(f"Warning: {printable(warning)}", err=True)
