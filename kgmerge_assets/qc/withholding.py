"""An edition's report as it is published: with every count, but with no value of a row that the edition leaves out."""

from dataclasses import replace

from kgmerge_assets.graph.attributions import Attributions
from kgmerge_assets.inspection.changes import KindDiff, ReleaseDiff
from kgmerge_assets.model.ledger import with_others_summed
from kgmerge_assets.qc import checks
from kgmerge_assets.qc.baseline import Baseline
from kgmerge_assets.qc.checks import CheckResult
from kgmerge_assets.qc.report import Report
from kgmerge_assets.qc.tally import Findings, Tally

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
