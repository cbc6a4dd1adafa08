"""`merged_nodes`: one node per canonical id."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import pyarrow as pa

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.filtering import (
    attached_sources,
    checked_filters,
    filter_columns,
    running,
    unattached_sources,
)
from kgmerge_assets.graph.joined_graph import having, input_columns, joined, joined_graph, joined_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.rewriting import changed_by_mappings, rewrite, rewrite_needs, strict_removals
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.incremental.stored import TableBySource, digest_of, store_by_source
from kgmerge_assets.model import slots, sql
from kgmerge_assets.model.metadata import (
    Metadata,
    RowPreview,
    column_schema,
    resolution_by_prefix,
)
from kgmerge_assets.model.query import Rows, stacked
from kgmerge_assets.model.schema import ENDS, ITEM_SEPARATOR, Column, Schema, unify
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import endpoints, filters, node_merge
from kgmerge_assets.rules.pruning import without
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath

MANY_ROWS = 100_000


@dataclass(frozen=True)
class PrefixCounts:
    """What became of a source's ids with one prefix."""

    ids: int
    remapped: int
    resolved: int


@dataclass(frozen=True)
class MergedNodes:
    # The columns of the tables below, which leave out those that hold no value.
    columns: Schema
    # Each has `_source`, `_row` and `_file`: for a merged node, those of its first row.
    nodes: TableBySource
    duplicates: TableBySource
    filtered: TableBySource
    # A digest of all that pruning reads.
    ids_digest: str
    resolution: dict[str, dict[str, PrefixCounts]]


def _metadata(build: Build, _: str) -> Metadata:
    merged = merged_nodes(build).summary
    resolution = {
        f"{source}: {prefix}": astuple(counts)
        for source, prefixes in merged.resolution.items()
        for prefix, counts in prefixes.items()
    }
    return {
        "nodes": merged.nodes.rows,
        "duplicate_nodes": merged.duplicates.rows,
        "filtered_nodes": merged.filtered.rows,
        "known_to_mappings": resolution_by_prefix(resolution),
        **column_schema(merged.columns),
    }


def _preview(build: Build, _: str) -> RowPreview:
    output = merged_nodes(build)
    return RowPreview(
        output.summary.nodes.relation(build.engine, output.folder), sql.as_they_are(output.summary.columns)
    )


@whole(
    MergedNodes,
    upstream=[joined_graph, id_map],
    settings=["filters", "core", "id_columns", "single_valued", "biolink.specific_category_first"],
    group="merge",
    metadata=_metadata,
    preview=_preview,
)
def merged_nodes(build: Build) -> Recipe[MergedNodes]:
    """One node per canonical id, merged field by field."""
    sources = having(build, "nodes")
    prefixes = sorted({prefix for rows in sources.values() for prefix in rows.prefixes})
    # It also counts the nodes that mappings lead to, so any mapping concerns it.
    ids = id_map(build).summary
    from_id_map = {"the mappings": ids.pair_digests, "the labels from id_map": ids.node_tables}
    needs = {
        joined_graph: {
            f"the nodes of {name}": [rows.content, rows.ingested.accepted] for name, rows in sources.items()
        },
        id_map: rewrite_needs(build, sorted({*prefixes, *_attached_prefixes(build)})) | from_id_map,
        "the edges of attached sources": {
            name: joined(build, name, "edges").content for name in attached_sources(build)
        },
        "the order of node sources": list(sources),
        "the node columns": _columns(build),
        "filters": [rule if rule.kind == "nodes" else None for rule in build.settings.early_filters],
    }
    return Recipe(lambda folder: _merge(build, list(sources), prefixes, folder), needs)


def _columns(build: Build) -> Schema:
    labels = (
        {"name": Column(needs_escaping=True), "category": Column("none", needs_escaping=True)}
        if id_map(build).summary.labels
        else {}
    )
    given = input_columns(build, "nodes")
    # Former ids become list items, and an id may hold a `|`.
    always = node_merge.ALWAYS | {"equivalent_identifiers": Column(is_list=True, needs_escaping=True)}
    always |= {
        name: replace(column, is_list=False)
        for name, column in always.items()
        if name in map(str.lower, build.settings.single_valued)
    }
    return {name: column for name, column in unify([given, always, labels]).items() if column.item != "none"}


def _merge(build: Build, sources: list[str], prefixes: list[str], folder: AnyPath) -> MergedNodes:
    engine, columns = build.engine, _columns(build)
    rules = checked_filters(
        build, build.settings.early_filters, "nodes", lambda: input_columns(build, "nodes") | columns
    )
    labelled = id_map(build).summary.labels
    labels = labelled.relation(engine, id_map(build).folder) if labelled else None
    with Workspace(engine) as space:
        rows = _canonical_rows(build, sources, prefixes, columns)
        if engine.cluster_tasks or build.settings.id_columns:
            # Otherwise reading them again is quicker, since most steps need only their ids.
            rows = Rows(space.keep(rows.query).query, rows.columns)
        resolution = _resolution(build, rows, labels)
        # A filter by source alone takes that source's rows out before they can add to another's node.
        by_source = [(number, rule) for number, rule in rules if filters.is_by_source_alone(rule)]
        rows, before = _filter(build, rows, by_source, space, _unneeded_rows(build, rows))
        shared = space.keep(node_merge.shared_ids(rows))
        duplicates = node_merge.members(rows, shared)
        # A single category is chosen after merging.
        listed = columns | {"category": replace(columns["category"], is_list=True)}
        groups = _without_repeated_lists(Rows(duplicates, rows.columns), shared, listed, space)
        nodes = node_merge.merged(rows, shared, groups, listed, build.settings.core)
        mappings = rewrite(build).mappings
        nodes = node_merge.completed(nodes, listed, labels, node_merge.other_ids(rows, mappings) if mappings else None)
        nodes = changed_by_mappings(build, nodes, rows)
        if not columns["category"].is_list:
            nodes = replace(nodes, query=_recategorized(build, nodes.query, _most_specific, space))
            duplicates, before = (_recategorized(build, part, _most_specific, space) for part in (duplicates, before))
        elif build.settings.biolink.specific_category_first:
            nodes = replace(nodes, query=_recategorized(build, nodes.query, node_merge.most_specific_first, space))
        later = [numbered for numbered in rules if numbered not in by_source]
        nodes, after = _filter(build, nodes, later, space, strict_removals(build, nodes))
        origin = {name: name for name in ("_source", "_row", "_file")}
        final = nodes.select(columns, **origin, __sources="__sources")
        merged_into = {name: name for name in ("_former_id", "_merged_into", "_first")}
        duplicates = Rows(duplicates, rows.columns).select(columns, **origin, **merged_into)
        removed = (
            Rows(query, rows.columns).select(columns, **origin, __rule="__rule", _filter="_filter")
            for query in (before, after)
        )
        tables = {"nodes": final, "duplicates": duplicates, "filtered": sql.union(removed)}
        stored = {name: store_by_source(engine, query, folder, name) for name, query in tables.items()}
    ids = _known_ids(stored["nodes"].relation(engine, folder), stored["filtered"], build, folder)
    has_patterns = any(rule.drop_patterns for rule in build.settings.early_filters)
    read = ["id", "__rule", *(["category"] if has_patterns else [])]
    [(ids_digest,)] = engine.rows(f"select {digest_of(*read)} from ({ids}) as t")
    return MergedNodes(columns, stored["nodes"], stored["duplicates"], stored["filtered"], ids_digest, resolution)


def _attached_prefixes(build: Build) -> list[str]:
    return sorted({prefix for name in attached_sources(build) for prefix in joined(build, name, "edges").prefixes})


def _unneeded_rows(build: Build, nodes: Rows) -> Query | None:
    if not (attached := attached_sources(build)):
        return None
    rewrites = dict.fromkeys(ENDS, rewrite(build, _attached_prefixes(build)))
    edges = {name: endpoints.normalized(joined_rows(build, name, "edges"), rewrites) for name in attached}
    return filters.unneeded_rows(nodes, stacked(edges, ENDS, build.project.ranks), attached)


def _without_repeated_lists(members: Rows, shared: Relation, columns: Schema, space: Workspace) -> Query:
    """Lists are united in memory, so a node with very many rows first loses the lists that it repeats."""
    large = f"__rows > {MANY_ROWS}"
    if not space.count(shared, large):
        return members.query
    lists = ["__sources", *(name for name in members.columns if columns[name].is_list)]
    repeats = {name: space.keep(node_merge.repeated_values(members.where(large), name)) for name in lists}
    return node_merge.without_repeated_values(members, repeats)


def _canonical_rows(build: Build, sources: list[str], prefixes: list[str], columns: Schema) -> Rows:
    anywhere = rewrite(build)
    rows = {name: anywhere.of_columns(joined_rows(build, name, "nodes"), build.settings.id_columns) for name in sources}
    return node_merge.with_canonical_ids(stacked(rows, columns, build.project.ranks), rewrite(build, prefixes))


def _resolution(build: Build, rows: Rows, labels: Relation | None) -> dict[str, dict[str, PrefixCounts]]:
    mappings = rewrite(build).mappings
    known = [f"select {column} from {table}" for column, table in (("subject_id", mappings), ("id", labels)) if table]
    by_source: dict[str, dict[str, PrefixCounts]] = {}
    for source, prefix, *counts in build.engine.rows(node_merge.resolution(rows, known)):
        by_source.setdefault(source, {})[prefix] = PrefixCounts(*counts)
    return by_source


def _filter(
    build: Build, nodes: Rows, rules: filters.Numbered, space: Workspace, unknown: Query | None = None
) -> tuple[Rows, Query]:
    """The nodes that the filters leave, and a query of those that they remove. `unknown` has more to remove."""
    removals = sql.empty({"__key": "bigint", "__rule": "integer"})
    queries = [unknown] if unknown else []
    if rules:
        columns = filter_columns(build, "nodes", input_columns(build, "nodes") | _columns(build))
        queries.append(filters.first_removals(rules, nodes, "__rank", columns))
    if queries:
        with running(rule for _, rule in rules):
            removals = space.keep(filters.earliest(queries)).query
    removed = f"""
        select n._source, n._row, n._file, r.__rule, {filters.rule_name(build.settings.filters, "r.__rule")} as _filter,
            {sql.names(nodes.columns, "n")}
        from ({nodes.query}) as n join ({removals}) as r on r.__key = n.__rank"""
    left = without(nodes.query, f"select __key as __rank from ({removals}) as t", "__rank") if queries else nodes.query
    return Rows(left, nodes.columns), removed


def _most_specific(categories: str) -> str:
    return slots.most_specific(categories.split(ITEM_SEPARATOR))


def _recategorized(build: Build, query: Query, change: Callable[[str], str], space: Workspace) -> Query:
    """The query with each distinct list of categories changed."""
    distinct = build.engine.rows(f"select distinct category from ({query}) as t where category is not null")
    before = [categories for (categories,) in distinct]
    table = pa.table({"__before": arrays.texts(before), "__after": arrays.texts(list(map(change, before)))})
    return node_merge.recategorized(query, space.upload(table)) if before else query


def _known_ids(nodes: Relation, filtered: TableBySource, build: Build, folder: AnyPath) -> Query:
    kept = f"select id, category, cast(null as integer) as __rule from {nodes}"
    if not filtered.rows:
        return kept
    gone = without(filtered.relation(build.engine, folder).query, kept, "id")
    return f"{kept} union all select id, min(category), max(__rule) from ({gone}) as t group by id"


def known_ids(build: Build) -> Query:
    """A query of each node's `id` and `category`, with `__rule` where a filter removed the node."""
    output = merged_nodes(build)
    nodes = output.summary.nodes.relation(build.engine, output.folder)
    return _known_ids(nodes, output.summary.filtered, build, output.folder)


def anchor_ids(build: Build) -> Query:
    """The `id` of each node that an attached source's edge may touch.

    Filtered nodes count, so that their edges are listed under the filter that removed them.
    """
    output = merged_nodes(build)
    nodes = output.summary.nodes.relation(build.engine, output.folder)
    return f"""
        select id from {nodes} where {filters.overlaps("__sources", unattached_sources(build))}
        union all select id from ({known_ids(build)}) as t where __rule is not null"""
