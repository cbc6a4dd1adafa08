"""The report as one self-contained HTML page."""

from dataclasses import asdict
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from kgmerge_assets.inspection.changes import KindDiff, ReleaseDiff, Sample
from kgmerge_assets.model.attribution import AttributionChange
from kgmerge_assets.model.ledger import total
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.qc import tally
from kgmerge_assets.qc.file_check import Checked
from kgmerge_assets.qc.page import elements
from kgmerge_assets.qc.report import ROWS_SHOWN, Report
from kgmerge_assets.qc.tables import SECTIONS, SOURCE_TABLES, QcTable
from kgmerge_assets.qc.tally import Entry, Findings, Tally
from kgmerge_assets.settings.release_settings import RULE_GROUPS

# Only the page has these tables. The JSON has the same facts under `attributions` and `previous`.
_ORIGIN_TABLES = (
    QcTable("source_origins", "Versions and licences of the sources", is_wide=True),
    QcTable("file_origins", "Versions and licences of the mappings", is_wide=True),
)
_CHANGE_TABLES = (
    QcTable("changes_by_cause", "By cause", "rows", if_empty="No node or edge was added, removed or changed."),
    QcTable("changed_metadata", "Versions and licences that changed"),
    QcTable("changes_by_source", "By source"),
    QcTable("changed_columns", "Columns that changed", "rows", overlaps=True),
    QcTable("change_samples", "Samples", note="To list every row, run kgmerge diff --output FILE.", is_wide=True),
)


_LOST = ("rejected", "filtered", "dangling")
_CHECK_PAGE = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>kgmerge check</title><style>{style}</style></head>
<body><main><header class="panel verdict {state}"><h1>{verdict}</h1><p>{notes}</p></header>{panels}</main></body></html>
""")


def render(report: Report) -> str:
    folder = Path(__file__).parent
    environment = Environment(
        autoescape=True, finalize=elements.text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"n": elements.number, "with_code": elements.with_code, "say": tally.inflected}
    findings = Findings(report.figures, report.tables)
    diff = report.previous.changes if report.previous else None
    failed = [check for check in report.checks if not check.passed]
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        report=report,
        figures=report.figures,
        style=Markup((folder / "page.css").read_text("utf-8")),
        blockers=[check for check in failed if check.blocking],
        warnings=[check for check in failed if not check.blocking],
        edges_read=total(report.ledger, "edges", "rows_read"),
        edges_lost=sum(total(report.ledger, "edges", outcome) for outcome in _LOST),
        percent=tally.percent,
        sections={name: elements.panels(panels, findings) for name, panels in SECTIONS.items() if name != "unlisted"},
        diff=diff,
        changes=elements.panels(_CHANGE_TABLES, _changes(diff)) if diff else None,
        origins=elements.panels(_ORIGIN_TABLES, _origins(report)),
        anchors={name: f"source-{number}" for number, name in enumerate(report.sources, 1)},
        source_panels=lambda own: elements.panels(SOURCE_TABLES, own, of_source=True),
        table=lambda rows, others=0: elements.table(Tally(rows, others)),
        pictures=elements,
    )


def render_check(checked: Checked) -> str:
    """The page of `kgmerge check`: a table for each rule that is broken."""
    tables: dict[str, Tally] = {}
    for fault in checked.violations:
        row: Entry = {"problem": fault.message, "in": fault.kind, **fault.place, "count": fault.count}
        tables.setdefault(fault.finding, Tally()).rows.append(row)
    panels = (
        QcTable(rule, f"{group[:-1].capitalize()}: {rule}", "rows", is_wide=True, overlaps=True)
        for group, rules in RULE_GROUPS.items()
        for rule in rules
    )
    return _CHECK_PAGE.format(
        style=Markup((Path(__file__).parent / "page.css").read_text("utf-8")),
        state="blocked" if checked.of_group("errors") else "warnings" if tables else "passed",
        verdict=checked.verdict,
        notes=" ".join(checked.notes),
        panels=elements.panels(panels, Findings({}, tables)),
    )


def _origins(report: Report) -> Findings:
    """Tables of the versions and licences, if any are known."""
    listed = {"source": report.attributions.sources, "file": report.attributions.mapping_sets}
    tables = {
        f"{key}_origins": Tally([{key: name} | asdict(origin) for name, origin in entries.items()])
        for key, entries in listed.items()
        if any(origin.known() for origin in entries.values())
    }
    return Findings({}, tables)


def _changes(diff: ReleaseDiff) -> Findings:
    kinds: dict[Kind, KindDiff] = {kind: getattr(diff, kind) for kind in KINDS}
    causes = [(kind, cause) for kind, rows in kinds.items() for cause in rows.by_cause]
    sources: list[Entry] = [{"kind": kind} | asdict(row) for kind, rows in kinds.items() for row in rows.by_source]
    samples: list[Entry] = [
        {"cause": cause.cause, "id": sample.id, "row": sample.label, "where": _where(sample), "detail": _detail(sample)}
        for _, cause in causes
        for sample in cause.samples
    ]
    tables = {
        "changes_by_cause": Tally.of(
            {"kind": kind, "change": cause.change, "cause": cause.cause, "count": cause.rows} for kind, cause in causes
        ),
        "changed_metadata": Tally(list(map(_metadata_row, diff.metadata))),
        "changes_by_source": Tally(sources),
        "changed_columns": Tally.of(
            {"kind": kind, "column": column, "count": count}
            for kind, rows in kinds.items()
            for column, count in rows.columns.items()
        ),
        "change_samples": Tally(samples, sum(cause.rows for _, cause in causes) - len(samples)),
    }
    return Findings({}, tables).first(ROWS_SHOWN)


def _metadata_row(change: AttributionChange) -> Entry:
    values = {"before": change.before or "(none)", "after": change.after or "(none)"}
    return {"metadata of": change.source or "the graph", "field": change.field, **values}


def _where(sample: Sample) -> str:
    return f"{sample.file or sample.source}{f', line {sample.line}' if sample.line else ''}"


def _detail(sample: Sample) -> str | None:
    values = (f"{value.column}: {value.before or '(none)'} → {value.after or '(none)'}" for value in sample.values)
    return "; ".join(filter(None, [sample.detail, *values])) or None
