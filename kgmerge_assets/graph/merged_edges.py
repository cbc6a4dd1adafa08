"""`merged_edges`: duplicate statements merged across sources, unique edge ids, and singleton nodes.

Only what changes is stored. `graph.py` applies it to the pruned sources.
"""

from dataclasses import dataclass
from itertools import compress

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.graph.chosen_edges import ChosenEdges, by_source, stacked_hashes
from kgmerge_assets.graph.filtering import late_removals
from kgmerge_assets.graph.joined_graph import having, input_columns, joined
from kgmerge_assets.graph.merged_nodes import known_ids, merged_nodes
from kgmerge_assets.graph.normalized_edges import edge_columns
from kgmerge_assets.graph.pruned_graph import fates_of, kept_edges, pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.incremental.stored import TableBySource, store_by_source
from kgmerge_assets.model import sql
from kgmerge_assets.model.metadata import (
    Metadata,
    column_schema,
)
from kgmerge_assets.model.query import Rows, of_source, stacked, unranked, with_ranks
from kgmerge_assets.model.schema import Column, Kind, Schema, unify
from kgmerge_assets.rules import edge_ids, edge_merge, loose_ends, pruning
from kgmerge_assets.rules.edge_key import ALL_KNOWLEDGE_SOURCES, EdgeKey
from kgmerge_assets.rules.pruning import without
from kgmerge_assets.system.paths import AnyPath

# Aggregating lists cannot spill to disk, so groups are merged in rounds of about this many rows.
_ROWS_PER_ROUND = 500_000
_MOST_ROUNDS = 64
_SOURCES_AT_ONCE = 8


@dataclass(frozen=True)
class MergedEdges:
    """Each table has `_source` and `_row`."""

    # The columns of `merged` and `duplicates`.
    columns: Schema
    # One edge per merged group, in the place of its first row and before any new id.
    merged: TableBySource
    # Every row of every merged group, with `_first` and `_merged_into`.
    duplicates: TableBySource
    new_ids: TableBySource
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
    merged, pruned = merged_edges(build).summary, [each.summary for each in pruned_graph.each(build).values()]
    absorbed = merged.duplicates.rows - merged.merged.rows
    lost = sum(each.dangling + each.filtered for each in pruned) + merged.filtered_edges.rows
    removed_nodes = merged.filtered_nodes.rows + merged.singletons.rows
    return {
        "nodes": merged_nodes(build).summary.nodes.rows - removed_nodes + merged.placeholders.rows,
        "edges": _size(build, list(build.project.sources)) - lost - absorbed,
        "dangling_edges": sum(each.lacking_an_end for each in pruned),
        "merged_edges": absorbed,
        "derived_ids": merged.new_ids.rows,
        "singleton_nodes": merged.singletons.rows,
        "placeholder_nodes": merged.placeholders.rows,
        **column_schema(merged.columns),
    }


@whole(
    MergedEdges,
    overlays=[pruned_graph, merged_nodes],
    settings=["edge_merge", "biolink.merge_symmetric", "filters", "dangling", "singletons"],
    group="merge",
    metadata=_metadata,
)
def merged_edges(build: Build) -> Recipe[MergedEdges]:
    """Duplicate statements merged across sources, and singleton nodes."""
    pruned, sources, settings = pruned_graph.each(build), list(having(build, "edges")), build.settings
    nodes, reads_nodes = merged_nodes(build).summary, settings.late_filters or settings.singletons == "remove"
    needs = {
        pruned_graph: {f"the edges of {name}": pruned[name].content for name in sources},
        merged_nodes: {"merged_nodes": [nodes.nodes, nodes.ids_digest] if reads_nodes else None},
        "the order of edge sources": sources,
        "the edge columns": edge_columns(build),
        "filters": settings.late_filters,
    }

    def make(folder: AnyPath) -> MergedEdges:
        with Workspace(build.engine) as space:
            return _Merge(build, sources, folder, space).run()

    return Recipe(make, needs, size=_size(build, sources))


def _size(build: Build, sources: list[str]) -> int:
    return sum(joined(build, name, "edges").ingested.accepted.rows for name in sources)


def mergeable(edges: ChosenEdges, collapse: bool) -> Rows:
    """The whole rows, with any column that merging adds."""
    return edge_merge.with_all_knowledge_sources(edges.rows) if collapse else edges.rows


class _Merge:
    """The steps of the stage. `edges` holds each source's edges that are still in the graph."""

    def __init__(self, build: Build, sources: list[str], folder: AnyPath, space: Workspace) -> None:
        self.build, self.engine, self.settings = build, build.engine, build.settings
        self.folder, self.space = folder, space
        self.edges = {name: kept_edges(build, name) for name in sources}
        # Pruned edges are among these: leaving them out would cost more than the few candidates that they add.
        self.hashes = stacked_hashes(space, [ChosenEdges(build, name) for name in sources])
        self.size = _size(build, sources)
        self.collapse = self.settings.edge_merge.key == "triple"
        added = {ALL_KNOWLEDGE_SOURCES: Column(is_list=True, needs_escaping=True)} if self.collapse else {}
        self.columns = {name: each for name, each in unify([edge_columns(build), added]).items() if each.item != "none"}
        self.key = EdgeKey.of(self.columns, self.settings.edge_merge, self.settings.biolink.merge_symmetric)

    def run(self) -> MergedEdges:
        filtered = self._filter()
        members = self._members()
        merged = self._merged(members)
        groups = self._ranked(merged, tuple(self.columns))
        new_ids = self._new_ids(members, groups)
        duplicates = f"""
            select m._source, m._row, m._file, m._first, coalesce(n.id, g.id) as _merged_into,
                {sql.names(self.columns, "m")}
            from ({members.query}) as m join ({groups.query}) as g on g.__rank = m.__group
            left join {new_ids} as n on n.__rank = m.__group"""
        return MergedEdges(
            self.columns,
            merged,
            self._save("duplicates", duplicates),
            self._save("new_ids", f"select _source, _row, id from {new_ids} order by __rank"),
            bool(self.engine.rows(f"select 1 from {new_ids} where __had_id limit 1")),
            filtered["edges"],
            filtered["nodes"],
            self._singletons(filtered["nodes"]),
            self._placeholders(),
            self.collapse,
        )

    def _save(self, name: str, query: str) -> TableBySource:
        return store_by_source(self.engine, query, self.folder, name)

    def _merged(self, members: Rows) -> TableBySource:
        names, query = edge_merge.contested(members, self.columns, self.key)
        added_to = list(compress(names, self.engine.rows(query)[0]))
        [(size,)] = self.engine.rows(f"select count(*) from ({members.query}) as t")
        rounds = 1 if self.engine.cluster_tasks else min(size // _ROWS_PER_ROUND + 1, _MOST_ROUNDS)
        chosen = (members.where(f"__group % {rounds} = {number}") for number in range(rounds))
        queries = [edge_merge.merged(rows, self.columns, self.key, added_to, self.collapse).query for rows in chosen]
        with Workspace(self.engine) as space:
            parts = queries if rounds == 1 else [f"select * from {space.keep(query)}" for query in queries]
            place = {name: name for name in ("_source", "_row", "_file")}
            query = Rows(sql.union(parts), members.columns).select(members.columns, **place)
            return self._save("merged", f"{query} order by __rank")

    def _ranked(self, table: TableBySource, columns: tuple[str, ...], folder: AnyPath | None = None) -> Rows:
        relation = table.relation(self.engine, folder or self.folder)
        return Rows(with_ranks(relation, self.build.project.ranks), columns)

    def _stacked(self, chosen: dict[str, ChosenEdges]) -> Rows:
        edges = {name: mergeable(each, self.collapse) for name, each in chosen.items()}
        return stacked(edges, self.columns, self.build.project.ranks)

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

    def _members(self) -> Rows:
        candidates = {}
        if self.settings.edge_merge.key != "none":
            coarse = f"select __rank, {self.key.coarse()} as h from ({self.hashes}) as t"
            shared = self.space.repeated(f"select h from ({coarse}) as t", self.size)
            crowded = self.space.keep(
                unranked(f"select __rank from ({coarse}) as t semi join {shared} as s on s.h = t.h")
            )
            candidates = {name: self.edges[name].only(rows) for name, rows in by_source(self.build, crowded).items()}
        sources = list(candidates.items())
        batches = (dict(sources[at : at + _SOURCES_AT_ONCE]) for at in range(0, len(sources) or 1, _SOURCES_AT_ONCE))
        keyed = self.space.keep_all([edge_merge.keyed(self._stacked(batch), self.key) for batch in batches])
        rows = Rows(f"select * from {keyed} as t", tuple(self.columns))
        return edge_merge.members(rows, self.space.keep(edge_merge.groups(keyed)))

    def _new_ids(self, members: Rows, groups: Rows) -> str:
        """The relation of the edges that get a derived id. Most graphs' ids are fine, which one narrow pass shows."""
        hashes = self.space.repeated(f"select id as h from ({self.hashes}) as t where id is not null", self.size)
        if not self.space.count(hashes) and not self.space.count(f"({self.hashes})", "id is null"):
            return f"({edge_ids.NONE})"
        unmerged = self._stacked(self.edges)
        unmerged = Rows(without(unmerged.query, members.query, "__rank"), unmerged.columns)
        place = {name: name for name in ("_source", "_row", "__rank")}
        edges = Rows(sql.union(rows.select(self.columns, **place) for rows in (unmerged, groups)), unmerged.columns)
        losers = self.space.keep(edge_ids.outranked(edges, hashes))
        proposed = self.space.keep(
            edge_ids.derived(edges, losers, self.key, twins=self.settings.edge_merge.key == "none")
        )
        held = edges.where("id is not null")
        while self.engine.rows(f"select 1 from {(taken := self.space.keep(edge_ids.taken(proposed, held)))} limit 1"):
            proposed = self.space.keep(edge_ids.derived_again(proposed, taken))
        return proposed

    def _singletons(self, filtered: TableBySource) -> TableBySource:
        query = loose_ends.NO_NODES
        if self.settings.singletons == "remove":
            nodes = without(self._nodes().query, self._ranked(filtered, ()).query, "__rank")
            query = loose_ends.singletons(nodes, self._stacked(self.edges).query)
        return self._save("singletons", query)

    def _placeholders(self) -> TableBySource:
        ends = {
            name: Rows(
                f"""select m.*, '' as _file from ({pruning.missing_ends(fates)}) as m
                    semi join ({edges.hashes}) as l on l._row = m._row""",
                ("id",),
            )
            for name, edges in self.edges.items()
            if self.settings.dangling == "placeholders" and (fates := fates_of(self.build, name))
        }
        query = (
            loose_ends.placeholders(stacked(ends, ["id"], self.build.project.ranks)) if ends else loose_ends.NO_NODES
        )
        return self._save("placeholders", query)
