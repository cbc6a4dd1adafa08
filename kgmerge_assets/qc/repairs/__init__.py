"""Settings that would recover dangling edges, found from the data and each with its measured effect."""

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.qc.repairs.losses import Losses
from kgmerge_assets.qc.repairs.remapping import remapping_repairs
from kgmerge_assets.qc.repairs.respelling import respelling_repairs
from kgmerge_assets.qc.report import Repair


def find_repairs(graph: Graph, lacking: str, hashes: str | None, space: Workspace) -> list[Repair]:
    """The best first. `lacking` is a relation of `dangling.lacking_edges`. See `Losses` for `hashes`."""
    if not graph.nodes.nodes.rows:
        return []
    losses = Losses(graph, lacking, hashes, space)
    found = [*respelling_repairs(losses), *remapping_repairs(losses)]
    return sorted((each for each in found if each.recovered_edges > 0), key=lambda each: -each.recovered_edges)
