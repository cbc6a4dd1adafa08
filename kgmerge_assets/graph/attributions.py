"""`attributions`: the version and licence of each source and mapping input.

Nothing that parses or merges reads this stage, so correcting a version rebuilds only what publishes it.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from typing import Any

from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.graph.mappings.looked_up_mappings import MAPPING_SETTINGS, inputs_by_entry, mapping_stages
from kgmerge_assets.graph.raw_sources import raw_sources, source_attribution
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, whole
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.model.metadata import Metadata, grid
from kgmerge_assets.model.secrets import scrubbed
from kgmerge_assets.write.database import ReleaseTable

_COLUMNS = {field.name: "text" for field in fields(Attribution)}


@dataclass(frozen=True)
class Attributions:
    # The graph's own `license`, `description` and `url`, as far as they are set.
    graph: dict[str, str]
    # In rank order.
    sources: dict[str, Attribution]
    # By file or service, in order of precedence.
    mapping_sets: dict[str, Attribution]


def _mapping_sets(build: Build) -> dict[str, Attribution]:
    by_name: dict[str, Attribution] = {}
    for entry, inputs in zip(build.settings.mappings, inputs_by_entry(build), strict=True):
        table = entry.shown if entry.table else None
        for rows in (given.output.summary for given in inputs):
            if name := rows.service.url if rows.service else next((record.path for record in rows.inputs), table):
                by_name.setdefault(name, entry.attribution | Attribution(**scrubbed(rows.stated.known())))
    return by_name


def attribution_metadata(manifest: Manifest) -> Metadata:
    """For the asset that publishes a release."""
    own = {"license": manifest.license, "description": manifest.description, "url": manifest.url}
    entries = [*manifest.sources.items(), *manifest.mapping_sets.items()]
    rows = [(name, *(value or "" for value in astuple(stated))) for name, stated in entries if stated.known()]
    values: Metadata = {name: value for name, value in own.items() if value}
    return values | ({"sources": grid(["source", *_COLUMNS], rows)} if rows else {})


def _tables(build: Build) -> list[ReleaseTable]:
    def table(name: str, key: str, entries: Mapping[str, Attribution]) -> ReleaseTable:
        rows: list[tuple[Any, ...]] = [
            (label, rank, *astuple(stated)) for rank, (label, stated) in enumerate(entries.items())
        ]
        return ReleaseTable.of_rows(name, {key: "text", "rank": "bigint"} | _COLUMNS, rows)

    summary = attributions(build).summary
    return [table("sources", "source", summary.sources), table("mapping_sets", "file", summary.mapping_sets)]


@whole(
    Attributions,
    upstream=[raw_sources, joined_graph, *mapping_stages()],
    settings=["license", "description", "url", *MAPPING_SETTINGS],
    tables=_tables,
)
def attributions(build: Build) -> Recipe[Attributions]:
    """The version and licence of each source and mapping input."""
    raw_sources.each(build)
    sources = {name: source_attribution(build, name) for name in build.project.sources}
    summary = Attributions(build.settings.about, sources, _mapping_sets(build))
    needs: Needs = {stage: {} for stage in attributions.inputs}
    return Recipe(lambda _: summary, needs | dict.fromkeys(MAPPING_SETTINGS) | {"a version or a licence": summary})
