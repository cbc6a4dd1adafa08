"""What a release's manifest says."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from kgmerge_assets import biolink
from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.closure.closure_inputs import hierarchy
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.graph.table_stages import table_inputs
from kgmerge_assets.graph.transforming import transformer_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.inputs import Input, fingerprinted, full_label
from kgmerge_assets.model.manifest import FORMAT_VERSION, FileRecord, Manifest
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.model.secrets import host_of, scrubbed, without_folders
from kgmerge_assets.model.version import __version__
from kgmerge_assets.publish.editions import edition_builds
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.qc.previous import baseline_digest
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.write import tsv

_FOR_READERS = ("description", "license", "url", "citation", "version", "prefixes", "match_predicates", "predicates")


def shown_settings(build: Build) -> dict[str, Any]:
    """Those that shape the release, with the discovered sources."""
    sources = {
        name: each.model_dump(mode="json", exclude_defaults=True) for name, each in build.project.sources.items()
    }
    others = build.settings.model_dump(mode="json", exclude={"sources", "engine", "cache", "work", "releases"})
    shown = dict(scrubbed(others | {"sources": sources}))
    if not build.project.edition:
        return shown
    # A filter's condition can spell out the very rows that it removes.
    shown["filters"] = [{"name": each["name"]} for each in shown["filters"]]
    return dict(_without_url_folders(shown))


def _without_url_folders(value: Any, path: tuple[str, ...] = ()) -> Any:
    """Settings in which only the URLs that are written for readers, such as a home page, keep their folders."""
    is_of_entry = len(path) == 1 or path[:-1] == ("mappings",) or (len(path) == 3 and path[0] == "sources")
    if is_of_entry and path[-1] in _FOR_READERS:
        return value
    if isinstance(value, dict):
        return {key: _without_url_folders(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_url_folders(item, path) for item in value]
    if path == ("mappings", "normalizer", "url"):
        return host_of(value)
    return without_folders(value) if isinstance(value, str) else value


def manifest_of(build: Build, inputs: list[FileRecord]) -> Manifest:
    """Without what is known only once the files are staged."""
    manifest = Manifest(
        FORMAT_VERSION,
        build.settings.name,
        "",
        __version__,
        biolink.VERSION,
        "",
        None,
        shown_settings(build),
        inputs,
        [],
        {},
        [],
        license=build.settings.license,
        description=build.settings.description,
        url=build.settings.url,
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
        sources=attributions(build).summary.sources,
        mapping_sets=attributions(build).summary.mapping_sets,
        source_digests={
            kind: {name: graph.source_digest(name, kind) for name in build.project.sources} for kind in KINDS
        },
        tsv_changes=dict(sum((Counter(each.summary.tsv_changes) for each in exports.each(build).values()), Counter())),
        tsv_untyped_columns={kind: tsv.untyped_columns(graph.columns[kind]) for kind in KINDS if has_tsv},
    )


def all_inputs(build: Build) -> list[FileRecord]:
    """Every file that the release is made from, other than code."""
    counted = list(table_inputs(build))
    others = []
    if build.project.sources:
        counted += [each for raw in raw_sources.each(build).values() for each in raw.summary.inputs]
        counted += id_map(build).summary.inputs
        counted += [each for output in hierarchy.each(build).values() for each in output.summary.inputs]
        others = list(_uncounted_inputs(build))
    known = {each.path for each in counted}
    checksums = {each.file.label: each.sha256 for each in others if each.file.label not in known}
    own = [
        *(FileRecord(each.path, each.sha256, each.rows) for each in counted),
        *(FileRecord(label, sha256, None) for label, sha256 in checksums.items()),
    ]
    # Editions may have mappings of their own.
    of_editions = {each.path: each for edition in edition_builds(build) for each in all_inputs(edition)}
    own += [each for path, each in of_editions.items() if path not in known and path not in checksums]
    return own if build.project.edition else [replace(each, path=full_label(build, each.path)) for each in own]


def _uncounted_inputs(build: Build) -> Iterator[Input]:
    """Files that are not read as rows."""
    for name in build.project.sources:
        if transformer := transformer_of(build, name):
            yield from transformer.files.values()
    if file := build.settings.gates.qc_expect:
        yield fingerprinted(build, InputFile(build.project.root / file, file))
