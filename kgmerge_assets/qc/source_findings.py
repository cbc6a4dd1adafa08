"""What one source's rows hold, and which were removed or lack an end.

These findings are cached with the source, and add up to those of the whole graph.
"""

from collections.abc import Iterable, Iterator

from kgmerge_assets.graph.final_graph import Graph, table_rows
from kgmerge_assets.graph.joined_graph import joined, joined_rows, rejected_rows
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.graph.pruned_graph import flagged_edges, pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.query import Rows, rank
from kgmerge_assets.model.schema import ENDS, KINDS, TRIPLE, Kind
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.qc import validation, vocabulary
from kgmerge_assets.qc.biolink_rules import Violation
from kgmerge_assets.qc.tally import KEPT, Findings, Listing, Tally, collect, counted, sampled
from kgmerge_assets.rules import pruning
from kgmerge_assets.rules.endpoints import IS_NEW_LOOP, is_negated

_SOURCE_AND_KIND = {"source": "source", "kind": "kind"}
# By outcome: what its rows are counted by.
_KEYS = {
    "rejected": _SOURCE_AND_KIND | {"reason": "reason"},
    "filtered": {"filter": "reason"} | _SOURCE_AND_KIND,
    "merged": _SOURCE_AND_KIND,
    "singleton": {"source": "source"},
}
_FIRST = f"arg_min(concat(_file, ', line ', {sql.LINE}, ': ' || label), _row)"
MOST_MISSED = 50
_SUM = "sum(n)"


def source_findings(graph: Graph, source: str, ledger: Iterable[LedgerRow]) -> Findings:
    listings = _dangling_listings(graph.build, source) | _required_field_listings(graph.build, source)
    listings |= _removed_row_listings(graph, ledger)
    shared = {}
    if source in graph.sources("nodes"):
        shared["node_counts"] = _node_counts(graph.source_rows(source, "nodes"))
        listings |= _node_listings()
    if source in graph.sources("edges"):
        shared["edge_counts"] = _edge_counts(graph.without_ends(source))
        listings |= _edge_listings() | _self_loops(graph, source)
    return _judged(collect(graph.build.engine, listings, shared).tables)


def source_violations(graph: Graph, source: str) -> Iterator[Violation]:
    """What the source's rows in the graph break, of the Biolink rules that need no other source."""
    for kind in KINDS:
        if source in graph.sources(kind):
            rows = graph.source_rows(source, kind) if kind == "nodes" else graph.without_ends(source)
            columns, rules = getattr(graph, kind).columns, validation.value_rules(graph.build, kind)
            yield from validation.value_violations(graph.build.engine, rules, source, rows, columns)


def _removed_row_listings(graph: Graph, ledger: Iterable[LedgerRow]) -> dict[str, Listing]:
    """The rows that were rejected, filtered, merged or removed as singletons, by reason and with an example."""
    listings = {}
    for outcome, keys in _KEYS.items():
        queries = [
            rows.select([], source=sql.text(row.source), kind=sql.text(row.kind), _file="_file", _row="_row", **values)
            for row in ledger
            if getattr(row, outcome)
            for rows, values in _rows(graph, row, outcome)
        ]
        if queries:
            listings[f"{outcome}_rows"] = counted(sql.union(queries), keys, example=_FIRST)
    return listings


def _rows(graph: Graph, row: LedgerRow, outcome: str) -> Iterator[tuple[Rows, dict[str, str]]]:
    """The rows with an outcome, and expressions for each one's `reason` and `label`."""
    label = "id" if row.kind == "nodes" else "concat_ws(' ', subject, predicate, object)"
    if outcome == "rejected":
        yield rejected_rows(graph.build, row.source, row.kind), {"reason": "reason", "label": sql.NULL_TEXT}
    elif outcome == "merged":
        label = "concat(_former_id || ' → ', id)" if row.kind == "nodes" else label
        for rows in table_rows(graph, f"duplicate_{row.kind}", row.source):
            yield rows.where("not _first"), {"label": label}
    else:
        reason = {"reason": "_filter"} if outcome == "filtered" else {}
        yield from (
            (rows, reason | {"label": label}) for rows in table_rows(graph, f"{outcome}_{row.kind}", row.source)
        )


def _required_field_listings(build: Build, source: str) -> dict[str, Listing]:
    """The rows that lack each field are counted by file, with the first one's line."""
    gate = build.settings.gates.required_fields
    fields = [(kind, name) for kind in KINDS for name in dict.fromkeys(getattr(gate, kind, ()))]
    if not (gaps := [query for kind, name in fields for query in _gaps(build, source, kind, name)]):
        return {}
    query = f"""
        select _file as file, min({sql.LINE}) as line, kind, field, count(*) as n
        from ({sql.union(gaps)}) as t group by _file, kind, field"""
    return {"missing_required_fields": Listing(query, ("file", "line", "kind", "field"), KEPT)}


def _gaps(build: Build, source: str, kind: Kind, name: str) -> list[str]:
    ingested, gaps = joined(build, source, kind).ingested, []
    if ingested.accepted.rows:
        rows = joined_rows(build, source, kind)
        gaps.append(rows.where(f"{rows.value(name)} is null"))
    if ingested.rejected.rows:
        # A row without an id or an end never got as far as the others.
        gaps.append(rejected_rows(build, source, kind).where(f"lower(reason) = {sql.text(f'no {name.lower()}')}"))
    return [gap.select([], _file="_file", _row="_row", kind=sql.text(kind), field=sql.text(name)) for gap in gaps]


def kept_dangling_edges(build: Build, source: str) -> int:
    """How many of a source's edges lack an end and stay, since the project does not prune."""
    return pruned_graph(build, source).summary.counts.get(pruning.KEPT_DANGLING, 0)


def _lacking(build: Build, source: str) -> Query | None:
    if not pruned_graph(build, source).summary.dangling and not kept_dangling_edges(build, source):
        return None
    ends = ", ".join(f"case when _missing in ('{end}', 'both') then {end} end as missing_{end}" for end in ENDS)
    return f"select *, {ends} from {flagged_edges(build, source)} where __outcome <> {sql.text(pruning.FILTERED)}"


def lacking_edges(build: Build) -> Query | None:
    """A query of any such edges: `__rank`, the triple, and `missing_*` and `written_*` for each end."""
    written = ", ".join(f"coalesce(__former_{end}, {end}) as written_{end}" for end in ENDS)
    queries = [
        f"""select {rank(position)} as __rank, subject, predicate, object, missing_subject, missing_object, {written}
            from ({query}) as t"""
        for source, position in build.project.ranks.items()
        if (query := _lacking(build, source))
    ]
    return sql.union(queries) if queries else None


def missing_ids(edges: Relation) -> Listing:
    """Each edge counts once for each id that it lacks."""
    others = {"subject": "true", "object": "missing_object is distinct from missing_subject"}
    ends = sql.union(
        f"""select missing_{end} as id, subject, predicate, object from {edges} as t
            where missing_{end} is not null and {condition}"""
        for end, condition in others.items()
    )
    return counted(ends, {"id": "id"}, most=MOST_MISSED, example="min(concat_ws(' ', subject, predicate, object))")


def _dangling_listings(build: Build, source: str) -> dict[str, Listing]:
    if not (edges := _lacking(build, source)):
        return {}
    prefixes = {
        f"missing_{end}": sql.case([(f"missing_{end} is not null", sql.prefix(f"missing_{end}"))]) for end in ENDS
    }
    firsts = f"select min(_row) as _row, count(*) as n from ({edges}) as t group by {', '.join(prefixes.values())}"
    samples = f"""
        select d._file as file, d.{sql.LINE} as line, {sql.names(TRIPLE, "d")}, d._missing as missing, f.n
        from ({edges}) as d join ({firsts}) as f on f._row = d._row"""
    return {
        "dangling_prefixes": counted(edges, {"source": sql.text(source), **prefixes}),
        "dangling_samples": Listing(samples, ("file", "line", *TRIPLE, "missing"), KEPT),
    }


def _node_counts(nodes: Rows) -> Query:
    return f"""
        select category, {sql.prefix("id")} as prefix, count(*) as n
        from {nodes.relation} as t group by 1, 2"""


def _node_listings() -> dict[str, Listing]:
    rows = "select * from node_counts"
    return {
        "category_lists": counted(rows, {"category": "category"}, _SUM, 10 * KEPT),
        "prefixes": counted(rows, {"prefix": "prefix"}, _SUM),
    }


def _edge_counts(edges: Rows) -> Query:
    return f"""
        select predicate, {edges.value("primary_knowledge_source")} as knowledge_source,
            {is_negated(edges)} as negated, count(*) as n
        from {edges.relation} as t group by 1, 2, 3"""


def _edge_listings() -> dict[str, Listing]:
    rows = "select * from edge_counts"
    return {
        "predicates": counted(rows, {"predicate": "predicate"}, _SUM),
        "knowledge_sources": counted(rows, {"knowledge_source": "knowledge_source"}, _SUM),
        "traits": counted(rows, {"negated": "negated"}, _SUM),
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
    figures = {}
    if lists := tables.pop("category_lists", None):
        tables["categories"] = vocabulary.categories(lists)
    if traits := tables.pop("traits", None):
        figures["negated_edges"] = Tally([row for row in traits.rows if row["negated"] == "true"]).total
    return Findings(figures, tables).first(KEPT)
