"""The QC report's figures as Dagster metadata, for a source and for the whole graph."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from typing import Any

from kgmerge_assets.incremental.stage import Build
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.orchestration.markdown import table
from kgmerge_assets.qc.qc_report import ledger, qc_report
from kgmerge_assets.qc.release_report import release_report
from kgmerge_assets.qc.report import ROWS_SHOWN_PER_SOURCE, TOTALLED
from kgmerge_assets.qc.tally import Findings


def source_metadata(build: Build, source: str) -> dict[str, Any]:
    report = qc_report(build, source).summary
    totals = {name: tally.total for name, tally in report.findings.tables.items() if name in TOTALLED}
    return _described(report.findings, report.ledger) | totals


def graph_metadata(build: Build, _: str) -> dict[str, Any]:
    report = release_report(build).summary
    values = _described(report.findings, ledger(build))
    if report.repairs:
        rows = ((each.title, each.recovered_edges) for each in report.repairs)
        values["repairs"] = table(["repair", "edges recovered"], rows)
    return values | {"failed_checks": sum(not each.passed for each in report.checks)}


def _described(findings: Findings, rows: Sequence[LedgerRow]) -> dict[str, Any]:
    values: dict[str, Any] = {"ledger": table([each.name for each in fields(LedgerRow)], map(astuple, rows))}
    for name, tally in findings.first(ROWS_SHOWN_PER_SOURCE).tables.items():
        if tally.rows:
            header = list(tally.rows[0])
            others = [[tally.others if column == "count" else "(others)" for column in header]] if tally.others else []
            values[f"{name}_table"] = table(
                header, [*([row[column] for column in header] for row in tally.rows), *others]
            )
    return findings.figures | values
