"""What merging and mapping did that someone should look at: values that lost, and groups that may be wrong."""

from collections.abc import Iterable

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.looked_up_mappings import mapping_inputs
from kgmerge_assets.graph.mappings.mapping_rows import claims_of
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import TRIPLE, Column, Kind, Schema
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.qc import vocabulary
from kgmerge_assets.qc.tally import KEPT, Findings, Listing, Tally, collect, counted
from kgmerge_assets.rules.edge_key import is_provenance
from kgmerge_assets.rules.identity.mapping_tables import Group
from kgmerge_assets.rules.identity.replacements import REPLACED_BY, obsolete_ids
from kgmerge_assets.rules.value_merge import is_lost

_PER_GROUP = 5
_MOST_SHOWN = 50
_BETWEEN_LISTS = "\x1e"


def merge_findings(graph: Graph) -> Findings:
    nodes, merging = graph.nodes, graph.build.settings.edge_merge
    contested = nodes.columns if nodes.duplicates.rows else {}
    lost = {
        "node": _Disagreements(graph, graph.relation(nodes.duplicates), graph.relation(nodes.nodes), contested, "nodes")
    }
    with Workspace(graph.build.engine) as space:
        # By default, edges merge only when nothing is lost.
        if merging.ignore or merging.key in ("statement", "triple"):
            lost["edge"] = _edge_disagreements(graph, space)
        counts = {kind: disagreements.counts() for kind, disagreements in lost.items()}
        samples = {f"lost_{kind}_samples": lost[kind].samples(tally) for kind, tally in counts.items() if tally.rows}
        tables = collect(graph.build.engine, samples | _refusals(graph) | _mixed_groups(graph) | _fused(graph)).tables
    tables |= {f"lost_{kind}_values": tally for kind, tally in counts.items()}
    totals = {f"lost_{kind}_samples": tally.total for kind, tally in counts.items()}
    totals["refused_samples"] = id_map(graph.build).summary.conflicts.rows
    for name in totals.keys() & tables.keys():
        tables[name] = Tally(tables[name].rows, totals[name] - len(tables[name].rows))
    if mixed := tables.pop("mixed_groups", None):
        tables["unrelated_groups"] = _unrelated(mixed)
    return Findings.sum([Findings({}, tables), _mapping_findings(graph)])


class _Disagreements:
    """The values of merged rows that are not the ones kept."""

    def __init__(self, graph: Graph, rows: Relation, merged: Relation, columns: Schema, kind: Kind) -> None:
        self.engine = graph.build.engine
        # For each column in which a value can lose, whether the row `d` lost its value to the merged row `m`.
        self.contested = {
            name: is_lost(name, sql.names([name], "d"), sql.names([name], "m"), column, kind == "edges")
            for name, column in columns.items()
            if _can_lose(name, column, kind)
        }
        if "iri" in self.contested and kind == "nodes":
            # A mapped row's IRI only spells out its former id, which `equivalent_identifiers` keeps.
            self.contested["iri"] += " and d._former_id is null"
        self.pairs = f"""
            {rows} as d join {rows} as f on f._merged_into = d._merged_into and f._first
            join {merged} as m on m._source = f._source and m._row = f._row"""

    def counts(self) -> Tally:
        if not self.contested:
            return Tally()
        counts = ", ".join(f"count(case when {lost} then 1 end)" for lost in self.contested.values())
        return Tally.of(
            {"column": name, "source": source, "count": count}
            for source, *losses in self.engine.rows(f"select d._source, {counts} from {self.pairs} group by 1")
            for name, count in zip(self.contested, losses, strict=True)
            if count
        )

    def samples(self, counts: Tally) -> Listing:
        """A few for each of the columns with the most."""
        names = [str(row["column"]) for row in counts.by("column").rows[: _MOST_SHOWN // _PER_GROUP]]
        cells = ", ".join(
            f"{{'name': {sql.text(name)}, 'lost': {sql.case([(self.contested[name], _shown(name, 'd'))])}, "
            f"'kept': {_shown(name, 'm')}}}"
            for name in names
        )
        rows = f"""
            with cells as (
                select d._merged_into as id, d._source as source, unnest([{cells}]) as cell from {self.pairs}
            )
            select id, source, t.cell.name as name, t.cell.lost as lost, t.cell.kept as kept
            from cells as t where t.cell.lost is not null"""
        return _few_of_each(rows, "name", column="name", id="id", kept="kept", lost="lost", source="source")


def _edge_disagreements(graph: Graph, space: Workspace) -> _Disagreements:
    """The merged rows are kept in the workspace, since each query reads them three times."""
    contested = {name: column for name, column in graph.edges.columns.items() if _can_lose(name, column, "edges")}
    duplicates = graph.all_duplicate_edges(["id", *contested])
    kept = space.keep(duplicates.query)
    merged = graph.merged_edges(Rows(kept.query, duplicates.columns))
    return _Disagreements(graph, kept, merged.relation, contested, "edges")


def _can_lose(name: str, column: Column, kind: Kind) -> bool:
    if column.is_list and not column.marked:
        return False
    return name not in ("id", "file_source") if kind == "nodes" else not (is_provenance(name) or name in TRIPLE)


def _shown(name: str, table: str) -> str:
    return sql.unmarked(sql.names([name], table))


def _few_of_each(rows: Query, group: str, **values: str) -> Listing:
    order = ", ".join(f"{value} nulls first" for value in values.values())
    query = f"""
        select {sql.select_list(values)}, 1 as n from ({rows}) as t
        qualify row_number() over (partition by {group} order by {order}) <= {_PER_GROUP}"""
    return Listing(query, tuple(values), _MOST_SHOWN, is_counted=False)


def _refusals(graph: Graph) -> dict[str, Listing]:
    output = id_map(graph.build)
    if not output.summary.conflicts.rows:
        return {}
    rows = f"select * from {output.summary.conflicts.relation(graph.build.engine, output.folder)}"
    shown = {name: name for name in ("file", "line", "subject_id", "object_id", "reason", "detail")}
    return {
        "refused_mappings": counted(rows, {"reason": "reason", "file": "file"}),
        "refused_samples": _few_of_each(rows, "reason", **shown),
    }


def _mixed_groups(graph: Graph) -> dict[str, Listing]:
    """Nodes that were merged by mapping, counted by their rows' different lists of categories."""
    if not graph.nodes.duplicates.rows or not id_map(graph.build).summary.mappings.rows:
        return {}
    groups = f"""
        select _merged_into as id,
            array_to_string(list_sort(list_distinct(list(category))), chr({ord(_BETWEEN_LISTS)})) as lists
        from {graph.relation(graph.nodes.duplicates)} where category is not null
        group by 1 having min(category) <> max(category) and count(_former_id) > 0"""
    return {"mixed_groups": counted(groups, {"lists": "lists"}, most=10 * KEPT, example="min(id)")}


def _fused(graph: Graph) -> dict[str, Listing]:
    """Merged nodes whose rows had different ids of one prefix. Spellings of one id count once.

    An obsolete term that was replaced does not count, as for `guards.one_id_prefixes`.
    """
    ids = id_map(graph.build).summary
    if not graph.nodes.duplicates.rows or not ids.findings.same_prefix_groups:
        return {}
    members = f"""
        select distinct _merged_into as id, coalesce({ids.spelling.respelt("_former_id")}, _merged_into) as member
        from {graph.relation(graph.nodes.duplicates)}"""
    if replacing := [mapping for mapping in mapping_inputs(graph.build) if mapping.reading.origin == REPLACED_BY]:
        obsolete = obsolete_ids(claims_of(graph.build, replacing, ids.spelling))
        members = f"select m.* from ({members}) as m anti join {obsolete} as o on o.id = m.member"
    query = f"""
        select id, {sql.prefix("member")} as prefix, count(*) as n,
            concat(min(member), case when count(*) > 2 then ', …, ' else ', ' end, max(member)) as ids
        from ({members}) as t where {sql.prefix("member")} <> '' group by 1, 2 having count(*) > 1"""
    return {"fused_nodes": Listing(query, ("id", "prefix", "ids"), KEPT)}


def _unrelated(mixed: Tally) -> Tally:
    return Tally.of(
        {
            "categories": ", ".join(sorted(set(map(vocabulary.main_category, lists)))),
            "example": row["example"],
            "count": row["count"],
        }
        for row in mixed.rows
        if vocabulary.are_unrelated(lists := str(row["lists"]).split(_BETWEEN_LISTS))
    )


def _mapping_findings(graph: Graph) -> Findings:
    ids = id_map(graph.build).summary
    figures = {
        "applied_mappings": ids.mappings.rows,
        "mapping_groups": ids.findings.groups,
        "same_prefix_groups": ids.findings.same_prefix_groups,
    }
    tables = {
        "unused_mappings": Tally.of_counts("reason", ids.unused),
        "largest_groups": _groups(ids.findings.largest),
        "largest_same_prefix_groups": _groups(ids.findings.same_prefix),
    }
    return Findings(figures, tables)


def _groups(groups: Iterable[Group]) -> Tally:
    return Tally.of(
        {"leader": group.leader, "ids": ", ".join(group.ids) + (", …" if group.size > len(group.ids) else "")}
        | {"count": group.size}
        for group in groups
    )
