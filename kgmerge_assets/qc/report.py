"""The report as data: what `qc_report.json` holds, and what the page and Dagster's metadata show."""

from dataclasses import dataclass
from typing import Literal, get_args

from kgmerge_assets.graph.attributions import Attributions
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.qc.baseline import Baseline
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.tally import Findings, Tally
from kgmerge_assets.settings.release_settings import BiolinkFinding

FORMAT_VERSION = 1
# Tables whose totals are figures too, so that they can be plotted across builds.
TOTALLED = (
    *get_args(BiolinkFinding),
    "lost_node_values",
    "lost_edge_values",
    "refused_mappings",
    "unused_mappings",
    "unrelated_groups",
    "self_loops_by_mapping",
    "fused_nodes",
)
ROWS_SHOWN = 100
ROWS_SHOWN_PER_SOURCE = 10

RepairKind = Literal["prefix", "iri", "close_matches", "reversed", "from_nodes", "all_prefixes", "replaced_by"]


@dataclass(frozen=True)
class Repair:
    """A setting that would mend edges. `setting` is YAML that replaces the project's key of that name."""

    kind: RepairKind
    title: str
    evidence: str
    recovered_edges: int
    setting: str
    # The recovered edges that merge with no other, and so are new to the graph. None if that was not measured.
    added_edges: int | None
    # The same in words.
    effect: str

    @property
    def is_for_dangling_edges(self) -> bool:
        """If not, `recovered_edges` counts the edges that it moves off obsolete terms."""
        return self.kind != "replaced_by"


@dataclass(frozen=True)
class Advice:
    """Something worth fixing: `count` rows are at stake, and the report's `table` (or `repairs`) lists them."""

    count: int
    what: str
    hint: str
    table: str


@dataclass(frozen=True)
class Report:
    format_version: int
    name: str
    kgmerge_version: str
    biolink_version: str
    verdict: Literal["passed", "warnings", "blocked"]
    advice: list[Advice]
    checks: list[CheckResult]
    repairs: list[Repair]
    ledger: list[LedgerRow]
    figures: dict[str, int]
    tables: dict[str, Tally]
    sources: dict[str, Findings]
    previous: Baseline | None
    attributions: Attributions
    # For `kgmerge merge`, which has no project file to repair: one for the same merge, with the best repair.
    project_file: str | None
    # If `previous` has this very graph: the last release with another one, which the drop gate compares with.
    previous_graph: Baseline | None = None
