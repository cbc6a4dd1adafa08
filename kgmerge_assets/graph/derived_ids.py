"""Finding the edges that have no id of their own, and deriving one for each."""

from collections.abc import Mapping

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.graph.chosen_edges import ChosenEdges, by_source, stacked_hashes
from kgmerge_assets.graph.joined_graph import rows_read
from kgmerge_assets.graph.merge_candidates import collapses, edge_key, mergeable, merged_columns, repeated_edges
from kgmerge_assets.graph.merge_groups import MergeGroups
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows, of_source, stacked, with_sources
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import edge_ids, edge_merge


def derived_ids(build: Build, edges: Mapping[str, ChosenEdges], groups: MergeGroups, space: Workspace) -> Relation:
    """The edges that get a derived id, with the columns of `edge_ids.NONE`."""
    repeats, ranks = repeated_edges(build), build.project.ranks
    if not (repeats.summary.ids.rows or repeats.summary.lacking_ids):
        return Relation.of(edge_ids.NONE)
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
    lacking |= {name: edges[name] for name in repeats.summary.lacking_ids}
    if not lacking:
        return Relation.of(edge_ids.NONE)

    def derived(name: str, chosen: ChosenEdges) -> Query:
        rows = merged(name, chosen)
        columns = [column for column in merged_columns(build) if column == "id" or rows.has(column)]
        return edge_ids.needing_ids(stacked({name: rows}, columns, ranks), losers, edge_key(build))

    keys = [derived(name, chosen) for name, chosen in lacking.items()]
    if build.settings.edge_merge.key == "none":
        keys = [edge_ids.numbered_twins(sql.union(keys))]
    proposed = space.keep_all(list(map(edge_ids.as_ids, keys)))
    held = everything.where("id is not null")
    while space.count(taken := space.keep(edge_ids.taken(proposed, held))):
        proposed = space.keep(edge_ids.derived_again(proposed, taken))
    return proposed
