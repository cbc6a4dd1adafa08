"""`release_report`: QC of the whole graph, and the checks that decide whether it is published."""

from dataclasses import dataclass

from kgmerge_assets import biolink
from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.changed_edges import changed_edges
from kgmerge_assets.graph.closure.closure_stage import closure
from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.looked_up_mappings import MAPPING_SETTINGS, mapping_stages
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.pruned_graph import dangling_counts
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Checks, Recipe, whole
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.metadata import Metadata, grid
from kgmerge_assets.model.version import __version__
from kgmerge_assets.qc import checks, expectations, gates
from kgmerge_assets.qc.advice import advice
from kgmerge_assets.qc.baseline_choice import drop_baseline, named_baseline, previous_baseline
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.figures import described
from kgmerge_assets.qc.graph_findings import graph_findings
from kgmerge_assets.qc.hierarchy_findings import closure_findings
from kgmerge_assets.qc.previous import baseline_digest
from kgmerge_assets.qc.qc_report import ledger, qc_report
from kgmerge_assets.qc.refusal import refusal_for
from kgmerge_assets.qc.repairs.project_file import command_line_settings, project_file
from kgmerge_assets.qc.report import FORMAT_VERSION, ROWS_SHOWN, ROWS_SHOWN_PER_SOURCE, TOTALLED, Repair, Report
from kgmerge_assets.qc.report_link import report_link
from kgmerge_assets.qc.stamp import DATA, PAGE, compared, report_file
from kgmerge_assets.qc.tally import Findings
from kgmerge_assets.qc.withholding import without_left_out_rows
from kgmerge_assets.system.paths import AnyPath

# A blocked edition's report is not handed on, so this folder has it with nothing withheld.
_UNABRIDGED = "unabridged"


@dataclass(frozen=True)
class ReleaseReport:
    """The stage's folder holds `PAGE` and `DATA`. `findings` is the head of each of their tables."""

    checks: tuple[CheckResult, ...]
    findings: Findings
    repairs: tuple[Repair, ...]


def _metadata(build: Build, _: str) -> Metadata:
    report = release_report(build).summary
    page = release_report(build).folder / PAGE
    link = report_link(build.project.layout, page, read=lambda: compared(build, page))
    values = link | described(report.findings, ledger(build)) | dangling_counts(build)
    if report.repairs:
        values["repairs"] = grid(
            ["repair", "edges recovered"], ((each.title, each.recovered_edges) for each in report.repairs)
        )
    return values | {"failed_checks": sum(not each.passed for each in report.checks)}


def _outcomes(build: Build, _: str) -> tuple[CheckResult, ...]:
    return release_report(build).summary.checks


def refusal(build: Build) -> DataError | None:
    report = release_report(build)
    folder = report.folder / _UNABRIDGED if build.project.edition else report.folder
    return refusal_for(build, report.summary.checks, report.summary.repairs, folder / PAGE)


@whole(
    ReleaseReport,
    upstream=[id_map, merged_edges, changed_edges, qc_report, attributions, closure, *mapping_stages()],
    settings=[
        "name",
        "dangling",
        "edge_merge",
        "gates",
        "filters",
        "id_columns",
        "core",
        "leaders",
        "biolink.merge_symmetric",
        *MAPPING_SETTINGS,
    ],
    group="qc",
    checks=Checks(lambda project, _: checks.checks_of(project.settings), _outcomes, lambda build, _: refusal(build)),
    metadata=_metadata,
)
def release_report(build: Build) -> Recipe[ReleaseReport]:
    """QC of the whole graph. Its blocking checks decide whether the graph is published."""
    settings, graph = build.settings, graph_of(build)
    changed_edges.each(build)
    expected = expectations.read_expectations(build.project.root / file) if (file := settings.gates.qc_expect) else []
    needs = {
        merged_edges: {"the graph": graph.content},
        # It only spares comparing rows that are equal.
        changed_edges: {},
        closure: {"the closure": closure_findings(build)},
        "the previous release": baseline_digest(build),
        "gates.drop.baseline": named_baseline(build),
        "gates.qc_expect": expected,
        "the edition": build.project.edition,
        "the command line": command_line_settings(build),
    }

    def make(folder: AnyPath) -> ReleaseReport:
        report = _report(graph, expected)
        shown = without_left_out_rows(report) if build.project.edition else report
        for name in (PAGE, DATA):
            (folder / name).write_bytes(report_file(shown, name))
            if build.project.edition and report.verdict == "blocked":
                (folder / _UNABRIDGED).mkdir(exist_ok=True)
                (folder / _UNABRIDGED / name).write_bytes(report_file(report, name))
        head = Findings(report.figures, report.tables).first(ROWS_SHOWN_PER_SOURCE)
        return ReleaseReport(tuple(report.checks), head, tuple(report.repairs))

    return Recipe(make, needs)


def _report(graph: Graph, expected: list[expectations.Expectation]) -> Report:
    build = graph.build
    rows, baseline = ledger(build), previous_baseline(graph)
    sources = {name: output.summary.findings for name, output in qc_report.each(build).items()}
    found, loose, repairs = graph_findings(graph, Findings.sum(sources.values()))
    results = [
        checks.ledger_balances(rows),
        checks.ids_are_unique(found),
        checks.no_dangling_edges(loose),
        checks.edges_are_kept(rows, found.table("missing_ids")),
        checks.totals_agree(found),
        *gates.gate_results(build.settings.gates, rows, found, *drop_baseline(graph, baseline)),
        *([expectations.judge(graph, expected)] if expected else []),
    ]
    failed = [each for each in results if not each.passed]
    return Report(
        FORMAT_VERSION,
        build.settings.name,
        __version__,
        biolink.VERSION,
        "blocked" if any(each.blocking for each in failed) else "warnings" if failed else "passed",
        advice(found, repairs),
        results,
        repairs,
        rows,
        found.figures | {name: found.table(name).total for name in TOTALLED},
        found.first(ROWS_SHOWN).tables,
        {
            name: each.first(ROWS_SHOWN_PER_SOURCE, rejected_rows=ROWS_SHOWN, filtered_rows=ROWS_SHOWN)
            for name, each in sources.items()
        },
        baseline,
        attributions(build).summary,
        project_file(build, repairs),
    )
