"""The report's files, and what is added when one is handed out: its time, its version and the releases before it.

The cached report follows from the graph and the last other graph alone, so that an unchanged build publishes nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from html import escape

import orjson
from pydantic_core import to_json

from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.qc.comparison import ReportBaselines, current_baseline, published, published_baselines
from kgmerge_assets.qc.report import Baseline, Report, withheld_baseline
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import AnyPath

PAGE = "report.html"
DATA = "report.json"
# Where the page's template leaves room. Users' text cannot imitate these, since it is escaped.
_STAMP, _PLOT = b"<!--stamp-->", b"<!--releases-->"
_PREVIEW = '<strong class="tag warnings">Preview: this build was not published</strong> '


def report_file(report: Report, name: str) -> bytes:
    """The content of `PAGE` or `DATA`."""
    if name == DATA:
        return to_json(report, indent=1) + b"\n"
    from kgmerge_assets.qc.page import render

    return render(report).encode()


def shown_baseline(build: Build, folder: AnyPath, release: Manifest | None = None) -> Baseline | None:
    """The release that this build replaces. `folder` has the cached report, and `release` is what is being staged."""
    current = published(build)
    if release and current and (release.sequence, release.created) == (current.sequence, current.created):
        # The current release only gets a name.
        return published_baselines(build).previous
    baseline = current_baseline(build, _cached_baseline(folder))
    return withheld_baseline(baseline, attributions(build).summary) if baseline and build.project.edition else baseline


def _cached_baseline(folder: AnyPath) -> Baseline | None:
    return records.parse(ReportBaselines, (folder / DATA).read_bytes()).previous


def compared(build: Build, file: AnyPath, release: Manifest | None = None) -> bytes:
    """The cached page or JSON, with the changes since the release that this build replaces."""
    cached, previous = _cached_baseline(file.parent), shown_baseline(build, file.parent, release)
    if previous == cached:
        return file.read_bytes()
    is_same_graph = previous and previous.graph_digest == graph_of(build).content
    report = records.parse(Report, (file.parent / DATA).read_bytes())
    return report_file(replace(report, previous=previous, previous_graph=cached if is_same_graph else None), file.name)


def stamped(build: Build, file: AnyPath, version: str | None = None, releases: Sequence[Manifest] = ()) -> bytes:
    """The content of the cached page or JSON, as users get it. `releases` are oldest first, and end with this one."""
    content = compared(build, file, releases[-1] if releases else None)
    if file.name.endswith(".json"):
        return content.replace(b"{\n", b'{\n "version": ' + orjson.dumps(version) + b",\n", 1) if version else content
    now = datetime.now(UTC)
    seconds = (now - build.began).total_seconds()
    took = f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.1f} min"
    release = f"Release <bdi>{escape(version)}</bdi>. " if version else "" if build.publish else _PREVIEW
    if releases[1:]:
        from kgmerge_assets.qc.page.elements import release_plot

        content = content.replace(_PLOT, release_plot({kept.version: kept.ledger for kept in releases}).encode(), 1)
    return content.replace(_STAMP, f"{release}Built {now:%Y-%m-%d %H:%M} UTC, in {took}.".encode(), 1)
