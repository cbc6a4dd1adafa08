"""The shape of the whole graph. Its edges are joined to its nodes once, and everything else is counted on integers."""

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.closure.closure_stage import closure
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import SOURCE_RANK
from kgmerge_assets.model.schema import ROW_BITS, TRIPLE
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import is_true
from kgmerge_assets.qc import vocabulary
from kgmerge_assets.qc.tally import SAMPLES, Entry, Findings, Listing, Tally, collect, counted, sampled
from kgmerge_assets.rules.components import components, numbered
from kgmerge_assets.rules.filters import overlaps

HUBS = 20
# A working table, for the rules on edges' ends.
PATTERNS = "patterns"
_ALL = "(all)"
_DIGITS = 6
_MOST_PATTERNS = 100_000


class Topology:
    """`nodes` has `id`, `name`, `n` and `kind`: a number for its categories and whether it is deprecated.

    `edges` has `__rank`, the ends' numbers `a` and `b`, their kinds, and a hash of the predicate and the category.
    """

    def __init__(self, graph: Graph, hashes: Query, space: Workspace) -> None:
        """`hashes` is the graph's `all_hashes`."""
        self.graph, self.engine, self.space, self.hashes = graph, graph.build.engine, space, hashes
        nodes = graph.whole("nodes", ("id", "name", "category", "deprecated"))
        deprecated = is_true("deprecated")
        described = f"select id, name, category, {deprecated} as deprecated from {nodes.relation} as t"
        self.kinds = space.keep(numbered(f"select distinct category, deprecated from ({described}) as t"))
        self.nodes = space.keep(
            numbered(f"""
                select t.id, {sql.hashed("t.id")} as hashed, t.name, k.n as kind from ({described}) as t
                left join {self.kinds} as k on k.category = t.category and k.deprecated = t.deprecated""")
        )
        [(self.size, distinct)] = self.engine.rows(f"select count(*), count(distinct hashed) from {self.nodes}")
        self.has_equal_hashes = distinct < self.size
        # Should two nodes ever have one hash, their edges are still counted once.
        first = f"(select * from {self.nodes} qualify row_number() over (partition by hashed order by id) = 1)"
        ends = first if self.has_equal_hashes else self.nodes
        self.edges = space.keep(f"""
            select l.__rank, s.n as a, o.n as b,
                s.kind as a_kind, o.kind as b_kind, {sql.hashed("l.predicate", "l.category")} as terms
            from ({hashes}) as l
            left join {ends} as s on s.hashed = l.subject left join {ends} as o on o.hashed = l.object""")

    def findings(self) -> Findings:
        whole = Relation.of(f"select a, b from {self.edges} where a is not null and b is not null")
        labels = self.space.enter_context(components(self.engine, whole, self.size))
        shared = {"patterns": self._patterns(), "degrees": self._degrees(), "parts": self._parts(labels)}
        tables = collect(self.engine, self._listings(), shared).tables
        by_source, totals = self._by_source(tables.pop("patterns")), tables.pop("pattern_totals")
        schema = vocabulary.named_schema(by_source.by(*TRIPLE))
        tables |= {
            "schema": schema,
            "category_pairs": schema.by("subject", "object"),
            PATTERNS: by_source,
            "degrees": _by_size(tables["degrees"], "edges_per_node"),
            "component_sizes": _by_size(tables["component_sizes"], "nodes_per_component"),
            "deprecated_ends": self._by_source(tables["deprecated_ends"]),
        }
        if self.graph.build.settings.core:
            tables["core_connectivity"] = _core_connectivity(self.graph, self.nodes, labels)
        largest = tables["components"].rows[:1]
        figures = {
            "components": tables["component_sizes"].total,
            "largest_component": Tally(largest).total,
            "isolated_nodes": Tally([row for row in tables["degrees"].rows if row["edges_per_node"] == "0"]).total,
            "edges_without_a_node": Tally([row for row in totals.rows if row["is_dangling"] == "true"]).total,
        }
        return Findings(figures, tables)

    def _patterns(self) -> Query:
        return f"""
            with by_kind as (
                select {SOURCE_RANK} as source, a_kind, terms, b_kind, count(*) as n, min(__rank) as first_rank
                from {self.edges} group by 1, 2, 3, 4
            ),
            terms as (select distinct predicate, category from ({self.hashes}) as t)
            select t.source, s.category as subject, p.predicate, o.category as object, p.category, t.n,
                s.deprecated or o.deprecated as deprecated, t.first_rank % {1 << ROW_BITS} as first_row
            from by_kind as t
            left join {self.kinds} as s on s.n = t.a_kind left join {self.kinds} as o on o.n = t.b_kind
            left join terms as p on {sql.hashed("p.predicate", "p.category")} = t.terms"""

    def _degrees(self) -> Query:
        return f"""
            with edge_ends as (select a as n from {self.edges} union all select b from {self.edges}),
            end_counts as (select n, count(*) as degree from edge_ends group by n)
            select t.id, t.name, t.kind, coalesce(d.degree, 0) as degree
            from {self.nodes} as t left join end_counts as d on d.n = t.n"""

    def _parts(self, labels: Relation) -> Query:
        return f"""
            select min(t.id) as id, count(*) as n from {self.nodes} as t join {labels} as c on c.n = t.n
            group by c.component"""

    def _listings(self) -> dict[str, Listing]:
        patterns = "select * from patterns"
        hubs = f"select id, name, degree as n from degrees where degree > 0 order by degree desc, id limit {HUBS}"
        deprecated = f"""
            select d.id, d.name, d.degree as n from degrees as d join {self.kinds} as k on k.n = d.kind
            where k.deprecated and d.degree > 0"""
        repeated = f"select id, count(*) as n from {self.nodes} group by id having count(*) > 1"
        keys = sql.as_they_are(("source", *TRIPLE, "category"))
        return {
            "patterns": counted(patterns, keys, "sum(n)", _MOST_PATTERNS, "min(first_row)"),
            "pattern_totals": counted(patterns, {"is_dangling": "subject is null or object is null"}, "sum(n)"),
            "deprecated_nodes": Listing(deprecated, ("id", "name"), HUBS),
            "deprecated_ends": counted(f"{patterns} where deprecated", {"source": "source"}, "sum(n)"),
            "degrees": counted("select * from degrees", {"size": _digits("degree")}),
            "hubs": Listing(hubs, ("id", "name"), HUBS),
            "components": Listing("select * from parts", ("id",), SAMPLES),
            "component_sizes": counted("select * from parts", {"size": _digits("n")}),
            **({"repeated_node_ids": Listing(repeated, ("id",), SAMPLES)} if self.has_equal_hashes else {}),
        }

    def _by_source(self, tally: Tally) -> Tally:
        names = list(self.graph.build.project.sources)
        return Tally([row | {"source": names[int(str(row["source"]))]} for row in tally.rows], tally.others)

    def dangling_edges(self) -> Tally:
        """The edges of the graph that have an end which is no node."""
        dangling = f"""
            select l.* from ({self.graph.whole("edges", TRIPLE).query}) as l
            left join {self.nodes} as s on s.id = l.subject left join {self.nodes} as o on o.id = l.object
            where s.id is null or o.id is null"""
        return collect(self.engine, {"dangling": sampled(dangling, {name: name for name in TRIPLE})}).table("dangling")


def _digits(number: str) -> str:
    """How many binary digits a number has."""
    return f"case when {number} = 0 then 0 else cast(floor(log2({number} + 0.5)) as integer) + 1 end"


def _by_size(by_digits: Tally, column: str) -> Tally:
    def size_range(digits: int) -> str:
        return str(digits) if digits < 2 else f"{1 << (digits - 1):,}–{(1 << digits) - 1:,}"

    counts = {int(str(row["size"])): row["count"] for row in by_digits.rows}
    return Tally([{column: size_range(digits), "count": counts[digits]} for digits in sorted(counts)])


def _core_connectivity(graph: Graph, nodes: Relation, components: Relation) -> Tally:
    """MATRIX's two measures, for all core sources and for each. `nodes` has `id` and `n`, as `components` has `n`."""
    core = graph.build.settings.core
    groups = [(_ALL, core), *((name, (name,)) for name in core)] if core[1:] else [(core[0], core)]
    counts = ", ".join(
        f"count(case when {overlaps('m.__sources', sources)} then 1 end) as core{number}"
        for number, (_, sources) in enumerate(groups)
    )
    members = f"""
        select min(t.id) as id, count(*) as size, {counts} from {nodes} as t join {components} as c on c.n = t.n
        left join {graph.relation(graph.nodes.nodes)} as m on m.id = t.id group by c.component"""
    sums = ", ".join(
        f"sum(core{number}) over (), sum(core{number} * size) over (), core{number}" for number in range(len(groups))
    )
    rows: list[Entry] = []
    query = f"select size, {sums} from ({members}) as t order by size desc, id limit 1"
    for largest, *figures in graph.build.engine.rows(query):
        for number, (name, _) in enumerate(groups):
            total, weighted, inside = map(int, figures[3 * number : 3 * number + 3])
            rows.append(
                {
                    "source": name,
                    "core_nodes": total,
                    "in_largest_component": inside,
                    "lcc_fraction": round(inside / (total or 1), _DIGITS),
                    "weighted_connectivity_score": round(weighted / (largest * total or 1), _DIGITS),
                }
            )
    return Tally(rows)


def closure_findings(build: Build) -> Findings:
    """The hierarchy's cycles, if the project has a closure."""
    for output in closure.each(build).values():
        summary = output.summary
        listed = Tally.of_counts("cycle", summary.largest_cycles)
        cycles = Tally(listed.rows, summary.terms_in_cycles - listed.total)
        return Findings({"closure_rows": summary.table.rows, "cycles": summary.cycles}, {"cycles": cycles})
    return Findings()
