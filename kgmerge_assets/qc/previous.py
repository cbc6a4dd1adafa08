"""The release that is published now, which a build compares itself with and may patch."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.store.publishing import scratch_folder
from kgmerge_assets.system import records


def published(build: Build) -> Manifest | None:
    """The manifest as it was when this build first looked."""
    path = build.project.layout.manifest
    return build.once("published", lambda: records.load(Manifest, build.destination.published(path)))


def baseline_digest(build: Build) -> str | None:
    """Names the graph to compare with. Publishing a graph does not change it, so the report stays up to date."""
    manifest = published(build)
    if manifest is None:
        return None
    return manifest.previous_graph_digest if manifest.graph_digest == graph_of(build).content else manifest.graph_digest


@contextmanager
def published_database(build: Build) -> Iterator[Path | None]:
    """A copy of the published database, if there is one. Whoever has the file itself open may hold its lock."""
    layout = build.project.layout
    if not layout.database.is_file():
        yield None
        return
    copy = scratch_folder(layout) / "previous.duckdb"
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield Path(shutil.copyfile(layout.database, copy))
    finally:
        copy.unlink(missing_ok=True)
