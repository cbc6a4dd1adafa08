"""The edge rows that might merge, because another row has their triple, and the groups that they form.

The two stages come before pruning, so a changed node reruns neither, and a changed source rereads only the sources with
which it shares a triple.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.joined_graph import having, rows_read
from kgmerge_assets.graph.normalized_edges import ChosenEdges, edge_columns, normalized_edges, stacked_hashes
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs, Recipe, partitioned, whole
from kgmerge_assets.incremental.stored import Table, TableBySource, store, store_by_source
from kgmerge_assets.model.query import Rows, of_source, stacked, with_sources
from kgmerge_assets.model.schema import Column, Schema, unify
from kgmerge_assets.model.slots import NESTED_SOURCES, PRIMARY_SOURCE
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import edge_merge
from kgmerge_assets.rules.edge_key import ALL_KNOWLEDGE_SOURCES, EdgeKey
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.parallel import Task
from kgmerge_assets.system.paths import AnyPath

KEY_SETTINGS = ("edge_merge", "biolink.merge_symmetric")


def collapses(build: Build) -> bool:
    """Whether edges merge by their triple alone."""
    return build.settings.edge_merge.key == "triple"


def merged_columns(build: Build) -> Schema:
    """The edge columns that hold a value, with any that merging adds."""
    columns = edge_columns(build)
    if collapses(build):
        primary = columns.get(PRIMARY_SOURCE, Column("none"))
        # Several primary sources that are taken from an edge's `sources` have a `|` between them.
        is_plain = primary in (Column("text"), Column("none")) and NESTED_SOURCES not in columns
        columns = unify([columns, {ALL_KNOWLEDGE_SOURCES: Column(is_list=True, needs_escaping=not is_plain)}])
    return {name: column for name, column in columns.items() if column.item != "none"}


def edge_key(build: Build) -> EdgeKey:
    return EdgeKey.of(merged_columns(build), build.settings.edge_merge, build.settings.biolink.merge_symmetric)


def mergeable(edges: ChosenEdges, collapse: bool) -> Rows:
    """The whole rows, with any column that merging adds."""
    return edge_merge.with_all_knowledge_sources(edges.rows) if collapse else edges.rows


@dataclass(frozen=True)
class Repeats:
    # The `_row` of each edge whose triple may be another's too.
    triples: TableBySource
    # The hash `h` of each edge id that may repeat.
    ids: Table
    # The sources that have an edge without an id.
    lacking_ids: tuple[str, ...]


@whole(Repeats, upstream=[normalized_edges], settings=KEY_SETTINGS)
def repeated_edges(build: Build) -> Recipe[Repeats]:
    sources, engine = having(build, "edges"), build.engine
    size = sum(rows.ingested.accepted.rows for rows in sources.values())
    ranks = build.project.ranks

    def triples(hashes: Query, folder: AnyPath) -> TableBySource:
        merges = build.settings.edge_merge.key != "none"
        coarse = f"select __rank, {edge_key(build).coarse()} as h from ({hashes}) as t where {merges}"
        with engine.repeated(f"select h from ({coarse}) as t", size) as shared:
            rows = with_sources(f"select __rank from ({coarse}) as t semi join {shared} as s on s.h = t.h", ranks)
            query = f"select _source, _row from ({rows}) as t"
            return store_by_source(engine, query, folder, "triples")

    def ids(hashes: Query, folder: AnyPath) -> tuple[Table, tuple[str, ...]]:
        with engine.repeated(f"select id as h from ({hashes}) as t where id is not null", size) as shared:
            repeated = store(engine, f"select h from {shared}", folder, "ids")
        lacking = with_sources(f"select __rank from ({hashes}) as t where id is null", ranks)
        return repeated, tuple(
            name for (name,) in engine.rows(f"select distinct _source from ({lacking}) as t order by 1")
        )

    def make(folder: AnyPath) -> Repeats:
        with Workspace(engine) as space:
            hashes = stacked_hashes(space, [ChosenEdges(build, name) for name in sources])
            tasks: list[Task[Any]] = [Task(size, partial(step, hashes, folder)) for step in (triples, ids)]
            shared, (repeated, lacking) = engine.run_all(tasks)
        return Repeats(shared, repeated, lacking)

    edges = {f"the edges of {name}": normalized_edges(build, name).content for name in sources}
    return Recipe(make, {normalized_edges: edges, "the order of edge sources": list(sources)})


@dataclass(frozen=True)
class Candidates:
    # The whole rows, with the `__key` on which they merge. None if the source has no candidate.
    table: Table | None = None
    columns: tuple[str, ...] = ()


@partitioned(Candidates, upstream=[normalized_edges, repeated_edges], settings=KEY_SETTINGS)
def merge_candidates(build: Build, name: str) -> Recipe[Candidates]:
    repeats = repeated_edges(build)
    triples = repeats.summary.triples
    if name not in triples.digests:
        return Recipe(lambda _: Candidates(), {normalized_edges: {}, repeated_edges: {}})
    key, own = edge_key(build), normalized_edges(build, name).content
    # These decide the rows, so the rows themselves need not be digested.
    table = Table("candidates", triples.rows_of(name), digest([own, triples.digests[name], key, collapses(build)]))

    def make(folder: AnyPath) -> Candidates:
        chosen = ChosenEdges(build, name).only(of_source(triples.relation(build.engine, repeats.folder), name))
        rows = mergeable(chosen, collapses(build))
        build.engine.write(edge_merge.keyed(rows, key), table.path(folder))
        return Candidates(table, rows.columns)

    needs: Needs = {
        normalized_edges: {"its normalized edges": own},
        repeated_edges: {"the triples that it shares": triples.digests[name]},
        "the columns of the edge key": key,
    }
    return Recipe(make, needs, size=rows_read(build, name))


def candidates_of(build: Build, name: str) -> Rows | None:
    output = merge_candidates(build, name)
    table = output.summary.table
    return Rows(table.relation(build.engine, output.folder).query, output.summary.columns) if table else None


# Grouping the merge candidates that are still in the graph, and merging each group's values.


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
