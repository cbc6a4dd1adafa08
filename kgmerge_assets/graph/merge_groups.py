"""Grouping the merge candidates that are still in the graph, and merging each group's values."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.graph.chosen_edges import ChosenEdges
from kgmerge_assets.graph.merge_candidates import candidates_of, collapses, edge_key, merged_columns
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.query import Rows, stacked, with_sources
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import edge_merge

# Aggregating lists cannot spill to disk, so groups are merged in rounds of about this many rows.
_ROWS_PER_ROUND = 250_000
_MOST_ROUNDS = 256


@dataclass(frozen=True)
class MergeGroups:
    """A group is known by `__group`, the `__rank` of its first row."""

    # Each row's `__rank` and `__group`.
    grouping: Relation
    # Each group's `__group`, `_source` and `_row`, with only the columns that merging changes in some group.
    merged: Rows
    # Each `__group` with the `id` that it has from its rows.
    ids: Query


def merge_groups(build: Build, edges: Mapping[str, ChosenEdges], space: Workspace) -> MergeGroups:
    """`edges` has each source's edges that are still in the graph."""
    columns, key, ranks = merged_columns(build), edge_key(build), build.project.ranks
    candidates = {name: rows for name in edges if (rows := candidates_of(build, name))}
    keys = {name: Rows(edges[name].among(rows.query), ("__key",)) for name, rows in candidates.items()}
    with Workspace(build.engine) as working:
        kept = working.keep(f"select __rank, __key from ({stacked(keys, ['__key'], ranks).query}) as t")
        grouping = space.keep(edge_merge.groups(kept))
    members = edge_merge.members(stacked(candidates, columns, ranks), grouping)
    names, query = edge_merge.contested(members, columns, key, collapses(build))
    contested = {name: columns[name] for name in compress(names, build.engine.rows(query)[0])}

    rounds = 1 if build.engine.cluster_tasks else min(space.count(grouping) // _ROWS_PER_ROUND + 1, _MOST_ROUNDS)
    with Workspace(build.engine) as working:
        values = working.keep(edge_merge.aligned_values(members, list(contested), key))
        chosen = (f"select * from {values} where __group % {rounds} = {number}" for number in range(rounds))
        merged = space.keep_all([edge_merge.merged_values(part, contested, key, collapses(build)) for part in chosen])
    with_ids = merged if "id" in contested else members.where("_first").relation
    located = with_sources(f"select *, __group as __rank from {merged} as t", ranks)
    return MergeGroups(grouping, Rows(located, tuple(contested)), f"select __group, id from {with_ids} as t")
