"""What a release's manifest says."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from kgmerge_assets import biolink
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.incremental.stage import Build
from kgmerge_assets.model.manifest import FORMAT_VERSION, FileRecord, Manifest
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.model.version import __version__
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.qc.previous import baseline_digest
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.write import tsv


def shown_settings(build: Build) -> dict[str, Any]:
    """Those that shape the release, with the discovered sources."""
    sources = {
        name: each.model_dump(mode="json", exclude_defaults=True) for name, each in build.project.sources.items()
    }
    return build.settings.model_dump(mode="json", exclude={"sources", "engine", "cache", "work"}) | {"sources": sources}


def manifest_of(build: Build, inputs: list[FileRecord], outputs: list[FileRecord], tables: dict[str, int]) -> Manifest:
    created = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = Manifest(
        FORMAT_VERSION,
        build.settings.name,
        created,
        __version__,
        biolink.VERSION,
        "",
        None,
        shown_settings(build),
        inputs,
        outputs,
        tables,
        [],
    )
    if not build.project.sources:
        return manifest
    graph = graph_of(build)
    has_tsv = "tsv" in build.settings.exports.formats
    return replace(
        manifest,
        graph_digest=graph.content,
        previous_graph_digest=baseline_digest(build),
        ledger=ledger(build),
        share_digests={
            kind: {name: graph.source_digest(name, kind) for name in build.project.sources} for kind in KINDS
        },
        tsv_changes=dict(sum((Counter(each.summary.tsv_changes) for each in exports.each(build).values()), Counter())),
        tsv_untyped_columns={kind: tsv.untyped_columns(graph.columns[kind]) for kind in KINDS if has_tsv},
    )
