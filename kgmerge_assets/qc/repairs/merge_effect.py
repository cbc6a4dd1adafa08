"""How many of the edges that a repair recovers would merge with another edge, and so add nothing to the graph."""

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.normalized_edges import ChosenEdges, by_source
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import stacked, with_sources
from kgmerge_assets.model.schema import ENDS
from kgmerge_assets.rules.edge_key import EdgeKey

# Measuring takes a pass over the edge index, and then compares whole rows. Larger jobs go without it.
MOST_EDGES = 1_000_000
MOST_COMPARED = 100_000


def merging_edges(graph: Graph, hashes: str, recovered: str) -> dict[int, int] | None:
    """The count for each repair, or None if too many rows would have to be compared.

    `hashes` is the graph's `all_hashes`. `recovered` is a query of `repair`, `__rank` and the repaired triple.
    """
    build = graph.build
    if build.settings.edge_merge.key == "none":
        return {}
    key = EdgeKey.of(graph.columns["edges"], build.settings.edge_merge, build.settings.biolink.merge_symmetric)
    with Workspace(build.engine) as space:
        rivals = space.keep(with_sources(_sharing_a_triple(space, key, hashes, recovered), build.project.ranks))
        if not (size := space.count(rivals)) or size > MOST_COMPARED:
            return None if size else {}
        chosen = {name: ChosenEdges(build, name).only(rows).rows for name, rows in by_source(build, rivals).items()}
        rows = stacked(chosen, key.columns, build.project.ranks)
        values = rows.values("e") | {end: f"coalesce(r.{end}, e.{end})" for end in ENDS}
        repaired = f"""
            select r.repair as __repair, {sql.select_list(values)}
            from ({rows.query}) as e join {rivals} as r on r.__rank = e.__rank"""
        keys = space.keep(f"select __repair as repair, {key.exact(rows)} as k from ({repaired}) as t")
        return dict(
            build.engine.rows(f"""
                select r.repair, count(*) - count(distinct case when g.k is null then r.k end) from {keys} as r
                left join (select distinct k from {keys} where repair is null) as g on g.k = r.k
                where r.repair is not null group by 1""")
        )


def _sharing_a_triple(space: Workspace, key: EdgeKey, hashes: str, recovered: str) -> str:
    """The recovered edges whose triple another edge has too, and the graph's edges with those triples.

    The graph's edges have no `repair` and no ends here.
    """
    hashed = f"""
        select repair, __rank, subject as new_subject, object as new_object,
            {sql.hashed("t.subject")} as subject, predicate, {sql.hashed("t.object")} as object
        from ({recovered}) as t"""
    new = space.keep(f"select repair, __rank, new_subject, new_object, {key.coarse()} as h from ({hashed}) as t")
    old = space.keep(f"""
        select t.* from (select __rank, {key.coarse()} as h from ({hashes}) as t) as t
        semi join {new} as n on n.h = t.h""")
    shared = f"select h from {old} union all select h from {new} group by repair, h having count(*) > 1"
    return f"""
        select repair, __rank, new_subject as subject, new_object as object
        from {new} as n semi join ({shared}) as s on s.h = n.h
        union all select null, __rank, null, null from {old}"""
