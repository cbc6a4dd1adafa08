"""The edges that lack an end, and what a repair does to them."""

from collections.abc import Mapping
from dataclasses import dataclass

import yaml

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import ENDS
from kgmerge_assets.qc.repairs.merge_effect import merging_edges
from kgmerge_assets.qc.report import Repair, RepairKind
from kgmerge_assets.qc.wording import inflected


@dataclass(frozen=True)
class Effect:
    """How many dangling edges get both ends, and how many of those merge with another. None if that is unknown."""

    recovered: int = 0
    merging: int | None = None


class Losses:
    """`missing` has each end that is no node: as it was `written`, its canonical `id`, and its number of `edges`."""

    def __init__(self, graph: Graph, lacking: str, hashes: str | None, space: Workspace) -> None:
        """Without the graph's `all_hashes`, merging is not measured."""
        self.graph, self.build, self.engine = graph, graph.build, graph.build.engine
        self.edges, self.hashes, self.space = lacking, hashes, space
        ends = sql.union(
            f"select written_{end} as written, missing_{end} as id from {lacking} where missing_{end} is not null"
            for end in ENDS
        )
        self.missing = space.keep(f"select written, id, count(*) as edges from ({ends}) as t group by 1, 2")
        self.nodes = graph.relation(graph.nodes.nodes)

    def effects(self, found: str) -> dict[int, Effect]:
        """By `repair`, from a query that has each `written` id which that repair turns into a `node`, once."""
        with Workspace(self.engine) as space:
            nodes = space.keep(found)
            recovered = f"""
                select f.repair, e.__rank,
                    case when e.missing_subject is null then e.subject else f.node end as subject,
                    e.predicate, case when e.missing_object is null then e.object else o.node end as object
                from {self.edges} as e
                join {nodes} as f on f.written = case when e.missing_subject is null then e.written_object
                    else e.written_subject end
                left join {nodes} as o on o.repair = f.repair and o.written = e.written_object
                where e.missing_object is null or o.written is not null"""
            counts = self.engine.rows(f"select repair, count(*) from ({recovered}) as t group by 1")
            merging = merging_edges(self.graph, self.hashes, recovered) if counts and self.hashes else None
        return {repair: Effect(rows, None if merging is None else merging.get(repair, 0)) for repair, rows in counts}

    def repair(self, kind: RepairKind, title: str, evidence: str, effect: Effect, setting: str) -> Repair:
        added = None if effect.merging is None else effect.recovered - effect.merging
        if self.build.settings.dangling != "prune":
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
