"""Settings that would recover dangling edges, found from the data and each with its measured effect."""

from collections.abc import Mapping
from dataclasses import dataclass

import yaml

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.normalized_edges import ChosenEdges, by_source
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import stacked, with_sources
from kgmerge_assets.model.schema import ENDS
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.qc.report import Repair, RepairKind
from kgmerge_assets.qc.tally import inflected
from kgmerge_assets.rules.edge_key import EdgeKey

# Measuring merges takes a pass over the edge index, and then compares whole rows. Larger jobs go without it.
MOST_EDGES = 1_000_000
MOST_COMPARED = 100_000


@dataclass(frozen=True)
class Effect:
    """How many dangling edges get both ends, and how many of those merge with another. None if that is unknown."""

    recovered: int = 0
    merging: int | None = None
    # The further edges that they become, where an end is given several nodes.
    copies: int = 0


class Losses:
    """`missing` has each end that is no node: as it was `written`, its canonical `id`, and its number of `edges`."""

    def __init__(self, graph: Graph, lacking: Relation, hashes: Query | None, space: Workspace) -> None:
        """Without the graph's `all_hashes`, merging is not measured."""
        self.graph, self.build, self.engine = graph, graph.build, graph.build.engine
        self.edges, self.hashes, self.space = lacking, hashes, space
        ends = sql.union(
            f"select written_{end} as written, missing_{end} as id from {lacking} where missing_{end} is not null"
            for end in ENDS
        )
        self.missing = space.keep(f"select written, id, count(*) as edges from ({ends}) as t group by 1, 2")
        self.nodes = graph.relation(graph.nodes.nodes)

    def effects(self, fixes: Query) -> dict[int, Effect]:
        """By `repair`, from a query that has each `written` id which that repair turns into a `node`, or several."""
        with Workspace(self.engine) as space:
            nodes = space.keep(fixes)
            recovered = f"""
                select f.repair, e.__rank,
                    case when e.missing_subject is null then e.subject else f.node end as subject,
                    e.predicate,
                    case when e.missing_object is null then e.object else coalesce(o.node, f.node) end as object
                from {self.edges} as e
                join {nodes} as f on f.written = case when e.missing_subject is null then e.written_object
                    else e.written_subject end
                left join {nodes} as o on o.repair = f.repair and o.written = e.written_object
                    and e.missing_subject is not null and e.missing_object is not null
                where e.missing_subject is null or e.missing_object is null or o.written is not null"""
            counts = self.engine.rows(f"""
                with recovered as ({recovered})
                select repair, count(distinct __rank), count(*) from recovered group by 1""")
            # A graph that keeps its dangling edges gains none, however many merge.
            hashes = self.hashes if counts and self.build.settings.dangling == "prune" else None
            merging = _merging_edges(self.graph, hashes, recovered) if hashes else None
        return {
            repair: Effect(edges, None if merging is None else merging.get(repair, 0), rows - edges)
            for repair, edges, rows in counts
        }

    def repair(self, kind: RepairKind, title: str, evidence: str, effect: Effect, setting: str) -> Repair:
        added = None if effect.merging is None else effect.recovered + effect.copies - effect.merging
        if self.build.settings.dangling != "prune" and effect.copies:
            added, words = (
                None,
                inflected(effect.copies, "The graph keeps them already, and gains up to # [copy|copies]."),
            )
        elif self.build.settings.dangling != "prune":
            added, words = 0, inflected(effect.recovered, "The graph gains no edge, since it keeps [it|them] already.")
        elif added is None:
            words = "Any that repeat another edge will merge with it, so the graph may gain fewer."
        else:
            words = inflected(added, "The graph gains # [edge|edges]") if added else "The graph gains no edge"
            words += (
                inflected(effect.merging, ", since # [merges|merge] with [an equal edge|equal edges].")
                if effect.merging
                else "."
            )
        if self.build.settings.filters:
            words += " Filters may still remove some."
        return Repair(kind, title, evidence, effect.recovered, setting, added, words)


def as_yaml(setting: Mapping[str, object]) -> str:
    return yaml.safe_dump(dict(setting), sort_keys=False, allow_unicode=True, width=1000)


def _merging_edges(graph: Graph, hashes: Query, recovered: Query) -> dict[int, int] | None:
    """For each repair, the recovered edges that would merge with another. None if too many need comparing.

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
            from {rows.relation} as e join {rivals} as r on r.__rank = e.__rank"""
        keys = space.keep(f"select __repair as repair, {key.exact(rows)} as k from ({repaired}) as t")
        return dict(
            build.engine.rows(f"""
                select r.repair, count(*) - count(distinct case when g.k is null then r.k end) from {keys} as r
                left join (select distinct k from {keys} where repair is null) as g on g.k = r.k
                where r.repair is not null group by 1""")
        )


def _sharing_a_triple(space: Workspace, key: EdgeKey, hashes: Query, recovered: Query) -> Query:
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
