"""Building from the command line: progress while it runs, and a summary after."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from kgmerge_assets.cli.descriptions import described_diff
from kgmerge_assets.cli.terminal import nearby, one_line, printable, say, table
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.joined_graph import joined_graph, widened_columns
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.table_stages import table_warnings
from kgmerge_assets.incremental.build import Build, Output
from kgmerge_assets.inspection.changes import ReleaseDiff
from kgmerge_assets.model.errors import KgmergeError, suggestion
from kgmerge_assets.model.ledger import OUTCOMES
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.project.discovery import why_passed_over
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.catalog import asset_partitions, asset_stages
from kgmerge_assets.publish.editions import account_of, edition_builds
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.publish.preview import DIFF, remove_pages_of
from kgmerge_assets.publish.release import outcome_of, release, what_happened
from kgmerge_assets.publish.release_report import release_report, top_repair
from kgmerge_assets.publish.running import Watcher, make_all_assets
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.settings.release_settings import RULE_GROUPS
from kgmerge_assets.system import records
from kgmerge_assets.system.parallel import rows_counted_by

_REDRAW_SECONDS = 0.2
_BAR = "{elapsed} |{bar:20}| {n}/{total} steps, {desc}"
_ALWAYS_SHOWN = ("merged", "dangling", "kept")
_MOST_RESPELT = 10
# A build that is done sooner shows no progress, unless asked to.
_LONG_SECONDS = 1.5


def build_and_tell(project: Project, *, quiet: bool, progress: bool, **options: Any) -> None:
    """`options` are the run's configuration, such as `force`."""
    watcher = _Progress(delay=0 if progress else float("inf") if quiet else _LONG_SECONDS)
    try:
        with watcher.shown():
            build = _run(project, watcher, options)
    except KgmergeError:
        if not watcher.build and project.file:
            remove_pages_of(project.file)
        elif watcher.build and not (watcher.build.publish or quiet) and (preview := _preview_summary(watcher.build)):
            # The diff often shows why a check blocks the build.
            say(f"The preview:{preview}\n")
        raise
    if not quiet:
        say(_summary(build))
    elif outcome_of(build) == "withdrawn":
        click.echo(f"Warning: {what_happened(build)}", err=True)
    for warning in _warnings(build):
        click.echo(f"Warning: {printable(warning)}", err=True)


def _run(project: Project, watcher: Watcher, options: dict[str, Any]) -> Build:
    """Dagster runs the job only if it has a home in which to record it."""
    if not (home := os.environ.get("DAGSTER_HOME")):
        if project.settings.schedule:
            from kgmerge_assets.orchestration.factory import definitions
            from kgmerge_assets.orchestration.resources import GraphPlan

            # Only Dagster can tell whether it takes the schedule, and a mistake there should not wait for the UI.
            definitions(GraphPlan(project), watcher)
        return make_all_assets(project, watcher, **options)
    from kgmerge_assets.orchestration.running import run_job

    return run_job(project, watcher, Path(home).expanduser(), **options)


class _Progress(Watcher):
    """Shows nothing until `delay` seconds have passed."""

    def __init__(self, delay: float) -> None:
        super().__init__()
        self._delay, self._began = delay, time.monotonic()
        # Asked now, since a recorded run redirects the stream to Dagster's log.
        self._is_terminal = sys.stderr.isatty()
        self._rows, self._detail = 0, ""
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

    def progresses(self, text: str) -> None:
        self._detail, elapsed = one_line(text), time.monotonic() - self._began
        if not self._is_terminal and elapsed >= self._delay:
            click.echo(f"[{elapsed:5.0f} s] {self._detail}", err=True)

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
                    running = [step for step in self._started if step not in build.outputs] or self._started
                    bar.n = sum(step in build.outputs for step in steps)
                    bar.set_description_str(self._detail or self._doing(*running[-1]))
                    self._done.wait(_REDRAW_SECONDS)


def _summary(build: Build) -> str:
    stages = {stage.name for stage in asset_stages(build.project) if stage is not release}
    outputs = [output for (name, _), output in build.outputs.items() if name in stages and isinstance(output, Output)]
    reused = f"{sum(output.reused for output in outputs)} of {len(outputs)} stage outputs were reused.\n"
    graph = _graph(build) if build.project.sources else ""
    is_withdrawn = outcome_of(build) == "withdrawn"
    files = _preview_summary(build) if not build.publish else "" if is_withdrawn else _files(build)
    return graph + ("" if release(build).reused else reused) + what_happened(build) + files


def _graph(build: Build) -> str:
    ids = id_map(build).summary
    refused, unused = sum(ids.refused.values()), sum(ids.unused.values())
    mappings = f"Mappings: {ids.mappings.rows:,} applied, {refused:,} refused, {unused:,} unused.\n"
    if any(row.copies for row in ledger(build)):
        mappings += "An ambiguous id is not mapped. With `ambiguous: each`, its edges went to each of its matches.\n"
    accounts = map(account_of, edition_builds(build))
    editions = "".join("\n  ".join([account.headline, *account.left_out]) + "\n" for account in accounts)
    repair = top_repair(build, release_report(build).summary.repairs)
    return f"{_ledger(build)}\n\n{_respelt(build)}{mappings}{_biolink_errors(build)}{printable(editions + repair)}"


def _biolink_errors(build: Build) -> str:
    findings = release_report(build).summary.findings
    has_errors = any(findings.table(name).total for name in (*RULE_GROUPS["errors"], "other_biolink_errors"))
    return "Some rows break the Biolink Model. The report and `kgmerge check` say which.\n" if has_errors else ""


def _ledger(build: Build) -> str:
    rows = ledger(build)
    shown = [name for name in OUTCOMES if name in _ALWAYS_SHOWN or any(getattr(row, name) for row in rows)]
    rows_in = ["rows_in"] if any(row.rows_in != row.rows_read for row in rows) else []
    copies = ["copies"] if any(row.copies for row in rows) else []
    counts = [*rows_in, "rows_read", *copies, "remapped", *shown]
    lines = [[row.source, row.kind, *(getattr(row, name) for name in counts)] for row in rows]
    totals = [
        ["total", kind, *(sum(getattr(row, name) for row in rows if row.kind == kind) for name in counts)]
        for kind in KINDS
    ]
    return table(["source", "kind", *(name.replace("_", " ") for name in counts)], lines + totals)


def _respelt(build: Build) -> str:
    """The prefixes that sources write otherwise than the graph does."""
    sources = {
        name: {prefix for rows in output.summary.kinds.values() for prefix in rows.prefixes}
        for name, output in joined_graph.each(build).items()
    }
    changes = [
        f"{old}: as {new}: (in {', '.join(names)})"
        for old, new in id_map(build).summary.spelling.prefixes.items()
        if (names := [name for name, used in sources.items() if old in used])
    ]
    more = f", and {len(changes) - _MOST_RESPELT:,} more" if len(changes) > _MOST_RESPELT else ""
    return printable(f"Prefixes respelt: {', '.join(changes[:_MOST_RESPELT])}{more}.\n") if changes else ""


def _files(build: Build) -> str:
    layout, live = build.project.layout, build.history.store.live
    # The files of editions, Parquet tables and per-source exports are many, so their folders stand for them.
    many = r"^(editions/[^/]+|.*?\.parquet" + ("|sources)/.*" if build.settings.exports.per_source else ")/.*")
    names = sorted({re.sub(many, r"\1", name) for name in (*(live.checksums if live else ()), layout.manifest.name)})
    files = "".join(f"\n  {nearby((layout.manifest.parent / name).resolve())}" for name in names)
    if not layout.remote_release:
        return files
    copies = "" if layout.cluster_cache else f" Their working copies:{files}"
    return f"\n  {layout.remote_release}/manifest.json, which points to the files.{copies}"


def _preview_summary(build: Build) -> str:
    """The files of the preview and its diff, or nothing if the build left none."""
    if not (diff := build.project.layout.preview / DIFF).is_file():
        return ""
    files = "".join(f"\n  {nearby(path)}" for path in sorted(build.project.layout.preview.iterdir()))
    changes = records.load(ReleaseDiff, diff)
    return f"{files}\n\n{described_diff(changes) if changes else 'There is no release to compare with.'}"


def _warnings(build: Build) -> Iterator[str]:
    for label in build.project.passed_over:
        yield f"{label} was not read: {why_passed_over(label)}."
    for name in build.settings.tables:
        yield from (f"table {name}: {warning}" for warning in table_warnings(build, name))
    if build.project.sources:
        yield from (warning for source in joined_graph.each(build).values() for warning in source.summary.warnings)
        yield from (
            f"{check.name}: {check.message}" for check in release_report(build).summary.checks if not check.passed
        )
        for account in map(account_of, edition_builds(build)):
            yield from (f"edition {account.name}: {message}" for message in account.failed_checks)
        yield from widened_columns(build)
        yield from _unknown_columns(build)
        if changed := sum(sum(part.summary.tsv_changes.values()) for part in exports.each(build).values()):
            yield f"TSV cannot carry {changed:,} of the values as they are. See `tsv_changes` in the manifest."


def _unknown_columns(build: Build) -> Iterator[str]:
    settings, known = build.settings, {name.lower() for kind in KINDS for name in graph_of(build).columns[kind]}
    for name in (*settings.id_columns, *settings.single_valued, *settings.edge_merge.ignore):
        if name.lower() not in known:
            yield f"The settings name the column '{name}', which no source has.{suggestion(name, known)}"
