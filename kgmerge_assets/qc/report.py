"""The report as data: what `qc_report.json` holds, its advice, what an edition withholds, and Dagster's metadata."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from typing import Literal

from kgmerge_assets import biolink
from kgmerge_assets.graph.attributions import Attributions
from kgmerge_assets.inspection.changes import KindDiff, ReleaseDiff
from kgmerge_assets.model.ledger import LedgerRow, with_others_summed
from kgmerge_assets.model.metadata import Metadata, Page, grid
from kgmerge_assets.model.schema import TRIPLE
from kgmerge_assets.qc import checks
from kgmerge_assets.qc.biolink_rules import is_models_own_fault
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.tables import CONCERNS, PUBLIC
from kgmerge_assets.qc.tally import Entry, Findings, Tally, inflected
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system.paths import AnyPath

FORMAT_VERSION = 1
ROWS_SHOWN = 100
ROWS_SHOWN_PER_SOURCE = 10

RepairKind = Literal[
    "ambiguous", "prefix", "iri", "close_matches", "reversed", "from_nodes", "all_prefixes", "replaced_by"
]


@dataclass(frozen=True)
class Baseline:
    """The release that a build is compared with."""

    graph_digest: str
    created: str
    ledger: list[LedgerRow]
    # None if that release's tables could not be read.
    changes: ReleaseDiff | None
    # The reports of earlier versions of kgmerge lack it.
    version: str = ""
    # For each source that gives ids: its edges that this release had under another id. A diff passes over those.
    renamed_edges: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Repair:
    """A setting that would recover edges. `setting` is YAML that replaces the project's key of that name."""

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
    # Every pattern that breaks a Biolink rule, for the next build's `new_only`.
    biolink_patterns: Sequence[dict[str, str]] = ()


_MOST_REPAIRS = 2
_OFTEN_EMPTY = {
    *("negated", "publications", "has_evidence", "aggregator_knowledge_source", "original_subject", "original_object"),
    *("deprecated", "replaced_by", "xref", "same_as", "synonym", "iri", "in_taxon", "in_taxon_label"),
}


def advice(findings: Findings, repairs: Sequence[Repair]) -> list[Advice]:
    """The things most worth fixing, with which the report opens."""
    moves = [
        Advice(repair.recovered_edges, repair.title, repair.evidence, "repairs")
        for repair in repairs
        if not repair.is_for_dangling_edges
    ]
    return [
        *_on_dangling(findings, [repair for repair in repairs if repair.is_for_dangling_edges]),
        *moves,
        *_on_concerns(findings),
    ]


def _on_dangling(findings: Findings, repairs: Sequence[Repair]) -> Iterator[Advice]:
    single = [repair for repair in repairs if repair.kind != "all_prefixes"]
    for repair in single[:_MOST_REPAIRS]:
        hint = inflected(repair.recovered_edges, "One setting gives # dangling [edge|edges] both ends.")
        yield Advice(repair.recovered_edges, repair.title, f"{hint} {repair.effect}", "repairs")
    left = findings.table("dangling_prefixes").total - max((repair.recovered_edges for repair in repairs), default=0)
    if left > 0 and repairs:
        what = inflected(left, "[Edge that still lacks|Edges that still lack] a node after the best repair")
        yield Advice(left, what, "Add nodes or mappings.", "missing_ids")
    elif left > 0:
        worst = findings.table("missing_ids").first(1).rows[0]
        what = inflected(left, "[Edge|Edges] with an end that is no node")
        yield Advice(left, what, f"The most missed is {worst['id']}.", "missing_ids")


def on_random_ids(previous: Baseline | None, rows: Sequence[LedgerRow]) -> Iterator[Advice]:
    """About the sources in which most edges have changed their ids."""
    kept = {row.source: row.kept for row in rows if row.kind == "edges"}
    renamed = previous.renamed_edges if previous else {}
    if sources := [source for source, count in renamed.items() if 2 * count > kept.get(source, 0)]:
        count = sum(renamed[source] for source in sources)
        what = inflected(count, "[Edge whose id has|Edges whose ids have] changed since the last release")
        hint = f"The ids of {', '.join(sources)} look random. With `edge_ids: derive`, they stay the same in every run."
        yield Advice(count, what, hint, "changes")


def _is_harmless(table: str, row: Entry) -> bool:
    """Whether a finding is true, but leaves nothing to correct."""
    if table == "empty_columns":
        # KGX writers give every file the same header, whether or not its rows have a use for each column.
        return row["column"] in _OFTEN_EMPTY or biolink.is_qualifier(str(row["column"]))
    return table == "domain_and_range" and is_models_own_fault(*(str(row[name]) for name in TRIPLE))


def _on_concerns(findings: Findings) -> Iterator[Advice]:
    for name, concern in sorted(CONCERNS.items(), key=lambda named: named[1].priority):
        tally = findings.table(name)
        tally = Tally([row for row in tally.rows if not _is_harmless(name, row)], tally.others)
        if tally.rows:
            first = tally.first(1).rows[0]
            caveat = " The count is estimated from a sample." if first.get("accuracy") == "estimated" else ""
            hint = concern.hint.format_map(first) + caveat
            yield Advice(tally.total, inflected(tally.total, concern.what), hint, name)


# The checks whose messages hold only counts, the edition's sources, and values of the final graph.
_PUBLIC_CHECKS = {
    checks.IDS_ARE_UNIQUE.name,
    *(checks.GATES[key].name for key in ("dangling", "least_counts", "biolink")),
}


def without_left_out_rows(report: Report) -> Report:
    """An edition's report as it is published: with every count, but no value of a row that the edition leaves out."""
    return replace(
        report,
        advice=[advised for advised in report.advice if advised.table in PUBLIC],
        checks=list(map(_check, report.checks)),
        repairs=[],
        tables=_tables(report.tables),
        sources={name: Findings(own.figures, _tables(own.tables)) for name, own in report.sources.items()},
        previous=report.previous and withheld_baseline(report.previous, report.attributions),
    )


def _tables(tables: dict[str, Tally]) -> dict[str, Tally]:
    return {name: tally if name in PUBLIC else Tally([], tally.total) for name, tally in tables.items()}


def _check(result: CheckResult) -> CheckResult:
    if result.passed or result.name in _PUBLIC_CHECKS:
        return result
    message = "The details could name rows that this edition leaves out, so only the project's own report has them."
    return replace(result, message=message, samples=[])


def withheld_baseline(baseline: Baseline, inputs: Attributions) -> Baseline:
    """The last release of an edition may have held rows, columns and sources that this one must not name."""
    ledger = with_others_summed(baseline.ledger, inputs.sources)
    return replace(baseline, ledger=ledger, changes=baseline.changes and _without_samples(baseline.changes, inputs))


def _without_samples(changes: ReleaseDiff, inputs: Attributions) -> ReleaseDiff:
    sources, named = inputs.sources, {None, *inputs.sources, *inputs.mapping_sets}

    def counts(diff: KindDiff) -> KindDiff:
        causes = tuple(
            replace(cause, samples=(), sources={name: n for name, n in cause.sources.items() if name in sources})
            for cause in diff.by_cause
        )
        by_source = tuple(row for row in diff.by_source if row.source in sources)
        return replace(diff, by_source=by_source, by_cause=causes, columns={})

    metadata = tuple(change for change in changes.metadata if change.source in named)
    return ReleaseDiff(counts(changes.nodes), counts(changes.edges), metadata)


def described(findings: Findings, rows: Sequence[LedgerRow]) -> Metadata:
    """The figures and tables of a source, or of the whole graph, as Dagster's metadata."""
    values: Metadata = {"ledger": grid([column.name for column in fields(LedgerRow)], map(astuple, rows))}
    for name, tally in findings.first(ROWS_SHOWN_PER_SOURCE).tables.items():
        if tally.rows:
            header = list(tally.rows[0])
            others = [[tally.others if column == "count" else "(others)" for column in header]] if tally.others else []
            values[f"{name}_table"] = grid(
                header, [*([row[column] for column in header] for row in tally.rows), *others]
            )
    return {**findings.figures, **values}


def report_link(
    layout: Layout, file: AnyPath | None = None, anchor: str = "", read: Callable[[], bytes] | None = None
) -> Metadata:
    """A link to the report. Without a file it opens the latest, for an asset that is built before its report."""
    report = layout.report
    return {"report": Page(str(report), str(file or report), read or (file.read_bytes if file else None), anchor)}
