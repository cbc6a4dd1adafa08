"""`merged_edges`: duplicate statements merged across sources, unique edge ids, and singleton nodes.

Only what changes is stored. `final_graph.py` applies it to the pruned sources.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.filtering import attached_sources, followed, late_removals
from kgmerge_assets.graph.joined_graph import having, input_columns, rows_read
from kgmerge_assets.graph.merge_candidates import (
    KEY_SETTINGS,
    MergeGroups,
    collapses,
    edge_key,
    merge_candidates,
    merge_groups,
    mergeable,
    merged_columns,
    repeated_edges,
)
from kgmerge_assets.graph.merged_nodes import known_ids, merged_nodes
from kgmerge_assets.graph.normalized_edges import ChosenEdges, by_source, edge_columns, normalized_edges, stacked_hashes
from kgmerge_assets.graph.pruned_graph import flagged_edges, kept_edges, pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import WHOLE, Needs, Recipe, whole
from kgmerge_assets.incremental.stored import TableBySource, digest_of, store_by_source
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    Metadata,
    column_schema,
)
from kgmerge_assets.model.query import Rows, of_source, rank, stacked, with_ranks, with_sources
from kgmerge_assets.model.schema import Kind, Schema
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import edge_ids, edge_merge, pruning
from kgmerge_assets.rules.pruning import without
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath


def derived_ids(
    build: Build, edges: Mapping[str, ChosenEdges], groups: MergeGroups, space: Workspace, edits: list[TableBySource]
) -> tuple[Relation, dict[str, str]]:
    """The edges that get a derived id, with the columns of `edge_ids.NONE`, and `MergedEdges.ids_made_from`.

    `edits` are the stored tables of the edges that were filtered late, and of those that have merged values.
    """
    repeats, ranks = repeated_edges(build), build.project.ranks
    if not (repeats.summary.ids.rows or repeats.summary.lacking_ids):
        return Relation.of(edge_ids.NONE), {}
    absorbed = space.keep(with_sources(f"select __rank from {groups.grouping} where __rank <> __group", ranks))

    edges = {name: chosen.without(of_source(absorbed, name)) for name, chosen in edges.items()}
    repeated = repeats.summary.ids.relation(build.engine, repeats.folder)
    if repeats.summary.ids.rows and "id" not in groups.merged.columns:
        # Most repeated ids are those of duplicates, and their hashes alone show that.
        hashes = f"select id as h from ({stacked_hashes(space, list(edges.values()))}) as t where id is not null"
        repeated = space.repeated(hashes, sum(rows_read(build, name) for name in edges))

    def merged(name: str, chosen: ChosenEdges) -> Rows:
        rows = mergeable(chosen, collapses(build))
        values = Rows(of_source(groups.merged.relation, name), groups.merged.columns)
        return edge_merge.with_merged_values(rows, values)

    everything = stacked({name: merged(name, chosen) for name, chosen in edges.items()}, ["id"], ranks)
    compared = everything if space.count(repeated) else everything.where("false")
    losers = space.keep(with_sources(edge_ids.outranked(compared, repeated), ranks))
    lacking = {name: edges[name].only(rows) for name, rows in by_source(build, losers).items()}
    # Equal rows are numbered across sources, so without merging no source's ids follow from its own rows.
    is_numbered = build.settings.edge_merge.key == "none"
    on_their_own = [name for name in repeats.summary.lacking_ids if not (is_numbered or name in lacking)]
    lacking |= {name: edges[name] for name in repeats.summary.lacking_ids}
    if not lacking:
        return Relation.of(edge_ids.NONE), {}

    def derived(name: str, chosen: ChosenEdges) -> Query:
        rows = merged(name, chosen)
        columns = [column for column in merged_columns(build) if column == "id" or rows.has(column)]
        return edge_ids.needing_ids(stacked({name: rows}, columns, ranks), losers, edge_key(build))

    made_from = _ids_made_from(build, on_their_own, absorbed, edits)
    known = _stored_ids(build, made_from)
    keys = [derived(name, chosen) for name, chosen in lacking.items() if name not in known]
    if is_numbered:
        keys = [edge_ids.numbered_repeats(sql.union(keys))]
    fresh = [space.keep_all(list(map(edge_ids.as_ids, keys))).query] if keys else []
    proposed = Relation.of(sql.union([*fresh, *known.values()]))
    held = everything.where("id is not null")
    while space.count(taken := space.keep(edge_ids.taken(proposed, held))):
        proposed, made_from = space.keep(edge_ids.derived_again(proposed, taken)), {}
    return proposed, made_from


def _ids_made_from(build: Build, sources: list[str], absorbed: Relation, edits: list[TableBySource]) -> dict[str, str]:
    if not sources:
        return {}
    by_sources = f"select _source, {digest_of('_row')} from {absorbed} as t group by _source"
    gone: dict[str, str] = dict(build.engine.rows(by_sources))
    rules = [edge_key(build), collapses(build), build.model.checksum, build.settings.engine.kind]
    edited = {name: [gone.get(name), *(table.digests.get(name) for table in edits)] for name in sources}
    return {name: digest([pruned_graph(build, name).content, edited[name], rules]) for name in sources}


def _stored_ids(build: Build, made_from: Mapping[str, str]) -> dict[str, Query]:
    """By source, the ids that the last build derived from the same rows. An edition also takes the project's."""
    stored = {}
    for other in (build, *build.shares_with) if made_from else ():
        if last := merged_edges.last_output(other, WHOLE):
            ids = last.summary.new_ids.relation(build.engine, last.folder)
            for name in (name for name in made_from if last.summary.ids_made_from.get(name) == made_from[name]):
                ranked = f"{rank(build.project.ranks[name])} as __rank"
                stored[name] = (
                    f"select _source, _row, {ranked}, false as __had_id, id from ({of_source(ids, name)}) as t"
                )
    return stored


@dataclass(frozen=True)
class MergedEdges:
    """Each table has `_source` and `_row`."""

    # The columns that hold a value.
    columns: Schema
    # The first row of each merged group, with the group's values of the `merged_columns`. It has its own of the others.
    merged: TableBySource
    merged_columns: tuple[str, ...]
    # Every row of every merged group, with `_first` and `_merged_into`. Their values are in `merge_candidates`.
    duplicates: TableBySource
    new_ids: TableBySource
    # For each source whose derived ids follow from its own final rows alone, a digest of all that decides those rows.
    ids_made_from: dict[str, str]
    replaces_ids: bool
    # What the filters that need the whole graph removed, with `_filter`.
    filtered_edges: TableBySource
    filtered_nodes: TableBySource
    singletons: TableBySource
    # The `id` of each node that stands in for a missing end.
    placeholders: TableBySource
    # Whether edges merge by their triple alone.
    collapses: bool


def _metadata(build: Build, _: str) -> Metadata:
    merged, pruned = merged_edges(build).summary, [output.summary for output in pruned_graph.each(build).values()]
    absorbed = merged.duplicates.rows - merged.merged.rows
    lost = sum(source.dangling + source.filtered for source in pruned) + merged.filtered_edges.rows
    removed_nodes = merged.filtered_nodes.rows + merged.singletons.rows
    return {
        "nodes": merged_nodes(build).summary.nodes.rows - removed_nodes + merged.placeholders.rows,
        "edges": _size(build, list(build.project.sources)) - lost - absorbed,
        "dangling_edges": sum(source.lacking_an_end for source in pruned),
        "merged_edges": absorbed,
        "derived_ids": merged.new_ids.rows,
        "singleton_nodes": merged.singletons.rows,
        "placeholder_nodes": merged.placeholders.rows,
        **column_schema(merged.columns),
    }


@whole(
    MergedEdges,
    amends=[pruned_graph, merged_nodes, merge_candidates],
    upstream=[repeated_edges],
    settings=[*KEY_SETTINGS, "filters", "closure", "dangling", "singletons"],
    group="merge",
    metadata=_metadata,
)
def merged_edges(build: Build) -> Recipe[MergedEdges]:
    """Duplicate statements merged across sources, and singleton nodes."""
    pruned, sources, settings = pruned_graph.each(build), list(having(build, "edges")), build.settings
    merge_candidates.each(build)
    nodes, attached = merged_nodes(build).summary, attached_sources(build)
    reads_nodes = attached or settings.late_filters or settings.singletons == "remove"
    edges = {f"the edges of {name}": pruned[name].content for name in sources}
    needs: Needs = {
        pruned_graph: edges,
        # These two follow from the normalized edges, which `pruned_graph` covers.
        repeated_edges: {},
        merge_candidates: {},
        merged_nodes: {"merged_nodes": [nodes.nodes, nodes.ids_digest] if reads_nodes else None},
        "the order of edge sources": sources,
        "the edge columns": edge_columns(build),
        "filters": settings.late_filters,
        "`attach`": attached,
        "closure": [followed(build, rule) for rule in settings.late_filters if rule.under],
    }

    def make(folder: AnyPath) -> MergedEdges:
        with Workspace(build.engine) as space:
            return _Merge(build, sources, folder, space).run()

    return Recipe(make, needs, size=_size(build, sources))


def _size(build: Build, sources: list[str]) -> int:
    indexes = (normalized_edges(build, name).summary.edge_index for name in sources)
    return sum(index.rows for index in indexes if index)


class _Merge:
    """The steps of `merged_edges`. `edges` holds each source's edges that are still in the graph."""

    def __init__(self, build: Build, sources: list[str], folder: AnyPath, space: Workspace) -> None:
        self.build, self.engine, self.settings = build, build.engine, build.settings
        self.folder, self.space = folder, space
        self.edges = {name: kept_edges(build, name) for name in sources}
        self.collapse, self.columns, self.key = collapses(build), merged_columns(build), edge_key(build)

    def run(self) -> MergedEdges:
        filtered = self._filter()
        groups = merge_groups(self.build, self.edges, self.space)
        merged = self._save_in_order(
            "merged", groups.merged.select(groups.merged.columns, _source="_source", _row="_row")
        )
        new_ids, ids_made_from = derived_ids(self.build, self.edges, groups, self.space, [filtered["edges"], merged])
        members = with_sources(groups.grouping.query, self.build.project.ranks)
        duplicates = f"""
            with members as ({members}),
            group_ids as ({groups.ids})
            select m._source, m._row, m.__rank = m.__group as _first, coalesce(n.id, g.id) as _merged_into
            from members as m join group_ids as g on g.__group = m.__group
            left join {new_ids} as n on n.__rank = m.__group"""
        return MergedEdges(
            self.columns,
            merged,
            groups.merged.columns,
            self._save_in_order("duplicates", duplicates),
            self._save_in_order("new_ids", f"select _source, _row, id from {new_ids}"),
            ids_made_from,
            bool(self.space.count(new_ids, "__had_id")),
            filtered["edges"],
            filtered["nodes"],
            self._singletons(filtered["nodes"]),
            self._placeholders(),
            self.collapse,
        )

    def _save(self, name: str, query: Query) -> TableBySource:
        return store_by_source(self.engine, query, self.folder, name)

    def _save_in_order(self, name: str, query: Query) -> TableBySource:
        """In this order, a query for one source's rows, or for a range of them, can skip the others."""
        return self._save(name, f"{query} order by 1, 2")

    def _ranked(self, table: TableBySource, columns: tuple[str, ...], folder: AnyPath | None = None) -> Rows:
        relation = table.relation(self.engine, folder or self.folder)
        return Rows(with_ranks(relation, self.build.project.ranks), columns)

    def _stacked(self, chosen: dict[str, ChosenEdges]) -> Rows:
        rows = {name: mergeable(edges, self.collapse) for name, edges in chosen.items()}
        return stacked(rows, self.columns, self.build.project.ranks)

    def _nodes(self) -> Rows:
        output = merged_nodes(self.build)
        return self._ranked(output.summary.nodes, tuple(output.summary.columns), output.folder)

    def _filter(self) -> dict[Kind, TableBySource]:
        edges, nodes = self._stacked(self.edges), self._nodes()
        edges = Rows(f"select *, _source as __sources from ({edges.query}) as t", edges.columns)
        node_columns = input_columns(self.build, "nodes") | merged_nodes(self.build).summary.columns
        columns: dict[Kind, Schema] = {"nodes": node_columns, "edges": edge_columns(self.build)}
        key = "__rank" if self.settings.edge_merge.key == "none" else sql.hashed(self.key.exact(edges))
        graph: dict[Kind, Rows] = {"nodes": nodes, "edges": edges}
        removals = late_removals(self.build, graph, columns, key, known_ids(self.build.main), self.space)
        tables = {kind: self._save(f"filtered_{kind}", query) for kind, query in removals.items()}
        for name in tables["edges"].digests:
            self.edges[name] = self.edges[name].without(
                of_source(tables["edges"].relation(self.engine, self.folder), name)
            )
        return tables

    def _singletons(self, filtered: TableBySource) -> TableBySource:
        query = pruning.NO_NODES
        if self.settings.singletons == "remove":
            nodes = without(self._nodes().query, self._ranked(filtered, ()).query, "__rank")
            query = pruning.singletons(nodes, self._stacked(self.edges).query)
        return self._save("singletons", query)

    def _placeholders(self) -> TableBySource:
        ends = {
            name: Rows(
                f"""select m.*, '' as _file from ({pruning.missing_ends(flagged)}) as m
                    semi join ({edges.hashes}) as l on l._row = m._row""",
                ("id",),
            )
            for name, edges in self.edges.items()
            if self.settings.dangling == "placeholders" and (flagged := flagged_edges(self.build, name))
        }
        query = pruning.placeholders(stacked(ends, ["id"], self.build.project.ranks)) if ends else pruning.NO_NODES
        return self._save("placeholders", query)
