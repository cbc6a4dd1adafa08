"""`qc_report`: a source's row ledger, dangling analysis and statistics."""

from dataclasses import dataclass

from kgmerge_assets.pipeline.build import Build, Recipe, partitioned
from kgmerge_assets.pipeline.graph import graph_of
from kgmerge_assets.pipeline.joined_graph import joined_graph
from kgmerge_assets.pipeline.ledger import ledger_rows
from kgmerge_assets.qc.ledger import LedgerRow
from kgmerge_assets.schema import KINDS


@dataclass(frozen=True)
class SourceReport:
    ledger: tuple[LedgerRow, ...]


@partitioned(SourceReport)
def qc_report(build: Build, name: str) -> Recipe[SourceReport]:
    graph = graph_of(build)
    needs = {f"its share of the {kind}": graph.share_digest(name, kind) for kind in KINDS} | {
        "the rows it read": joined_graph(build, name).content,
        "its remapped nodes": graph.nodes.resolution.get(name),
    }
    return Recipe(needs, lambda _: SourceReport(ledger_rows(graph, name)))


def ledger(build: Build) -> list[LedgerRow]:
    return [row for output in qc_report.each(build).values() for row in output.summary.ledger]
