"""Mappings that may not do what was meant: files that point the wrong way, and ids in columns that are not mapped."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kgmerge_assets import biolink
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.joined_graph import having, joined, joined_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.looked_up_mappings import mapping_inputs
from kgmerge_assets.graph.mappings.rewriting import rewrite
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.sql import Query
from kgmerge_assets.qc.tally import KEPT, Findings, Listing, Tally, collect, counted, weight
from kgmerge_assets.rules.edge_key import is_provenance

# Above this many cells in all, the count is estimated from the samples.
MOST_COUNTED = 1_000_000
_SAMPLED_PARTS = 3
_SAMPLED_LINES = 1000
_PREFIX = sql.text(r"^([A-Za-z][A-Za-z0-9_.-]{0,40}):[^\s]")
# The ends are always mapped. The others hold vocabulary, names, or a node's own other ids, which must stay as they are.
_PASSED_OVER = {
    *("subject", "predicate", "object", "category", "relation", "name", "description", "synonym"),
    *("xref", "same_as", "equivalent_identifiers", "iri", "primary_knowledge_source", "aggregator_knowledge_source"),
    *("full_name", "symbol", "exact_synonym", "related_synonym", "broad_synonym", "narrow_synonym"),
    # An OMIM id here names an entry to read, and not the disease.
    "publications",
}


def backward_mappings(graph: Graph) -> Findings:
    """Mapping files that take the nodes' own ids away, for ids that no node file has."""
    build = graph.build
    # With leaders, the direction of a row does not decide which id is canonical.
    if build.settings.core or build.settings.leaders.prefixes or build.settings.leaders.biolink:
        return Findings()
    use = _PrefixUse(graph)
    files = [mapping.output.summary for mapping in mapping_inputs(build) if mapping.reading.origin == "file"]
    # The counts that merging left rule out most graphs without a query.
    suspects = {
        old
        for prefixes in (set(map(use.spelt, file.prefixes)) for file in files)
        for old in prefixes & use.renamed.keys()
        if any(use.is_backward(old, new, use.renamed[old]) for new in prefixes)
    }
    if not suspects:
        return Findings()
    names = {record.path for file in files for record in file.inputs}
    return Findings(
        {}, {"backward_mappings": Tally([row for row in _renamings(graph, use, suspects).rows if row["file"] in names])}
    )


def _renamings(graph: Graph, use: "_PrefixUse", prefixes: set[str]) -> Tally:
    """The node rows that mappings give another prefix, counted by file and prefixes, where that looks backward."""
    build, output = graph.build, id_map(graph.build)
    nodes = sql.union(
        f"select {output.summary.spelling.respelt('id')} as id from ({joined_rows(build, source, 'nodes').query}) as t"
        for source, counts in graph.nodes.resolution.items()
        if any(resolved.remapped and use.spelt(prefix) in prefixes for prefix, resolved in counts.items())
    )
    mappings = output.summary.mappings.relation(build.engine, output.folder)
    rows = f"select m.* from {mappings} as m join ({nodes}) as n on n.id = m.object_id"
    keys = {"file": "file", "from": sql.prefix("object_id"), "to": sql.prefix("subject_id")}
    listing = counted(rows, keys, most=KEPT, example="min(concat(object_id, ' → ', subject_id))")
    renamings = collect(build.engine, {"backward_mappings": listing}).table("backward_mappings")
    return Tally([row for row in renamings.rows if use.is_backward(str(row["from"]), str(row["to"]), weight(row))])


class _PrefixUse:
    """How the sources use each prefix, as the graph spells it."""

    def __init__(self, graph: Graph) -> None:
        self._spelling = id_map(graph.build).summary.spelling.prefixes
        self.nodes, self.renamed = Counter[str](), Counter[str]()
        for counts in graph.nodes.resolution.values():
            for prefix, resolved in counts.items():
                self.nodes[self.spelt(prefix)] += resolved.ids
                self.renamed[self.spelt(prefix)] += resolved.remapped
        self.in_edges = {
            self.spelt(prefix) for rows in having(graph.build, "edges").values() for prefix in rows.prefixes
        }

    def spelt(self, prefix: str) -> str:
        return self._spelling.get(prefix, prefix)

    def is_backward(self, old: str, new: str, rows: int) -> bool:
        """Mapping to a prefix that no source uses is taken as meant, unless Biolink prefers the old prefix."""
        lacks_nodes = old != new and 2 * self.nodes[new] < rows
        return lacks_nodes and (new in self.in_edges or _biolink_prefers(old, new))


def _biolink_prefers(old: str, new: str) -> bool:
    """Whether every category that lists both prefixes puts the old one first."""
    lists = (category.id_prefixes for category in biolink.CATEGORIES.values())
    verdicts = [order.index(old) < order.index(new) for order in lists if old in order and new in order]
    return bool(verdicts) and all(verdicts)


@dataclass(frozen=True)
class ColumnPrefixes:
    """The prefixes, in lower case, that a sample of a source's column has."""

    kind: Kind
    column: str
    prefixes: tuple[str, ...]


def _sample(build: Build, source: str, kind: Kind) -> Rows:
    """The first rows of a few stored parts, which are found without reading the others."""
    rows, parts = joined_rows(build, source, kind), joined(build, source, kind).ingested.accepted.parts
    starts = [part.first_row for part in parts[:: math.ceil(len(parts) / _SAMPLED_PARTS)]]
    ranges = (rows.where(f"_row between {start} and {start + _SAMPLED_LINES - 1}").query for start in starts)
    return Rows(sql.union(ranges), rows.columns)


def sampled_prefixes(build: Build, source: str) -> tuple[ColumnPrefixes, ...]:
    queries = []
    for kind in KINDS:
        stored = joined(build, source, kind).ingested.accepted
        cells = ", ".join(
            f"{{'name': {sql.text(name)}, 'prefix': regexp_extract({sql.name(name)}, {_PREFIX}, 1)}}"
            for name, column in stored.columns.items()
            if column.item == "text" and name.lower() not in _PASSED_OVER and not is_provenance(name)
        )
        if cells and stored.rows:
            queries.append(f"""
                select distinct {sql.text(kind)} as kind, t.cell.name as name, lower(t.cell.prefix) as prefix
                from (select unnest([{cells}]) as cell from ({_sample(build, source, kind).query}) as t) as t
                where t.cell.prefix <> ''""")
    by_column: dict[tuple[Kind, str], list[str]] = {}
    for kind, name, prefix in sorted(build.engine.rows(sql.union(queries))) if queries else ():
        by_column.setdefault((kind, name), []).append(prefix)
    return tuple(ColumnPrefixes(*key, tuple(prefixes)) for key, prefixes in by_column.items())


def unmapped_columns(graph: Graph, sampled: Mapping[str, Sequence[ColumnPrefixes]]) -> Findings:
    """The columns with ids that the mappings would rewrite, if `id_columns` named them.

    `sampled` has each source's `sampled_prefixes`. A column is read only if mappings know one of its prefixes.
    """
    build = graph.build
    spelling = id_map(build).summary.spelling
    known = {prefix.lower() for mapping in mapping_inputs(build) for prefix in mapping.output.summary.prefixes}
    known |= {start.partition(":")[0].lower() for start in (*spelling.prefixes, *spelling.stems)}
    named = set(map(str.lower, build.settings.id_columns))
    suspects = [
        (source, column, joined(build, source, column.kind).ingested.accepted.rows)
        for source, columns in sampled.items()
        for column in columns
        if column.column.lower() not in named and known.intersection(column.prefixes)
    ]
    if not suspects:
        return Findings()
    is_exact = sum(rows for *_, rows in suspects) <= MOST_COUNTED
    values = sql.union(_values(graph, source, column, None if is_exact else rows) for source, column, rows in suspects)
    canonical, join = rewrite(build).lookup("i.item", "m")
    owner, owner_join = rewrite(build).lookup("i.owner", "w")
    items = f"""
        select i.kind, i.name, i.n, i.item, {spelling.respelt("i.item")} as respelt, {canonical} as canonical,
            {owner} as owner
        from (select kind, name, n, owner, unnest({sql.items("value")}) as item from ({values}) as t) as i
        {join} {owner_join} where i.item <> ''"""
    # Text that only starts like an id, such as a curator's stamp, is neither mapped nor a node. A node's own former id
    # would be lost if it were rewritten.
    rewritten = "canonical <> item and (canonical <> respelt or node is not null) and canonical is distinct from owner"
    query = f"""
        select kind, name as {sql.name("column")},
            min(case when {rewritten} then concat(item, ' → ', canonical) end) as example,
            cast(round(sum(n)) as bigint) as ids_in_column,
            {sql.text("exact" if is_exact else "estimated")} as accuracy,
            round(sum(case when {rewritten} then n end)) as n
        from ({items}) as i
        left join (select id as node from {graph.relation(graph.nodes.nodes)}) as g on g.node = i.canonical
        group by 1, 2 having bool_or({rewritten})"""
    columns = ("kind", "column", "example", "ids_in_column", "accuracy")
    return collect(build.engine, {"unmapped_columns": Listing(query, columns, KEPT, numbers=("ids_in_column",))})


def _values(graph: Graph, source: str, sampled: ColumnPrefixes, scaled_to: int | None) -> Query:
    """A column's distinct values with their counts: in the graph, or in a sample that is scaled to so many rows.

    `owner` is the id of the node that has the value.
    """
    if scaled_to:
        rows = _sample(graph.build, source, sampled.kind)
    else:
        rows = graph.without_ends(source) if sampled.kind == "edges" else joined_rows(graph.build, source, "nodes")
    cells = rows.select([], value=rows.value(sampled.column), owner="id" if sampled.kind == "nodes" else sql.NULL_TEXT)
    count = f"n * {scaled_to} / sum(n) over ()" if scaled_to else "n"
    return f"""
        select {sql.text(sampled.kind)} as kind, {sql.text(sampled.column)} as name, value, owner, {count} as n
        from (select value, owner, count(*) as n from ({cells}) as t group by value, owner) as t"""
