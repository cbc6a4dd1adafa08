"""`release_report`: QC of the whole graph, and the checks that decide whether it is published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from textwrap import indent
from typing import Any

import yaml

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.changed_edges import changed_edges
from kgmerge_assets.graph.closure.closure_stage import closure
from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.mappings.looked_up_mappings import MAPPING_SETTINGS, mapping_stages
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.pruned_graph import dangling_counts
from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import Checks, Recipe, whole
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.metadata import Metadata, grid
from kgmerge_assets.model.schema import ENDS
from kgmerge_assets.model.secrets import scrubbed
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.version import __version__
from kgmerge_assets.project.project import FILE_NAME
from kgmerge_assets.publish.team_gates import team_needs, team_results
from kgmerge_assets.qc import checks, conflicts, gates, validation
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.comparison import (
    baseline_digest,
    drop_baseline,
    named_baseline,
    previous_baseline,
    published_patterns,
)
from kgmerge_assets.qc.mapping_findings import backward_mappings, unmapped_columns
from kgmerge_assets.qc.qc_report import ledger, qc_report
from kgmerge_assets.qc.repairs import MOST_EDGES, Losses, as_yaml
from kgmerge_assets.qc.repairs.remapping import obsolete_term_repairs, remapping_repairs
from kgmerge_assets.qc.repairs.respelling import respelling_repairs
from kgmerge_assets.qc.report import (
    FORMAT_VERSION,
    ROWS_SHOWN,
    ROWS_SHOWN_PER_SOURCE,
    Repair,
    Report,
    advice,
    described,
    on_random_ids,
    report_link,
    without_left_out_rows,
)
from kgmerge_assets.qc.source_findings import lacking_edges, missing_ids
from kgmerge_assets.qc.stamp import DATA, PAGE, compared, report_file, stamped
from kgmerge_assets.qc.statements import Statements
from kgmerge_assets.qc.tables import TOTALLED
from kgmerge_assets.qc.tally import Findings, Tally, collect
from kgmerge_assets.qc.topology import PATTERNS, Topology, closure_findings
from kgmerge_assets.rules.components import MOST_COLLECTED
from kgmerge_assets.rules.identity.ambiguity import ambiguity_notes
from kgmerge_assets.system.parallel import Task
from kgmerge_assets.system.paths import AnyPath

# A blocked edition's report is not published, so this folder has it with nothing withheld.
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
            ["repair", "edges recovered"], ((repair.title, repair.recovered_edges) for repair in report.repairs)
        )
    return values | {"failed_checks": sum(not check.passed for check in report.checks)}


def _outcomes(build: Build, _: str) -> tuple[CheckResult, ...]:
    return release_report(build).summary.checks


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
    expected = gates.read_expectations(build.project.root / file) if (file := settings.gates.qc_expect) else []
    needs = {
        merged_edges: {"the graph": graph.content},
        # It only spares comparing rows that are equal.
        changed_edges: {},
        closure: {"the closure": closure_findings(build)},
        "the previous release": baseline_digest(build),
        "gates.drop.baseline": named_baseline(build),
        "gates.qc_expect": expected,
        "the edition": build.project.edition,
        "the command line": _command_line_settings(build),
    } | team_needs(build)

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


def _report(graph: Graph, expected: list[gates.Expectation]) -> Report:
    build = graph.build
    rows, baseline = ledger(build), previous_baseline(graph)
    sources = {name: output.summary.findings for name, output in qc_report.each(build).items()}
    findings, unpruned, repairs = _graph_findings(graph, Findings.sum(sources.values()))
    if id_map(build).summary.matches:
        findings, *noted = _with_ambiguity_notes(build, [findings, *sources.values()])
        sources = dict(zip(sources, noted, strict=True))
    patterns, gate = findings.tables.pop(PATTERNS), build.settings.gates.biolink
    of_sources = (fault for output in qc_report.each(build).values() for fault in output.summary.violations)
    violations = validation.graph_violations(build, of_sources, findings, patterns)
    findings.tables.update(validation.report_tables(violations, findings, gate.accept if gate else ()))
    if build.project.edition:
        # The project's own graph may need these entries, and they can name what the edition leaves out.
        findings.tables["unused_acceptances"] = Tally([])
    earlier = published_patterns(build) if gate and gate.new_only else []
    results = [
        checks.ledger_balances(rows),
        checks.ids_are_unique(findings),
        checks.no_dangling_edges(unpruned),
        checks.edges_are_kept(rows, findings.table("missing_ids")),
        checks.totals_agree(findings),
        *gates.gate_results(build.settings.gates, rows, findings, *drop_baseline(graph, baseline)),
        *([gates.biolink_result(gate, violations, findings, earlier)] if gate else []),
        *([gates.qc_expect_result(graph, expected)] if expected else []),
        *team_results(build, patterns),
    ]
    failed = [check for check in results if not check.passed]
    given = _command_line_settings(build)
    return Report(
        FORMAT_VERSION,
        build.settings.name,
        __version__,
        biolink.VERSION,
        "blocked" if any(check.blocking for check in failed) else "warnings" if failed else "passed",
        [*advice(findings, repairs), *on_random_ids(baseline, rows)],
        results,
        repairs,
        rows,
        findings.figures | {name: findings.table(name).total for name in TOTALLED},
        findings.first(ROWS_SHOWN).tables,
        {
            name: own.first(ROWS_SHOWN_PER_SOURCE, rejected_rows=ROWS_SHOWN, filtered_rows=ROWS_SHOWN)
            for name, own in sources.items()
        },
        baseline,
        attributions(build).summary,
        as_yaml(given | yaml.safe_load(repairs[0].setting)) if given and repairs else None,
        biolink_patterns=[validation.full_pattern(fault) for fault in violations if fault.pattern != validation.OTHERS],
    )


def _graph_findings(graph: Graph, findings: Findings) -> tuple[Findings, Tally, list[Repair]]:
    """The sources' findings with the whole graph's, any edges that pruning should have taken, and the repairs."""
    build = graph.build
    edges = findings.figures.get("edges", 0)
    with Workspace(build.engine) as space:
        hashes = graph.all_hashes(space)
        parts: list[Task[Any]] = [
            Task(edges, partial(_shape, graph, hashes)),
            Task(edges // 2, partial(_statements, graph, hashes, findings)),
            Task(edges // 4, partial(_dangling, graph, hashes if edges <= MOST_EDGES else None)),
            Task(edges // 8, partial(_merging_and_mapping, graph)),
        ]
        # For a large graph, memory counts for more than the time that running them side by side saves.
        done = [part.run() for part in parts] if edges > MOST_COLLECTED else build.engine.run_all(parts)
    (shape, unpruned), statements, (missed, repairs), merges = done
    findings = Findings.sum([findings, shape, statements, merges, missed, closure_findings(build)])
    repairs += obsolete_term_repairs(graph) if findings.table("deprecated_ends").total else []
    return findings, unpruned, repairs


def _with_ambiguity_notes(build: Build, parts: Sequence[Findings]) -> list[Findings]:
    """The examples of dangling edges, where those with an ambiguous end say `why` it is missing."""
    id_columns = {"missing_ids": ("id",), "dangling_samples": ENDS}
    ids = {
        str(row[end])
        for part in parts
        for name, ends in id_columns.items()
        for row in part.table(name).rows
        for end in ends
    }
    output = id_map(build)
    conflicts = output.summary.conflicts.relation(build.engine, output.folder)
    notes: dict[object, str] = dict(
        build.engine.rows(ambiguity_notes(conflicts.where(sql.one_of("object_id", sorted(ids))).query))
    )

    def noted(name: str, tally: Tally) -> Tally:
        whys = [
            "; ".join(
                notes[row[end]]
                for end in id_columns.get(name, ())
                if row[end] in notes and row.get("missing", end) in (end, "both")
            )
            for row in tally.rows
        ]
        rows = [row | {"why": why or None} for row, why in zip(tally.rows, whys, strict=True)]
        return Tally(rows, tally.others) if any(whys) else tally

    return [replace(part, tables={name: noted(name, tally) for name, tally in part.tables.items()}) for part in parts]


def _shape(graph: Graph, hashes: Query) -> tuple[Findings, Tally]:
    """The graph's topology, and any edges that pruning should have taken."""
    with Workspace(graph.build.engine) as space:
        topology = Topology(graph, hashes, space)
        findings = topology.findings()
        is_wrong = findings.figures["edges_without_a_node"] and graph.build.settings.dangling != "keep"
        return findings, topology.dangling_edges() if is_wrong else Tally()


def _statements(graph: Graph, hashes: Query, counted: Findings) -> Findings:
    with Workspace(graph.build.engine) as space:
        edges = Statements(graph, hashes, counted.figures.get("edges", 0), space)
        denied = [edges.contradictions()] if counted.figures.get("negated_edges") else []
        return Findings.sum([edges.repeated_ids(), edges.apart(), *denied])


def _merging_and_mapping(graph: Graph) -> Findings:
    sampled = {name: output.summary.column_prefixes for name, output in qc_report.each(graph.build).items()}
    return Findings.sum([conflicts.merge_findings(graph), backward_mappings(graph), unmapped_columns(graph, sampled)])


def _dangling(graph: Graph, hashes: Query | None) -> tuple[Findings, list[Repair]]:
    """The ids that edges miss most, and the repairs with the best first."""
    if not (edges := lacking_edges(graph.build)):
        return Findings(), []
    with Workspace(graph.build.engine) as space:
        lacking = space.keep(edges)
        missed = collect(graph.build.engine, {"missing_ids": missing_ids(lacking)})
        if not graph.nodes.nodes.rows:
            return missed, []
        losses = Losses(graph, lacking, hashes, space)
        tried = [*respelling_repairs(losses), *remapping_repairs(losses)]
    useful = (repair for repair in tried if repair.recovered_edges > 0)
    return missed, sorted(useful, key=lambda repair: -repair.recovered_edges)


def _command_line_settings(build: Build) -> dict[str, Any] | None:
    """What a project file would have to say to do the same as `kgmerge merge`. None if there is a project file."""
    if build.project.file:
        return None
    given = unchecked(lambda: build.settings.model_dump(mode="json", exclude_defaults=True, exclude={"engine"}))
    return dict(scrubbed(given))


def refusal(build: Build) -> DataError | None:
    """Why the checks block this build, if they do. Its report is then put where users can open it."""
    report, blocked_report = release_report(build), build.project.layout.blocked_report
    failed = [check for check in report.summary.checks if check.blocking and not check.passed]
    if not failed:
        return None
    if not build.only_look:
        folder = report.folder / _UNABRIDGED if build.project.edition else report.folder
        blocked_report.write_bytes(stamped(build, folder / PAGE))
    causes = "".join(f"\n  {check.name}: {check.message}" for check in failed)
    return DataError(
        f"A blocking check failed, so nothing was published.{causes}\n"
        f"{top_repair(build, report.summary.repairs)}This build's report: {blocked_report}"
    )


def top_repair(build: Build, repairs: Sequence[Repair]) -> str:
    """Lines on the setting that would recover the most dangling edges, or nothing."""
    if not (repairs and repairs[0].is_for_dangling_edges):
        return ""
    best = repairs[0]
    note = "" if build.project.file else "`kgmerge merge` takes no settings. The report has a project file with it.\n"
    return (
        f"{best.title.rstrip('.')}. This setting in {FILE_NAME} would recover {best.recovered_edges:,} "
        f"of the dangling edges:\n{indent(best.setting.rstrip(), '  ')}\n{note}"
    )
