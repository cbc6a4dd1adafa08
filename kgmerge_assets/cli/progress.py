"""A long build's progress: a bar on a terminal, and a line for each stage in a log."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from kgmerge_assets.cli.terminal import one_line
from kgmerge_assets.orchestration.resources import Watcher
from kgmerge_assets.publish.catalog import asset_partitions
from kgmerge_assets.system.parallel import rows_counted_by

_REDRAW_SECONDS = 0.2
_BAR = "{elapsed} |{bar:20}| {n}/{total} steps, {desc}"


class Progress(Watcher):
    """Shows nothing until `delay` seconds have passed."""

    def __init__(self, delay: float) -> None:
        super().__init__()
        self._delay, self._began = delay, time.monotonic()
        # Asked now, since a recorded run redirects the stream to Dagster's log.
        self._is_terminal = sys.stderr.isatty()
        self._rows = 0
        self._started: list[tuple[str, str]] = []
        self._logged: set[str] = set()
        self._lock, self._done = threading.Lock(), threading.Event()

    def waits(self) -> None:
        click.echo("Waiting for another build of this project to finish.", err=True)

    def starts(self, stage: str, partition: str) -> None:
        if stage.endswith("_preview"):
            return
        elapsed = time.monotonic() - self._began
        with self._lock:
            self._started.append((stage, partition))
            if not self._is_terminal and elapsed >= self._delay and stage not in self._logged:
                self._logged.add(stage)
                click.echo(f"[{elapsed:5.0f} s] {self._doing(stage, partition)}", err=True)

    @contextmanager
    def shown(self) -> Iterator[None]:
        drawing = None
        if self._is_terminal and self._delay < threading.TIMEOUT_MAX:
            drawing = threading.Thread(target=self._draw, args=(os.dup(sys.stderr.fileno()),), daemon=True)
            drawing.start()
        try:
            with rows_counted_by(self._add_rows):
                yield
        finally:
            self._done.set()
            if drawing:
                drawing.join()

    def _add_rows(self, rows: int) -> None:
        with self._lock:
            self._rows += rows

    def _doing(self, stage: str, partition: str) -> str:
        rows = f"{self._rows:,} rows read, " if self._rows else ""
        return f"{rows}{stage} {one_line(partition)[:40]}".rstrip()

    def _draw(self, descriptor: int) -> None:
        """A thread of its own keeps the clock going through a long query."""
        with os.fdopen(descriptor, "w", encoding=sys.stderr.encoding, errors="replace") as terminal:
            self._done.wait(self._delay)
            while not (build := self.build) or not self._started:
                if self._done.wait(_REDRAW_SECONDS):
                    return
            if self._done.is_set():
                return
            from tqdm import tqdm

            steps = [(stage.name, name) for stage, names in asset_partitions(build).items() for name in names]
            # The bar starts blank, until its clock has been set back to the start of the build.
            with tqdm(total=len(steps), file=terminal, leave=False, dynamic_ncols=True, bar_format=" ") as bar:
                bar.start_t -= time.monotonic() - self._began
                bar.bar_format = _BAR
                while not self._done.is_set():
                    running = [each for each in self._started if each not in build.outputs] or self._started
                    bar.n = sum(step in build.outputs for step in steps)
                    bar.set_description_str(self._doing(*running[-1]))
                    self._done.wait(_REDRAW_SECONDS)
