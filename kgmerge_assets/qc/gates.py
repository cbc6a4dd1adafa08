"""Judging a build by the gates that its project sets, Monarch's `qc_expect.yaml` among them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from kgmerge_assets.graph.final_graph import Graph, table_rows
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.ledger import LedgerRow, total
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.project.project import read_yaml
from kgmerge_assets.qc import validation
from kgmerge_assets.qc.biolink_rules import Violation
from kgmerge_assets.qc.checks import GATES, CheckResult, first_few
from kgmerge_assets.qc.report import Baseline
from kgmerge_assets.qc.tally import Entry, Findings, amount, weight
from kgmerge_assets.settings.release_settings import (
    RULE_GROUPS,
    BiolinkGate,
    DanglingGate,
    DropGate,
    Gate,
    GateSettings,
    LeastCountsGate,
    RequiredFieldsGate,
)

WHOLE_GRAPH = "the whole graph"
BLOCKS_UNDER_PERCENT = 70


def gate_results(
    gates: GateSettings, ledger: Sequence[LedgerRow], findings: Findings, baseline: Baseline | None, is_published: bool
) -> Iterator[CheckResult]:
    """The gates on counts of rows. `is_published` says whether this very graph is the release already."""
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
        yield _required_fields(gates.required_fields, findings)


def _result(key: str, gate: Gate, phrases: Sequence[str], advice: str, samples: Sequence[Entry]) -> CheckResult:
    problem = f"{first_few(phrases)}. {advice}" if phrases else None
    return GATES[key].result(problem, samples, blocking=gate.severity == "block")


def _dangling(gate: DanglingGate, ledger: Sequence[LedgerRow]) -> CheckResult:
    over = [row for row in ledger if row.dangling and row.dangling / row.rows > gate.share]
    over.sort(key=lambda row: -row.dangling)
    phrases = [
        f"{row.source} loses {row.dangling / row.rows:.0%} of its edges as dangling ({row.dangling:,} of {row.rows:,})"
        for row in over
    ]
    samples: list[Entry] = [{"source": row.source, "dangling": row.dangling, "read": row.rows} for row in over]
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
    dropped = sorted((size for size in sizes if shrunk(*size[2:])), key=lambda size: size[3] - size[2])
    for kind in KINDS:
        counts = total(previous, kind, "kept"), total(ledger, kind, "kept")
        if shrunk(*counts) and not any(size[1] == kind for size in dropped):
            dropped.append((WHOLE_GRAPH, kind, *counts))
    phrases = [
        f"{source} shrank from {before:,} to {amount(now, kind)} ({(now - before) / before:.0%})"
        for source, kind, before, now in dropped
    ]
    samples = [Entry(zip(("source", "kind", "before", "now"), size, strict=True)) for size in dropped]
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


def _required_fields(gate: RequiredFieldsGate, findings: Findings) -> CheckResult:
    gaps = findings.table("missing_required_fields")
    phrases = [
        f"{row['file']}, line {row['line']}: the required {str(row['kind'])[:-1]} field '{row['field']}' is missing"
        + (f", as in {weight(row) - 1:,} more of its rows" if weight(row) > 1 else "")
        for row in gaps.rows
    ]
    advice = "Fill in the values, or stop requiring the field."
    return _result("required_fields", gate, phrases, advice, gaps.rows)


def biolink_result(
    gate: BiolinkGate, violations: Sequence[Violation], findings: Findings, earlier: Sequence[Mapping[str, str]]
) -> CheckResult:
    """`earlier` has the last release's patterns. One that lacks a key stands for any value of it."""
    rules = {rule for name in gate.findings for rule in RULE_GROUPS.get(name, [name])}
    known = {frozenset(pattern.items()) for pattern in earlier}
    shapes = {frozenset(pattern) for pattern in earlier}
    failing = []
    for fault in (fault for fault in violations if fault.finding in rules):
        pattern = validation.full_pattern(fault)
        is_old = any(frozenset((key, pattern.get(key)) for key in keys) in known for keys in shapes)
        if not (is_old or any(validation.accepts(entry, fault) for entry in gate.accept)):
            failing.append(fault)
    phrases, samples = [], list[Entry]()
    for rule, of_rule in groupby(failing, lambda fault: fault.finding):
        faults = list(of_rule)
        if (count := sum(fault.count for fault in faults)) > gate.most:
            place = f" ({faults[0].file}, line {faults[0].line})" if faults[0].file else ""
            phrases.append(f"{rule}: {count:,}, such as {', '.join(faults[0].pattern.values())}{place}")
            samples += map(validation.entry_of, faults)
    advice = f"The limit is {gate.most:,} of each{', in new patterns' * gate.new_only}. The report lists them."
    result = _result("biolink", gate, phrases, advice, samples)
    if unused := [str(row["pattern"]) for row in findings.table("unused_acceptances").rows]:
        note = f"Nothing matches these under `gates.biolink.accept`, so they can go: {first_few(unused, ' | ')}."
        return replace(result, message=f"{result.message} {note}")
    return result


@dataclass(frozen=True)
class Expectation:
    """An entry of `qc_expect.yaml`: the least rows that an input file should bring into the graph."""

    kind: Kind
    stem: str
    least: int


def read_expectations(file: Path) -> list[Expectation]:
    if not file.is_file():
        raise UsageError(f"{file}: there is no such file. Correct `gates.qc_expect`.")
    content, expectations = read_yaml(file), []
    form = "Write `nodes` or `edges`, then `provided_by`, then a file's stem, then `min` and a whole number."
    for kind in KINDS:
        section = content.get(kind) or {"provided_by": None}
        stems = section.get("provided_by", False) if isinstance(section, dict) else False
        if not isinstance(stems, dict | None):
            raise UsageError(f"{file}: `{kind}` has no files under `provided_by`. {form}")
        for stem, entry in (stems or {}).items():
            least = entry.get("min") if isinstance(entry, dict) else None
            if type(least) is not int or least < 0:
                raise UsageError(f"{file}: `{kind}.provided_by.{stem}` has no usable `min`. {form}")
            expectations.append(Expectation(kind, stem, least))
    if not expectations:
        raise UsageError(f"{file}: nothing is expected. {form}")
    return expectations


def _brought_by_file(graph: Graph, kind: Kind, stems: list[str]) -> dict[str, int]:
    """Each file's rows that are in the graph, on their own or merged into another."""
    queries = [
        each.select(["file_source"])
        for source in graph.build.project.sources
        for each in (
            *table_rows(graph, kind, source),
            *(rows.where("not _first") for rows in table_rows(graph, f"duplicate_{kind}", source)),
        )
    ]
    if not queries or not stems:
        return {}
    wanted = sql.one_of("file_source", stems)
    query = f"select file_source, count(*) from ({sql.union(queries)}) as t where {wanted} group by 1"
    return dict(graph.build.engine.rows(query))


def qc_expect_result(graph: Graph, expected: list[Expectation]) -> CheckResult:
    counts = {
        kind: _brought_by_file(graph, kind, [entry.stem for entry in expected if entry.kind == kind]) for kind in KINDS
    }
    blocking: list[Entry] = []
    warning: list[Entry] = []
    for expectation in expected:
        rows = counts[expectation.kind].get(expectation.stem, 0)
        entry: Entry = {"file": expectation.stem, "kind": expectation.kind, "rows": rows, "min": expectation.least}
        if not rows or rows * 100 < expectation.least * BLOCKS_UNDER_PERCENT:
            blocking.append(entry)
        elif rows < expectation.least:
            warning.append(entry)
    phrases = [
        f"{row['file']} brings {amount(int(row['rows'] or 0), row['kind'])}, and should bring {row['min']:,}"
        for row in (*blocking, *warning)
    ]
    rule = f"A file that is absent or under {BLOCKS_UNDER_PERCENT}% of its `min` blocks the release."
    problem = f"{first_few(phrases)}. {rule} Check the inputs, or lower `min`." if phrases else None
    return GATES["qc_expect"].result(problem, [*blocking, *warning], blocking=bool(blocking or not warning))
