"""The few things most worth fixing, with which the report opens."""

from collections.abc import Iterator, Sequence

from kgmerge_assets.qc.report import Advice, Repair
from kgmerge_assets.qc.tally import Findings

MOST_ADVICE = 5
_MOST_REPAIRS = 2

_TRIPLE = "Such as {subject} {predicate} {object}."
# By table, gravest first: what its total counts, and how to point at its first row.
_CONCERNS = {
    "unrelated_groups": ("Nodes that mappings made of unrelated things", "Such as {example} ({categories})."),
    "rejected_rows": ("Rows that could not be used", "Such as {example} ({reason})."),
    "contradictions": ("Triples both asserted and negated", _TRIPLE),
    "unknown_predicates": ("Edges whose predicate is not in Biolink", "The commonest is {predicate}."),
    "unknown_categories": ("Nodes with a category that is not in Biolink", "The commonest is {category}."),
    "self_loops_by_mapping": ("Edges that mapping turned into self-loops", _TRIPLE),
    "deprecated_ends": ("Edges on deprecated nodes", "The source with the most is {source}."),
    "domain_and_range": ("Edges outside their predicate's domain or range", "Such as {predicate} in {source}."),
    "refused_mappings": ("Refused mappings", "Such as in {file} ({reason})."),
    "missing_provenance": ("Missing provenance values", "Most often {column}."),
}


def advice(found: Findings, repairs: Sequence[Repair]) -> list[Advice]:
    return [*_on_dangling(found, repairs), *_on_concerns(found)][:MOST_ADVICE]


def _on_dangling(found: Findings, repairs: Sequence[Repair]) -> Iterator[Advice]:
    single = [each for each in repairs if each.kind != "all_prefixes"]
    for each in single[:_MOST_REPAIRS]:
        yield Advice(each.recovered_edges, each.title, "One setting recovers this many dangling edges.", "repairs")
    left = found.table("dangling_prefixes").total - max((each.recovered_edges for each in repairs), default=0)
    if left > 0 and repairs:
        yield Advice(
            left, "Edges that still lack a node after the best repair", "Add nodes or mappings.", "missing_ids"
        )
    elif left > 0:
        worst = found.table("missing_ids").first(1).rows[0]
        yield Advice(left, "Edges with an end that is no node", f"The most missed is {worst['id']}.", "missing_ids")


def _on_concerns(found: Findings) -> Iterator[Advice]:
    for name, (what, pointer) in _CONCERNS.items():
        if (tally := found.table(name)).rows:
            yield Advice(tally.total, what, pointer.format_map(tally.first(1).rows[0]), name)
