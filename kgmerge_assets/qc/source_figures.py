"""What one source's nodes and edges hold. These figures are cached with the source, and add up for the whole."""

from collections.abc import Iterable

from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.model import sql
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS
from kgmerge_assets.qc import dangling, removed_rows, required_fields, vocabulary
from kgmerge_assets.qc.tally import KEPT, Findings, Listing, Tally, collect, counted, sampled
from kgmerge_assets.rules.endpoints import IS_NEW_LOOP, is_negated

PROVENANCE = ("primary_knowledge_source", "knowledge_level", "agent_type")
_SUM = "sum(n)"


def source_findings(graph: Graph, source: str, ledger: Iterable[LedgerRow]) -> Findings:
    listings = dangling.source_listings(graph.build, source) | required_fields.listings(graph.build, source)
    listings |= removed_rows.listings(graph, ledger)
    shared = {}
    if source in graph.sources("nodes"):
        shared["node_counts"] = _node_counts(graph.source_rows(source, "nodes"))
        listings |= _node_listings()
    if source in graph.sources("edges"):
        shared["edge_counts"] = _edge_counts(graph.without_ends(source))
        listings |= _edge_listings() | _self_loops(graph, source)
    return _judged(collect(graph.build.engine, listings, shared).tables)


def _node_counts(nodes: Rows) -> str:
    return f"""
        select category, {sql.prefix("id")} as prefix, count(*) as n, min(id) as id
        from ({nodes.query}) as t group by 1, 2"""


def _node_listings() -> dict[str, Listing]:
    rows = "select * from node_counts"
    lists = {"category": "category"}
    return {
        "category_lists": counted(rows, lists, _SUM, 10 * KEPT, "min(id)"),
        "prefixes": counted(rows, {"prefix": "prefix"}, _SUM),
        "prefixes_by_category": counted(rows, lists | {"prefix": "prefix"}, _SUM, 10 * KEPT, "min(id)"),
    }


def _edge_counts(edges: Rows) -> str:
    """`lacks` has a bit for each of `PROVENANCE`."""
    lacks = (f"case when {edges.value(name)} is null then {1 << bit} else 0 end" for bit, name in enumerate(PROVENANCE))
    return f"""
        select predicate, {edges.value("primary_knowledge_source")} as knowledge_source, {" + ".join(lacks)} as lacks,
            {is_negated(edges)} as negated, count(*) as n
        from ({edges.query}) as t group by 1, 2, 3, 4"""


def _edge_listings() -> dict[str, Listing]:
    rows = "select * from edge_counts"
    return {
        "predicates": counted(rows, {"predicate": "predicate"}, _SUM),
        "knowledge_sources": counted(rows, {"knowledge_source": "knowledge_source"}, _SUM),
        "traits": counted(rows, {"lacks": "lacks", "negated": "negated"}, _SUM),
    }


def _self_loops(graph: Graph, source: str) -> dict[str, Listing]:
    if not normalized_edges(graph.build, source).summary.new_self_loops:
        return {}
    written = {end: f"coalesce(__former_{end}, {end})" for end in ENDS}
    loops = graph.first_rows(source).rows.where(IS_NEW_LOOP).query
    values = {"source": sql.text(source), "node": "subject", "subject": written["subject"], "predicate": "predicate"}
    return {"self_loops_by_mapping": sampled(loops, values | {"object": written["object"]})}


def _judged(tables: dict[str, Tally]) -> Findings:
    """Turn the working tables into those that the report shows."""
    lists, pairs = tables.pop("category_lists", None), tables.pop("prefixes_by_category", None)
    figures = {}
    if lists and pairs:
        tables |= vocabulary.node_tables(lists, pairs)
    if traits := tables.pop("traits", None):
        gaps = [(int(str(row["lacks"])), row["count"]) for row in traits.rows]
        tables["missing_provenance"] = Tally.of(
            {"column": name, "count": count}
            for bit, name in enumerate(PROVENANCE)
            for lacks, count in gaps
            if lacks >> bit & 1
        )
        tables["unknown_predicates"] = vocabulary.unknown_predicates(tables["predicates"])
        figures["negated_edges"] = Tally([row for row in traits.rows if row["negated"] == "true"]).total
    return Findings(figures, tables).first(KEPT)
