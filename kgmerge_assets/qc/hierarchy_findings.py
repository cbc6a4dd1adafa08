"""The report's findings on the hierarchy's cycles, and on how well the core sources' nodes are connected."""

from kgmerge_assets.graph.closure.closure_stage import closure
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.qc.tally import Entry, Findings, Tally
from kgmerge_assets.rules.filters import overlaps

_ALL = "(all)"
_DIGITS = 6


def closure_findings(build: Build) -> Findings:
    """None for a project without a closure."""
    for output in closure.each(build).values():
        found = output.summary
        listed = Tally.of_counts("cycle", found.largest_cycles)
        cycles = Tally(listed.rows, found.terms_in_cycles - listed.total)
        return Findings({"closure_rows": found.table.rows, "cycles": found.cycles}, {"cycles": cycles})
    return Findings()


def core_connectivity(graph: Graph, nodes: str, components: str) -> Tally:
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
