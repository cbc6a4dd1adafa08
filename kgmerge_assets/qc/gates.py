"""Judging a build by the gates that its project sets."""

from collections.abc import Iterator, Sequence

from kgmerge_assets.model.ledger import LedgerRow, total
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.qc import required_fields
from kgmerge_assets.qc.baseline import Baseline
from kgmerge_assets.qc.checks import GATES, CheckResult, first_few
from kgmerge_assets.qc.tally import Entry, Findings, weight
from kgmerge_assets.qc.wording import amount
from kgmerge_assets.settings.release_settings import (
    BiolinkGate,
    DanglingGate,
    DropGate,
    Gate,
    GateSettings,
    LeastCountsGate,
    RequiredFieldsGate,
)

WHOLE_GRAPH = "the whole graph"


def gate_results(
    gates: GateSettings, ledger: Sequence[LedgerRow], found: Findings, baseline: Baseline | None, is_published: bool
) -> Iterator[CheckResult]:
    """All gates but `qc_expect`. `is_published` says whether this very graph is the release already."""
    if gates.dangling:
        yield _dangling(gates.dangling, ledger)
    if gates.drop and not baseline:
        message = "There is no earlier release to compare with."
        yield CheckResult(GATES["drop"].name, True, gates.drop.severity == "block", message, skipped=True)
    elif gates.drop and baseline:
        # Whoever published this graph accepted its drop, and must be able to put the gate back.
        gate = gates.drop.model_copy(update={"severity": "warn"}) if is_published else gates.drop
        yield _drop(gate, ledger, baseline)
    if gates.least_counts:
        yield _least_counts(gates.least_counts, ledger)
    if gates.required_fields:
        yield _required_fields(gates.required_fields, found)
    if gates.biolink:
        yield _biolink(gates.biolink, found)


def _result(key: str, gate: Gate, phrases: Sequence[str], advice: str, samples: Sequence[Entry]) -> CheckResult:
    problem = f"{first_few(phrases)}. {advice}" if phrases else None
    return GATES[key].result(problem, samples, blocking=gate.severity == "block")


def _dangling(gate: DanglingGate, ledger: Sequence[LedgerRow]) -> CheckResult:
    over = [row for row in ledger if row.dangling and row.dangling / row.rows_read > gate.share]
    over.sort(key=lambda row: -row.dangling)
    phrases = [
        f"{row.source} loses {row.dangling / row.rows_read:.0%} of its edges as dangling "
        f"({row.dangling:,} of {row.rows_read:,})"
        for row in over
    ]
    samples: list[Entry] = [{"source": row.source, "dangling": row.dangling, "read": row.rows_read} for row in over]
    advice = f"The limit is {gate.share * 100:g}%. The report lists the missing ids, and any repairs."
    return _result("dangling", gate, phrases, advice, samples)


def brought(ledger: Sequence[LedgerRow]) -> dict[tuple[str, Kind], int]:
    """The rows of each source that are in the graph. One that merged into another source's row is not lost."""
    return {(row.source, row.kind): row.kept + row.merged for row in ledger}


def _drop(gate: DropGate, ledger: Sequence[LedgerRow], baseline: Baseline) -> CheckResult:
    def shrunk(before: int, now: int) -> bool:
        return now < before and (before - now) / before >= gate.share

    present, previous = brought(ledger), baseline.ledger
    sizes = [(*key, before, present.get(key, 0)) for key, before in brought(previous).items()]
    dropped = sorted((each for each in sizes if shrunk(*each[2:])), key=lambda each: each[3] - each[2])
    for kind in KINDS:
        counts = total(previous, kind, "kept"), total(ledger, kind, "kept")
        if shrunk(*counts) and not any(each[1] == kind for each in dropped):
            dropped.append((WHOLE_GRAPH, kind, *counts))
    phrases = [
        f"{source} shrank from {before:,} to {amount(now, kind)} ({(now - before) / before:.0%})"
        for source, kind, before, now in dropped
    ]
    samples = [
        dict[str, str | int | float | None](zip(("source", "kind", "before", "now"), each, strict=True))
        for each in dropped
    ]
    advice = f"The limit is {gate.share * 100:g}%. Check that the inputs are whole."
    if baseline.version:
        # The warning stays until the graph changes, so this may not be the last release.
        advice = f"That is since version {baseline.version}. {advice}"
    if gate.severity == "block":
        advice += " If the drop is meant, build once with `gates.drop.severity: warn`."
    return _result("drop", gate, phrases, advice, samples)


def _least_counts(gate: LeastCountsGate, ledger: Sequence[LedgerRow]) -> CheckResult:
    present = brought(ledger)
    short: list[Entry] = [
        {"source": source, "kind": kind, "rows": present.get((source, kind), 0), "least": getattr(least, kind)}
        for source, least in gate.sources.items()
        for kind in KINDS
        if present.get((source, kind), 0) < getattr(least, kind)
    ]
    phrases = [
        f"{row['source']} brings {amount(int(row['rows'] or 0), row['kind'])}, and should bring {row['least']:,}"
        for row in short
    ]
    return _result("least_counts", gate, phrases, "Check the inputs, or lower `gates.least_counts`.", short)


def _required_fields(gate: RequiredFieldsGate, found: Findings) -> CheckResult:
    gaps = found.table(required_fields.TABLE)
    phrases = [
        f"{row['file']}, line {row['line']}: the required {str(row['kind'])[:-1]} field '{row['field']}' is missing"
        + (f", as in {weight(row) - 1:,} more of its rows" if weight(row) > 1 else "")
        for row in gaps.rows
    ]
    advice = "Fill in the values, or stop requiring the field."
    return _result("required_fields", gate, phrases, advice, gaps.rows)


def _biolink(gate: BiolinkGate, found: Findings) -> CheckResult:
    over = {name: tally for name in gate.findings if (tally := found.table(name)).total > gate.most}
    samples: list[Entry] = [
        {
            "finding": name,
            "count": tally.total,
            "example": ", ".join(str(value) for column, value in tally.rows[0].items() if column != "count"),
        }
        for name, tally in over.items()
    ]
    phrases = [f"{row['finding']}: {row['count']:,}, such as {row['example']}" for row in samples]
    return _result("biolink", gate, phrases, f"The limit is {gate.most:,} of each. The report lists them.", samples)
