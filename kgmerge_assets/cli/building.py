"""Building from the command line: progress while it runs, and a summary after."""

import sys
import threading
import time
from dataclasses import dataclass, field

import click

from kgmerge_assets.cli.summary import summary, warnings
from kgmerge_assets.cli.terminal import printable, say
from kgmerge_assets.orchestration.resources import Watcher
from kgmerge_assets.orchestration.running import run_job
from kgmerge_assets.project.project import Project

# A build that is done sooner shows no progress, unless asked to.
_LONG_SECONDS = 1.5


@dataclass
class _Progress(Watcher):
    """On a terminal, one line that is rewritten. In a log, a line per stage."""

    after: float = _LONG_SECONDS
    began: float = field(default_factory=time.monotonic)
    shown: set[str] = field(default_factory=set)
    # Partitions start on several threads.
    turn: threading.Lock = field(default_factory=threading.Lock)

    def waits(self) -> None:
        click.echo("Waiting for another build of this project to finish.", err=True)

    def starts(self, stage: str, partition: str) -> None:
        elapsed = time.monotonic() - self.began
        if elapsed < self.after or stage.endswith("_preview"):
            return
        with self.turn:
            if sys.stderr.isatty():
                click.echo(f"\r\033[K[{elapsed:5.0f} s] {stage} {printable(partition)[:40]}", err=True, nl=False)
            elif stage not in self.shown:
                click.echo(f"[{elapsed:5.0f} s] {stage}", err=True)
            self.shown.add(stage)

    def clear(self) -> None:
        if self.shown and sys.stderr.isatty():
            click.echo("\r\033[K", err=True, nl=False)


def build_and_tell(project: Project, *, force: bool, quiet: bool, progress: bool) -> None:
    watcher = _Progress(after=0 if progress else float("inf") if quiet else _LONG_SECONDS)
    try:
        build = run_job(project, watcher, force=force)
    finally:
        watcher.clear()
    if not quiet:
        say(summary(build))
    for warning in warnings(build):
        click.echo(f"Warning: {printable(warning)}", err=True)
