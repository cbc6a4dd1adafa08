"""The diff against the previous release, as tables for the page."""

from dataclasses import asdict

from kgmerge_assets.inspection.changes import KindDiff, ReleaseDiff, Sample
from kgmerge_assets.model.attribution import AttributionChange
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.qc.page.sections import Panel
from kgmerge_assets.qc.report import ROWS_SHOWN
from kgmerge_assets.qc.tally import Entry, Findings, Tally

PANELS = (
    Panel("changes_by_cause", "By cause", "rows", none="No node or edge was added, removed or changed."),
    Panel("changed_metadata", "Versions and licences that changed"),
    Panel("changes_by_source", "By source"),
    Panel("changed_columns", "Columns that changed", "rows", overlaps=True),
    Panel("change_samples", "Samples", note="To list every row, run kgmerge diff --output FILE.", is_wide=True),
)


def change_tables(diff: ReleaseDiff) -> Findings:
    kinds: dict[Kind, KindDiff] = {kind: getattr(diff, kind) for kind in KINDS}
    causes = [(kind, cause) for kind, each in kinds.items() for cause in each.by_cause]
    sources: list[Entry] = [{"kind": kind} | asdict(row) for kind, each in kinds.items() for row in each.by_source]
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
            for kind, each in kinds.items()
            for column, count in each.columns.items()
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
    values = (f"{each.column}: {each.before or '(none)'} → {each.after or '(none)'}" for each in sample.values)
    return "; ".join(filter(None, [sample.detail, *values])) or None
