"""The edges that lack an end, and how many of them a repair gives both ends."""

from collections.abc import Mapping

import yaml

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.model import sql
from kgmerge_assets.rules.endpoints import ENDS


class Losses:
    """`missing` has each end that is no node: as it was `written`, its canonical `id`, and its number of `edges`."""

    def __init__(self, graph: Graph, lacking: str, space: Workspace) -> None:
        self.graph, self.build, self.engine = graph, graph.build, graph.build.engine
        self.edges, self.space = lacking, space
        ends = sql.union(
            f"select written_{end} as written, missing_{end} as id from {lacking} where missing_{end} is not null"
            for end in ENDS
        )
        self.missing = space.keep(f"select written, id, count(*) as edges from ({ends}) as t group by 1, 2")
        self.nodes = graph.relation(graph.nodes.nodes)

    def recovered(self, found: str) -> dict[int, int]:
        """By `repair`, from a query that has each `written` id which that repair turns into a node, once."""
        query = f"""
            with found as ({found})
            select f.repair, count(*) from {self.edges} as e
            join found as f on f.written = case when e.missing_subject is null then e.written_object
                else e.written_subject end
            left join found as o on o.repair = f.repair and o.written = e.written_object
            where e.missing_object is null or o.written is not null group by 1"""
        return dict(self.engine.rows(query))


def as_yaml(setting: Mapping[str, object]) -> str:
    return yaml.safe_dump(dict(setting), sort_keys=False, allow_unicode=True, width=1000)
