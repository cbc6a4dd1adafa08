"""The report as data: what `qc_report.json` holds, and what the page and Dagster's metadata show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from typing import Literal, get_args

from kgmerge_assets import biolink
from kgmerge_assets.graph.attributions import Attributions
from kgmerge_assets.inspection.changes import KindDiff, ReleaseDiff
from kgmerge_assets.model.ledger import LedgerRow, with_others_summed
from kgmerge_assets.model.metadata import Metadata, Page, grid
from kgmerge_assets.qc import checks
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.tally import Entry, Findings, Tally, inflected
from kgmerge_assets.qc.vocabulary import is_usual_despite_domain
from kgmerge_assets.settings.release_settings import BiolinkFinding
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.system.paths import AnyPath

# FOLDED The release that a build is compared with.


@dataclass(frozen=True)
class Baseline:
    graph_digest: str
    created: str
    ledger: list[LedgerRow]
    # None if that release's tables could not be read.
    changes: ReleaseDiff | None
    # The reports of earlier versions of kgmerge lack it.
    version: str = ""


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


# FOLDED The things most worth fixing, with which the report opens.


_MOST_REPAIRS = 2
_OFTEN_EMPTY = {
    *("negated", "publications", "has_evidence", "aggregator_knowledge_source", "original_subject", "original_object"),
    *("deprecated", "replaced_by", "xref", "same_as", "synonym", "iri", "in_taxon", "in_taxon_label"),
}

_TRIPLE = "Such as {subject} {predicate} {object}."
# By table, gravest first: what its total counts, and how to point at its first row.
_CONCERNS = {
    "unrelated_groups": ("[Node|Nodes] that mappings made of unrelated things", "Such as {example} ({categories})."),
    "backward_mappings": (
        "[Node|Nodes] renamed by mappings that seem to point the wrong way",
        "{file} turns {from} ids into {to} ids. If that is not meant, set `reversed: true` on it.",
    ),
    "unmapped_columns": (
        "[Id|Ids] in other columns that mappings would rewrite",
        "{count:,} of the {ids_in_column:,} in {column}, such as {example}. Add the column to `id_columns`.",
    ),
    "fused_nodes": (
        "Nodes that mappings fused with others of their prefix",
        "Such as {ids}, now {id}. To refuse that, add {prefix} to `guards.one_id_prefixes`.",
    ),
    "rejected_rows": ("[Row|Rows] that could not be used", "Such as {example} ({reason})."),
    "contradictions": ("[Triple|Triples] both asserted and negated", _TRIPLE),
    "unknown_predicates": ("[Edge|Edges] whose predicate is not in Biolink", "The commonest is {predicate}."),
    "unknown_categories": ("[Node|Nodes] with a category that is not in Biolink", "The commonest is {category}."),
    "self_loops_by_mapping": ("[Edge|Edges] that mapping turned into [a self-loop|self-loops]", _TRIPLE),
    "deprecated_ends": (
        "[Edge on a deprecated node|Edges on deprecated nodes]",
        "The source with the most is {source}.",
    ),
    "domain_and_range": (
        "[Edge outside its|Edges outside their] predicate's domain or range",
        "Such as {subject} {predicate} {object} in {source}, where Biolink expects the {expected}.",
    ),
    "refused_mappings": ("Refused [mapping|mappings]", "Such as in {file} ({reason})."),
    "empty_columns": (
        "[Column that is|Columns that are] wholly empty in a source",
        "Such as {column} in the {kind} of {source}. Check that the file was exported whole.",
    ),
    "missing_provenance": ("Missing provenance [value|values]", "Most often {column}."),
}


def advice(found: Findings, repairs: Sequence[Repair]) -> list[Advice]:
    moves = [
        Advice(each.recovered_edges, each.title, each.evidence, "repairs")
        for each in repairs
        if not each.is_for_dangling_edges
    ]
    return [
        *_on_dangling(found, [each for each in repairs if each.is_for_dangling_edges]),
        *moves,
        *_on_concerns(found),
    ]


def _on_dangling(found: Findings, repairs: Sequence[Repair]) -> Iterator[Advice]:
    single = [each for each in repairs if each.kind != "all_prefixes"]
    for each in single[:_MOST_REPAIRS]:
        hint = inflected(each.recovered_edges, "One setting gives # dangling [edge|edges] both ends.")
        yield Advice(each.recovered_edges, each.title, f"{hint} {each.effect}", "repairs")
    left = found.table("dangling_prefixes").total - max((each.recovered_edges for each in repairs), default=0)
    if left > 0 and repairs:
        what = inflected(left, "[Edge that still lacks|Edges that still lack] a node after the best repair")
        yield Advice(left, what, "Add nodes or mappings.", "missing_ids")
    elif left > 0:
        worst = found.table("missing_ids").first(1).rows[0]
        what = inflected(left, "[Edge|Edges] with an end that is no node")
        yield Advice(left, what, f"The most missed is {worst['id']}.", "missing_ids")


def _is_harmless(table: str, row: Entry) -> bool:
    """Whether a finding is true, but leaves nothing to correct."""
    if table == "empty_columns":
        # KGX writers give every file the same header, whether or not its rows have a use for each column.
        return row["column"] in _OFTEN_EMPTY or biolink.is_qualifier(str(row["column"]))
    return table == "domain_and_range" and is_usual_despite_domain(row)


def _on_concerns(found: Findings) -> Iterator[Advice]:
    for name, (what, pointer) in _CONCERNS.items():
        tally = found.table(name)
        tally = Tally([row for row in tally.rows if not _is_harmless(name, row)], tally.others)
        if tally.rows:
            first = tally.first(1).rows[0]
            caveat = " The count is estimated from a sample." if first.get("accuracy") == "estimated" else ""
            yield Advice(tally.total, inflected(tally.total, what), pointer.format_map(first) + caveat, name)


# FOLDED An edition's report as it is published: with every count, but with no value of a row that the editio


# The tables that are made from the final graph alone. Any other, a new one too, keeps only its total.
_OF_THE_GRAPH = {
    *("categories", "prefixes", "predicates", "knowledge_sources", "schema", "category_pairs"),
    *("degrees", "hubs", "components", "component_sizes", "deprecated_nodes", "deprecated_ends"),
    *("unknown_categories", "unknown_predicates", "unexpected_prefixes", "domain_and_range", "missing_provenance"),
    *("contradictions", "apart_by_column", "self_loops_by_mapping", "lost_edge_values", "lost_edge_samples"),
    *("cycles", "core_connectivity"),
    # These name only columns and reasons.
    *("lost_node_values", "empty_columns", "unused_mappings"),
}
# The checks whose messages hold only counts, the edition's sources, and values of the final graph.
_PUBLIC_CHECKS = {
    checks.IDS_ARE_UNIQUE.name,
    *(checks.GATES[key].name for key in ("dangling", "least_counts", "biolink")),
}


def without_left_out_rows(report: Report) -> Report:
    return replace(
        report,
        advice=[each for each in report.advice if each.table in _OF_THE_GRAPH],
        checks=list(map(_check, report.checks)),
        repairs=[],
        tables=_tables(report.tables),
        sources={name: Findings(each.figures, _tables(each.tables)) for name, each in report.sources.items()},
        previous=report.previous and withheld_baseline(report.previous, report.attributions),
    )


def _tables(tables: dict[str, Tally]) -> dict[str, Tally]:
    return {name: tally if name in _OF_THE_GRAPH else Tally([], tally.total) for name, tally in tables.items()}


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
            replace(each, samples=(), sources={name: n for name, n in each.sources.items() if name in sources})
            for each in diff.by_cause
        )
        by_source = tuple(each for each in diff.by_source if each.source in sources)
        return replace(diff, by_source=by_source, by_cause=causes, columns={})

    metadata = tuple(change for change in changes.metadata if change.source in named)
    return ReleaseDiff(counts(changes.nodes), counts(changes.edges), metadata)


# FOLDED The QC report's figures as metadata, for a source or for the whole graph.


def described(findings: Findings, rows: Sequence[LedgerRow]) -> Metadata:
    values: Metadata = {"ledger": grid([each.name for each in fields(LedgerRow)], map(astuple, rows))}
    for name, tally in findings.first(ROWS_SHOWN_PER_SOURCE).tables.items():
        if tally.rows:
            header = list(tally.rows[0])
            others = [[tally.others if column == "count" else "(others)" for column in header]] if tally.others else []
            values[f"{name}_table"] = grid(
                header, [*([row[column] for column in header] for row in tally.rows), *others]
            )
    return {**findings.figures, **values}


# FOLDED The link to the QC report, for the metadata of the assets that it describes.


def report_link(
    layout: Layout, file: AnyPath | None = None, anchor: str = "", read: Callable[[], bytes] | None = None
) -> Metadata:
    """Without a file it opens the latest report, for an asset that is built before its report exists."""
    report = layout.report
    return {"report": Page(str(report), str(file or report), read or (file.read_bytes if file else None), anchor)}
