"""`pruned_graph`: a source's edges split into kept, filtered and dangling."""

from collections import Counter
from dataclasses import dataclass, field

from kgmerge_assets.graph.filtering import attached_sources, checked_filters, filter_columns, running
from kgmerge_assets.graph.joined_graph import accepted_rows, joined
from kgmerge_assets.graph.merged_nodes import anchor_ids, known_ids, merged_nodes
from kgmerge_assets.graph.normalized_edges import ChosenEdges, edge_columns, normalized_edges, preview_of_ends
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, partitioned
from kgmerge_assets.incremental.stored import Table, store
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    Metadata,
    RowPreview,
    column_schema,
    grid,
    resolution_by_prefix,
)
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import TRIPLE
from kgmerge_assets.model.sql import Relation
from kgmerge_assets.rules import filters, pruning
from kgmerge_assets.system.paths import AnyPath

MOST_MISSED = 10


@dataclass(frozen=True)
class PrunedGraph:
    # The content of the normalized edges.
    base: str
    # The edges that are filtered or lack an end (see `pruning.flagged`). None if there are none.
    flagged: Table | None = None
    counts: dict[str, int] = field(default_factory=dict)
    # Ends that are no node, by their prefix as written.
    missing_ends: dict[str, int] = field(default_factory=dict)
    # The missing ids that cost the most edges.
    most_missed: dict[str, int] = field(default_factory=dict)

    @property
    def dangling(self) -> int:
        return self.counts.get(pruning.DANGLING, 0)

    @property
    def lacking_an_end(self) -> int:
        """Whether they were pruned or kept."""
        return self.dangling + self.counts.get(pruning.KEPT_DANGLING, 0)

    @property
    def filtered(self) -> int:
        return self.counts.get(pruning.FILTERED, 0)


def _own_series(build: Build, name: str) -> Metadata:
    """Dagster plots one line for each name, through all partitions. A name for each source gives each a line."""
    lacking = pruned_graph(build, name).summary.lacking_an_end
    return {f"dangling_edges in {name}": lacking} if accepted_rows(build, name)["edges"] else {}


def dangling_counts(build: Build) -> Metadata:
    """For the metadata of the whole graph: the total, and each source's count."""
    outputs = pruned_graph.each(build)
    total: Metadata = {"dangling_edges": sum(output.summary.lacking_an_end for output in outputs.values())}
    # Dagster draws only the first hundred plots.
    worst_first = sorted(outputs, key=lambda name: -outputs[name].summary.lacking_an_end)
    return total | {key: count for name in worst_first for key, count in _own_series(build, name).items()}


def _metadata(build: Build, name: str) -> Metadata:
    pruned, edges = pruned_graph(build, name).summary, normalized_edges(build, name).summary
    counts = accepted_rows(build, name)
    ends = {
        prefix: (ids, edges.remapped_ends.get(prefix, 0), ids - pruned.missing_ends.get(prefix, 0))
        for prefix, ids in joined(build, name, "edges").prefixes.items()
    }
    values: Metadata = {
        "nodes": counts["nodes"],
        "edges": counts["edges"] + edges.added_copies - pruned.dangling - pruned.filtered,
        "dangling_edges": pruned.lacking_an_end,
        **_own_series(build, name),
        "filtered_edges": pruned.filtered,
    }
    if ends:
        values["resolved_share"] = 1 - sum(pruned.missing_ends.values()) / (2 * (counts["edges"] + edges.added_copies))
        values["resolved_by_prefix"] = resolution_by_prefix(ends)
        values["most_missed_ids"] = grid(["missing id", "edges"], pruned.most_missed.items())
    return values | column_schema(edges.columns)


def _preview(build: Build, name: str) -> RowPreview:
    if flagged := flagged_edges(build, name):
        return RowPreview(
            flagged, sql.as_they_are(TRIPLE) | {"outcome": "__outcome", "missing": "_missing", "filter": "_filter"}
        )
    return preview_of_ends(build, name)


@partitioned(
    PrunedGraph,
    amends=[normalized_edges],
    upstream=[merged_nodes],
    settings=["dangling", "filters"],
    group="merge",
    metadata=_metadata,
    preview=_preview,
)
def pruned_graph(build: Build, name: str) -> Recipe[PrunedGraph]:
    """The source's edges, split into kept, filtered and dangling."""
    edges = normalized_edges(build, name)
    own: Needs = {normalized_edges: {"its normalized edges": edges.content}}
    if edges.summary.edge_index is None:
        return Recipe(
            lambda _: PrunedGraph(edges.content), {**own, merged_nodes: {}, "dangling": None, "filters": None}
        )
    rules = checked_filters(build, build.settings.early_filters, "edges", lambda: edge_columns(build))
    needs: Needs = {
        **own,
        merged_nodes: {"the set of node ids": merged_nodes(build).summary.ids_digest},
        "dangling": build.settings.dangling == "prune",
        "filters": [build.settings.early_filters, edge_columns(build) if rules else None],
    }
    if build.project.sources[name].attach:
        needs["the nodes that it attaches to"] = [merged_nodes(build).summary.nodes.digest, attached_sources(build)]
    return Recipe(lambda folder: _prune(build, name, rules, folder), needs, size=edges.summary.edge_index.rows)


def _prune(build: Build, name: str, rules: filters.Numbered, folder: AnyPath) -> PrunedGraph:
    engine, edges, ids = build.engine, ChosenEdges(build, name).rows, known_ids(build)
    normalized, filtered = normalized_edges(build, name), None
    if rules:
        named = Rows(f"select *, {sql.text(name)} as __sources from ({edges.query}) as t", edges.columns)
        filtered = filters.first_removals(
            rules, named, "_row", filter_columns(build, "edges", edge_columns(build)), ids
        )
    if build.project.sources[name].attach:
        unattached = filters.unattached_edges(edges, anchor_ids(build))
        filtered = filters.earliest([unattached, filtered]) if filtered else unattached
    known = {end: sql.narrowed(Relation.of(ids), "id", ranges) for end, ranges in normalized.summary.ranges.items()}
    query = pruning.flagged(edges.query, known, filtered, build.settings.filters, build.settings.dangling == "prune")
    with running(rule for _, rule in rules):
        flagged, base = store(engine, query, folder, "flagged"), normalized.content
    if not flagged.rows:
        return PrunedGraph(base)
    relation = flagged.relation(engine, folder)
    ends = pruning.missing_ends(relation)
    tallies = {
        "counts": f"select __outcome as k, count(*) as n from {relation} group by 1",
        "missing_ends": f"select {sql.prefix('written')} as k, count(*) as n from ({ends}) as t group by 1",
        "most_missed": f"""
            select id as k, count(distinct _row) as n from ({ends}) as t
            group by 1 order by 2 desc, 1 limit {MOST_MISSED}""",
    }
    counted = {tally: Counter[str]() for tally in tallies}
    stacked = sql.union(
        f"select {sql.text(tally)} as tally, k, n from ({query}) as t" for tally, query in tallies.items()
    )
    for tally, key, count in engine.rows(f"select * from ({stacked}) as t order by n desc, k"):
        counted[tally][key] = count
    return PrunedGraph(base, flagged, **{tally: dict(counts) for tally, counts in counted.items()})


def flagged_edges(build: Build, name: str) -> Relation | None:
    """A source's edges that are filtered or lack an end, if it has any."""
    output = pruned_graph(build, name)
    return output.summary.flagged.relation(build.engine, output.folder) if output.summary.flagged else None


def kept_edges(build: Build, name: str) -> ChosenEdges:
    """The edges that pruning keeps."""
    edges, summary = ChosenEdges(build, name), pruned_graph(build, name).summary
    if not summary.dangling and not summary.filtered:
        return edges
    return edges.without(
        f"select _row from {flagged_edges(build, name)} where __outcome <> {sql.text(pruning.KEPT_DANGLING)}"
    )
