"""`release_report`: QC of the whole graph, and the checks that decide whether it is published."""

from dataclasses import dataclass
from pathlib import Path

from kgmerge_assets.pipeline.build import Build, Recipe, whole
from kgmerge_assets.pipeline.graph import graph_of
from kgmerge_assets.pipeline.qc_report import ledger
from kgmerge_assets.qc.checks import EDGES_ARE_KEPT, LEDGER_BALANCES, CheckResult

PAGE = "report.html"
DATA = "report.json"


@dataclass(frozen=True)
class ReleaseReport:
    """The stage's folder holds `PAGE` and `DATA`."""

    checks: tuple[CheckResult, ...]


@whole(ReleaseReport)
def release_report(build: Build) -> Recipe[ReleaseReport]:
    rows = ledger(build)

    def make(folder: Path) -> ReleaseReport:
        (folder / PAGE).write_text("")
        (folder / DATA).write_text("{}")
        edges = [row for row in rows if row.kind == "edges"]
        none_kept = any(row.rows_read for row in edges) and not any(row.kept for row in edges)
        return ReleaseReport(
            (
                CheckResult(LEDGER_BALANCES.name, all(row.balances for row in rows), True, "The ledger must balance."),
                CheckResult(EDGES_ARE_KEPT.name, not none_kept, True, "Every edge is dangling, filtered or rejected."),
            )
        )

    return Recipe({"the graph": graph_of(build).content, "the ledger": rows}, make)
