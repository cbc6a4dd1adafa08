"""The things most worth fixing, with which the report opens."""

from collections.abc import Iterator, Sequence

from kgmerge_assets import biolink
from kgmerge_assets.qc.report import Advice, Repair
from kgmerge_assets.qc.tally import Entry, Findings, Tally
from kgmerge_assets.qc.vocabulary import is_usual_despite_domain
from kgmerge_assets.qc.wording import inflected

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
