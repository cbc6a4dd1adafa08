"""The report's tables. Each is declared once, with its words on the page, its advice and what an edition may show.

The code that computes a table returns it in `Findings`, under the name that it has here and in `qc_report.json`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import get_args

from kgmerge_assets.settings.release_settings import BiolinkFinding


@dataclass(frozen=True)
class Concern:
    """The advice that a table gives if it has rows. The lowest `priority` is listed first."""

    priority: int
    # What the table's total counts.
    what: str
    # Filled in from the table's first row.
    hint: str


@dataclass(frozen=True)
class QcTable:
    name: str
    title: str = ""
    # The heading of its counts.
    unit: str = ""
    note: str = ""
    # What the page says in place of an empty table.
    if_empty: str = ""
    is_wide: bool = False
    # For the top of a ranking: how many things were ranked, from the report's figures.
    out_of: Callable[[Mapping[str, int]], int] | None = None
    # Whether one thing can count in several rows, so that their total would mislead.
    overlaps: bool = False
    # Whether its rows hold only values of the final graph, columns and reasons. If not, an edition shows its total.
    is_public: bool = False
    # The figures whose sum its total must equal, for the check `totals_agree`.
    adds_up_to: tuple[str, ...] = ()
    concern: Concern | None = None


_TRIPLE = "Such as {subject} {predicate} {object}."

# By section of the page.
SECTIONS: dict[str, tuple[QcTable, ...]] = {
    "rows": (
        QcTable(
            "rejected_rows",
            "Rejected rows",
            "rows",
            "Unless this is an edition, the database has each in `rejected_rows`.",
            is_wide=True,
            concern=Concern(5, "[Row|Rows] that could not be used", "Such as {example} ({reason})."),
        ),
        QcTable("filtered_rows", "Filtered rows", "rows", is_wide=True),
        QcTable("merged_rows", "Rows that merged into another", "rows", is_wide=True),
        QcTable("singleton_rows", "Nodes removed for having no edge", "nodes", is_wide=True),
    ),
    "dangling": (
        QcTable(
            "dangling_prefixes",
            "By source and prefix",
            "edges",
            if_empty="Both ends of every edge are nodes.",
            is_wide=True,
            adds_up_to=("dangling_edges", "loose_edges"),
        ),
        QcTable("missing_ids", "Missing ids, by the edges they cost", "edges", is_wide=True, overlaps=True),
        QcTable(
            "dangling_samples", "Examples of dangling edges", "edges", "One for each source and prefix.", is_wide=True
        ),
    ),
    "contents": (
        QcTable(
            "categories",
            "Categories",
            "nodes",
            "Each node counts under its most specific category.",
            is_public=True,
            adds_up_to=("nodes",),
        ),
        QcTable("prefixes", "Prefixes", "nodes", is_public=True, adds_up_to=("nodes",)),
        QcTable("predicates", "Predicates", "edges", is_public=True, adds_up_to=("edges",)),
        QcTable("knowledge_sources", "Primary knowledge sources", "edges", is_public=True, adds_up_to=("edges",)),
        QcTable(
            "schema",
            "Schema",
            "edges",
            "Subject category, predicate and object category.",
            is_wide=True,
            is_public=True,
            adds_up_to=("edges",),
        ),
        QcTable(
            "empty_columns",
            "Columns without any value",
            "columns",
            if_empty="Every column has a value.",
            is_public=True,
            concern=Concern(
                13,
                "[Column that is|Columns that are] wholly empty in a source",
                "Such as {column} in the {kind} of {source}. Check that the file was exported whole.",
            ),
        ),
    ),
    "shape": (
        QcTable(
            "hubs", "Hubs", "edges", out_of=lambda figures: figures["nodes"] - figures["isolated_nodes"], is_public=True
        ),
        QcTable(
            "components",
            "Largest components",
            "nodes",
            "Each is named by its first id.",
            is_public=True,
            adds_up_to=("nodes",),
        ),
        QcTable(
            "core_connectivity",
            "Nodes of the core sources",
            note="The fraction is of those in the largest component. The score also counts those in each other "
            "component, weighted by its size against the largest.",
            is_wide=True,
            is_public=True,
        ),
        QcTable(
            "cycles",
            "Cycles in the hierarchy",
            "terms",
            "The terms of each are all each other's ancestors in the closure. One path through them is shown.",
            is_wide=True,
            is_public=True,
        ),
    ),
    "merging": (
        QcTable(
            "lost_node_values", "Node values that lost", "values", if_empty="No merged rows disagreed.", is_public=True
        ),
        QcTable("lost_edge_values", "Edge values that lost", "values", is_public=True),
        QcTable(
            "lost_node_samples",
            "Samples of node values that lost",
            note="The source is the loser's. The database has every merged row in `duplicate_nodes`.",
            is_wide=True,
        ),
        QcTable("lost_edge_samples", "Samples of edge values that lost", is_wide=True, is_public=True),
        QcTable(
            "apart_by_column",
            "Edges that share a statement but stayed apart",
            "statements",
            "A statement counts for each column in which its edges differ. To merge them, set `edge_merge`.",
            "No two edges make the same statement.",
            overlaps=True,
            is_wide=True,
            is_public=True,
        ),
    ),
    "mappings": (
        QcTable(
            "refused_mappings",
            "Refused",
            "rows",
            if_empty="No mapping was refused.",
            concern=Concern(12, "Refused [mapping|mappings]", "Such as in {file} ({reason})."),
        ),
        QcTable("unused_mappings", "Unused", "rows", if_empty="No mapping was left unused.", is_public=True),
        QcTable("refused_samples", "Samples of refused mappings", is_wide=True),
        QcTable("largest_groups", "Largest groups", "size", is_wide=True, out_of=itemgetter("mapping_groups")),
        QcTable(
            "largest_same_prefix_groups",
            "Groups that join several ids of one prefix",
            "size",
            "To refuse these, set `guards.one_id_prefixes`.",
            "No group has two ids of one prefix.",
            is_wide=True,
            out_of=itemgetter("same_prefix_groups"),
        ),
        QcTable(
            "fused_nodes",
            "Nodes fused with others of their prefix",
            "nodes",
            "Their source tells them apart, and mappings made one node of them.",
            "No two nodes of one prefix were fused.",
            is_wide=True,
            concern=Concern(
                4,
                "Nodes that mappings fused with others of their prefix",
                "Such as {ids}, now {id}. To refuse that, add {prefix} to `guards.one_id_prefixes`.",
            ),
        ),
        QcTable(
            "backward_mappings",
            "Mappings that seem to point the wrong way",
            "nodes",
            "A mapping rewrites its object to its subject. These give nodes ids that hardly any node file has. "
            "If that is not meant, set `reversed: true` on the file.",
            is_wide=True,
            concern=Concern(
                2,
                "[Node|Nodes] renamed by mappings that seem to point the wrong way",
                "{file} turns {from} ids into {to} ids. If that is not meant, set `reversed: true` on it.",
            ),
        ),
        QcTable(
            "unmapped_columns",
            "Ids in other columns that mappings would rewrite",
            "ids",
            "They stay as they were written, unless `id_columns` names the column.",
            is_wide=True,
            concern=Concern(
                3,
                "[Id|Ids] in other columns that mappings would rewrite",
                "{count:,} of the {ids_in_column:,} in {column}, such as {example}. Add the column to `id_columns`.",
            ),
        ),
        QcTable(
            "unrelated_groups",
            "Groups of unrelated categories",
            "nodes",
            if_empty="No group mixes unrelated nodes.",
            concern=Concern(
                1, "[Node|Nodes] that mappings made of unrelated things", "Such as {example} ({categories})."
            ),
        ),
        QcTable(
            "self_loops_by_mapping",
            "Self-loops made by mapping",
            if_empty="Mapping made no self-loop.",
            is_wide=True,
            is_public=True,
            concern=Concern(9, "[Edge|Edges] that mapping turned into [a self-loop|self-loops]", _TRIPLE),
        ),
    ),
    "biolink": (
        QcTable(
            "unknown_categories",
            "Unknown categories",
            "nodes",
            if_empty="All categories are in Biolink.",
            is_public=True,
            concern=Concern(8, "[Node|Nodes] with a category that is not in Biolink", "The commonest is {category}."),
        ),
        QcTable(
            "unknown_predicates",
            "Unknown predicates",
            "edges",
            if_empty="All predicates are in Biolink.",
            is_public=True,
            concern=Concern(7, "[Edge|Edges] whose predicate is not in Biolink", "The commonest is {predicate}."),
        ),
        QcTable(
            "domain_and_range",
            "Domain and range",
            "edges",
            if_empty="All ends fit their predicates.",
            is_wide=True,
            is_public=True,
            concern=Concern(
                11,
                "[Edge outside its|Edges outside their] predicate's domain or range",
                "Such as {subject} {predicate} {object} in {source}, where Biolink expects the {expected}.",
            ),
        ),
        QcTable(
            "unexpected_prefixes",
            "Prefixes that Biolink does not list for the category",
            "nodes",
            if_empty="All prefixes fit their categories.",
            is_public=True,
        ),
        QcTable(
            "missing_provenance",
            "Missing provenance",
            "edges",
            if_empty="All edges have their provenance.",
            overlaps=True,
            is_public=True,
            concern=Concern(14, "Missing provenance [value|values]", "Most often {column}."),
        ),
        QcTable(
            "other_biolink_errors",
            "Other errors",
            "rows",
            if_empty="No id or value is invalid.",
            is_wide=True,
            overlaps=True,
            is_public=True,
            concern=Concern(8, "[Id or value|Ids or values] that Biolink forbids", "{problem}"),
        ),
        QcTable("other_biolink_warnings", "Other warnings", "rows", is_wide=True, overlaps=True, is_public=True),
        QcTable("accepted_findings", "Accepted", "rows", "These are in no table above.", is_wide=True),
        QcTable("unused_acceptances", "Accepted patterns that match nothing", "patterns", is_wide=True),
        QcTable(
            "deprecated_ends",
            "Edges on deprecated nodes",
            "edges",
            if_empty="No edge touches a deprecated node.",
            is_public=True,
            concern=Concern(
                10, "[Edge on a deprecated node|Edges on deprecated nodes]", "The source with the most is {source}."
            ),
        ),
        QcTable("deprecated_nodes", "Deprecated nodes with edges", "edges", overlaps=True, is_public=True),
        QcTable(
            "contradictions",
            "Triples both asserted and negated",
            if_empty="No triple is both asserted and negated.",
            is_wide=True,
            is_public=True,
            concern=Concern(6, "[Triple|Triples] both asserted and negated", _TRIPLE),
        ),
    ),
    # The page draws these as pictures, or shows them as the samples of a check.
    "unlisted": (
        QcTable("category_pairs", is_public=True),
        QcTable("degrees", is_public=True, adds_up_to=("nodes",)),
        QcTable("component_sizes", is_public=True),
        QcTable("missing_required_fields"),
        QcTable("repeated_node_ids"),
        QcTable("repeated_edge_ids"),
    ),
}

TABLES = {table.name: table for section in SECTIONS.values() for table in section}
PUBLIC = {name for name, table in TABLES.items() if table.is_public}
CONCERNS = {name: table.concern for name, table in TABLES.items() if table.concern}
# Tables whose totals are figures too, so that they can be plotted across builds.
TOTALLED = (
    *get_args(BiolinkFinding),
    "other_biolink_errors",
    "other_biolink_warnings",
    "accepted_findings",
    "lost_node_values",
    "lost_edge_values",
    "refused_mappings",
    "unused_mappings",
    "unrelated_groups",
    "self_loops_by_mapping",
    "fused_nodes",
)
# The tables in a source's own section, in order.
_OF_SOURCE = (
    *("dangling_samples", "rejected_rows", "filtered_rows", "merged_rows", "singleton_rows"),
    *("categories", "prefixes", "predicates", "knowledge_sources", "missing_provenance", "empty_columns"),
)
SOURCE_TABLES = tuple(replace(TABLES[name], note="", if_empty="") for name in _OF_SOURCE)
