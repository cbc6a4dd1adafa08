"""`release_report`: QC of the whole graph, and the checks that decide whether it is published."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import yaml
from pydantic_core import to_json

from kgmerge_assets import biolink
from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.closure.closure_stage import closure
from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.looked_up_mappings import MAPPING_SETTINGS, mapping_stages
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.incremental.asset_declarations import Checks
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.declared_inputs import unchecked
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.metadata import Metadata, grid
from kgmerge_assets.model.secrets import scrubbed
from kgmerge_assets.model.version import __version__
from kgmerge_assets.qc import checks, conflicts, dangling, expectations, gates
from kgmerge_assets.qc.advice import advice
from kgmerge_assets.qc.baseline import Baseline
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.comparison import changes_since_release
from kgmerge_assets.qc.figures import described
from kgmerge_assets.qc.hierarchy_findings import closure_findings
from kgmerge_assets.qc.mapping_direction import backward_mappings
from kgmerge_assets.qc.previous import baseline_digest, gate_baseline, published, published_release
from kgmerge_assets.qc.qc_report import ledger, qc_report
from kgmerge_assets.qc.refusal import refusal_for
from kgmerge_assets.qc.repairs import find_repairs, merging
from kgmerge_assets.qc.repairs.losses import as_yaml
from kgmerge_assets.qc.repairs.obsolete_terms import obsolete_term_repairs
from kgmerge_assets.qc.report import FORMAT_VERSION, ROWS_SHOWN, ROWS_SHOWN_PER_SOURCE, TOTALLED, Repair, Report
from kgmerge_assets.qc.statements import Statements
from kgmerge_assets.qc.tally import Findings, Tally, collect
from kgmerge_assets.qc.topology import Topology
from kgmerge_assets.qc.unmapped_columns import unmapped_columns
from kgmerge_assets.qc.withholding import without_left_out_rows
from kgmerge_assets.rules.components import MOST_COLLECTED
from kgmerge_assets.system import records
from kgmerge_assets.system.parallel import Task
from kgmerge_assets.system.paths import AnyPath

PAGE = "report.html"
DATA = "report.json"


@dataclass(frozen=True)
class ReleaseReport:
    """The stage's folder holds `PAGE` and `DATA`. `findings` is the head of each of their tables."""

    checks: tuple[CheckResult, ...]
    findings: Findings
    repairs: tuple[Repair, ...]


def _metadata(build: Build, _: str) -> Metadata:
    report = release_report(build).summary
    values = described(report.findings, ledger(build))
    if report.repairs:
        values["repairs"] = grid(
            ["repair", "edges recovered"], ((each.title, each.recovered_edges) for each in report.repairs)
        )
    return values | {"failed_checks": sum(not each.passed for each in report.checks)}


def _outcomes(build: Build, _: str) -> tuple[CheckResult, ...]:
    return release_report(build).summary.checks


def refusal(build: Build) -> DataError | None:
    report = release_report(build)
    return refusal_for(build, report.summary.checks, report.summary.repairs, report.folder / PAGE)


@whole(
    ReleaseReport,
    upstream=[id_map, merged_edges, qc_report, attributions, closure, *mapping_stages()],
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
    expected = expectations.read_expectations(build.project.root / file) if (file := settings.gates.qc_expect) else []
    needs = {
        merged_edges: {"the graph": graph.content},
        closure: {"the closure": closure_findings(build)},
        "the previous release": baseline_digest(build),
        "gates.drop.baseline": _named_baseline(build),
        "gates.qc_expect": expected,
        "the edition": build.project.edition,
        "the command line": _command_line_settings(build),
    }

    def make(folder: AnyPath) -> ReleaseReport:
        from kgmerge_assets.qc.page import render

        report = _report(graph, expected)
        shown = without_left_out_rows(report) if build.project.edition else report
        (folder / PAGE).write_bytes(render(shown).encode())
        (folder / DATA).write_bytes(to_json(shown, indent=1) + b"\n")
        head = Findings(report.figures, report.tables).first(ROWS_SHOWN_PER_SOURCE)
        return ReleaseReport(tuple(report.checks), head, tuple(report.repairs))

    return Recipe(make, needs)


def _report(graph: Graph, expected: list[expectations.Expectation]) -> Report:
    build = graph.build
    rows, baseline = ledger(build), _baseline(graph)
    sources = {name: output.summary.findings for name, output in qc_report.each(build).items()}
    found = Findings.sum(sources.values())
    edges = found.figures.get("edges", 0)
    with Workspace(build.engine) as space:
        hashes = graph.all_hashes(space)
        parts: list[Task[Any]] = [
            Task(edges, partial(_shape, graph, hashes)),
            Task(edges // 2, partial(_statements, graph, hashes, found)),
            Task(edges // 4, partial(_dangling, graph, hashes if edges <= merging.MOST_EDGES else None)),
            Task(edges // 8, partial(_merging_and_mapping, graph)),
        ]
        # For a large graph, memory counts for more than the time that running them side by side saves.
        done = [part.run() for part in parts] if edges > MOST_COLLECTED else build.engine.run_all(parts)
    (shape, loose), statements, (missed, repairs), merges = done
    found = Findings.sum([found, shape, statements, merges, missed, closure_findings(build)])
    repairs += obsolete_term_repairs(graph) if found.table("deprecated_ends").total else []
    results = [
        checks.ledger_balances(rows),
        checks.ids_are_unique(found),
        checks.no_dangling_edges(loose),
        checks.edges_are_kept(rows, found.table("missing_ids")),
        checks.totals_agree(found),
        *gates.gate_results(build.settings.gates, rows, found, *_drop_baseline(graph, baseline)),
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
        _project_file(build, repairs),
    )


def _shape(graph: Graph, hashes: str) -> tuple[Findings, Tally]:
    """With the edges that pruning should have taken."""
    with Workspace(graph.build.engine) as space:
        topology = Topology(graph, hashes, space)
        found = topology.findings()
        is_wrong = found.figures["edges_without_a_node"] and graph.build.settings.dangling != "keep"
        return found, topology.loose_edges() if is_wrong else Tally()


def _statements(graph: Graph, hashes: str, counted: Findings) -> Findings:
    with Workspace(graph.build.engine) as space:
        edges = Statements(graph, hashes, counted.figures.get("edges", 0), space)
        denied = [edges.contradictions()] if counted.figures.get("negated_edges") else []
        return Findings.sum([edges.repeated_ids(), edges.apart(), *denied])


def _merging_and_mapping(graph: Graph) -> Findings:
    sampled = {name: output.summary.column_prefixes for name, output in qc_report.each(graph.build).items()}
    return Findings.sum(
        [conflicts.merge_findings(graph), backward_mappings(graph), unmapped_columns(graph.build, sampled)]
    )


def _command_line_settings(build: Build) -> dict[str, Any] | None:
    """What a project file would have to say to do the same as `kgmerge merge`. None if there is a project file."""
    if build.project.file:
        return None
    given = unchecked(lambda: build.settings.model_dump(mode="json", exclude_defaults=True, exclude={"engine"}))
    return dict(scrubbed(given))


def _project_file(build: Build, repairs: list[Repair]) -> str | None:
    settings = _command_line_settings(build)
    return as_yaml(settings | yaml.safe_load(repairs[0].setting)) if settings and repairs else None


def _dangling(graph: Graph, hashes: str | None) -> tuple[Findings, list[Repair]]:
    if not (edges := dangling.lacking_edges(graph.build)):
        return Findings(), []
    with Workspace(graph.build.engine) as space:
        lacking = space.keep(edges)
        missed = collect(graph.build.engine, {"missing_ids": dangling.missing_ids(f"select * from {lacking}")})
        return missed, find_repairs(graph, lacking, hashes, space)


def _named_baseline(build: Build) -> Baseline | None:
    """This graph in the release that `gates.drop.baseline` names."""
    if not ((release := gate_baseline(build)) and (part := release.part(build.subfolder)) and part.manifest.ledger):
        return None
    return Baseline(part.manifest.graph_digest, part.manifest.created, part.manifest.ledger, None)


def _drop_baseline(graph: Graph, previous: Baseline | None) -> tuple[Baseline | None, bool]:
    """What the drop gate compares with, and whether that drop was accepted by publishing this very graph."""
    return (_named_baseline(graph.build), False) if gate_baseline(graph.build) else (previous, _is_published(graph))


def _is_published(graph: Graph) -> bool:
    manifest = published(graph.build)
    return manifest is not None and manifest.graph_digest == graph.content


@dataclass(frozen=True)
class _PublishedReport:
    previous: Baseline | None


def _baseline(graph: Graph) -> Baseline | None:
    release = published_release(graph.build)
    if release is None or not (manifest := release.manifest).graph_digest:
        return None
    if _is_published(graph):
        # The release before it may be gone, but its own report tells how the two differ.
        layout = graph.build.project.layout
        report = records.load(_PublishedReport, release.path(layout.key(layout.report_data)))
        return report.previous if report else None
    return Baseline(manifest.graph_digest, manifest.created, manifest.ledger, changes_since_release(graph.build))
