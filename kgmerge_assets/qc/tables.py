"""The page's sections, and the words around each table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter


@dataclass(frozen=True)
class Panel:
    """How a table is shown. `unit` heads its counts, and `none` is said if it is empty; without, it is left out."""

    name: str
    title: str
    unit: str = ""
    note: str = ""
    none: str = ""
    is_wide: bool = False
    # For the top of a ranking: how many things were ranked, from the report's figures.
    out_of: Callable[[Mapping[str, int]], int] | None = None
    # Whether one thing can count in several rows, so that their total would mislead.
    overlaps: bool = False


_PRUNED = "Both ends of every edge are nodes."

SECTIONS: dict[str, tuple[Panel, ...]] = {
    "rows": (
        Panel(
            "rejected_rows",
            "Rejected rows",
            "rows",
            "Unless this is an edition, the database has each in `rejected_rows`.",
            is_wide=True,
        ),
        Panel("filtered_rows", "Filtered rows", "rows", is_wide=True),
        Panel("merged_rows", "Rows that merged into another", "rows", is_wide=True),
        Panel("singleton_rows", "Nodes removed for having no edge", "nodes", is_wide=True),
    ),
    "dangling": (
        Panel("dangling_prefixes", "By source and prefix", "edges", none=_PRUNED, is_wide=True),
        Panel("missing_ids", "Missing ids, by the edges they cost", "edges", is_wide=True, overlaps=True),
        Panel(
            "dangling_samples", "Examples of dangling edges", "edges", "One for each source and prefix.", is_wide=True
        ),
    ),
    "contents": (
        Panel("categories", "Categories", "nodes", "Each node counts under its most specific category."),
        Panel("prefixes", "Prefixes", "nodes"),
        Panel("predicates", "Predicates", "edges"),
        Panel("knowledge_sources", "Primary knowledge sources", "edges"),
        Panel("schema", "Schema", "edges", "Subject category, predicate and object category.", is_wide=True),
        Panel("empty_columns", "Columns without any value", "columns", none="Every column has a value."),
    ),
    "shape": (
        Panel("hubs", "Hubs", "edges", out_of=lambda figures: figures["nodes"] - figures["isolated_nodes"]),
        Panel("components", "Largest components", "nodes", "Each is named by its first id."),
        Panel(
            "core_connectivity",
            "Nodes of the core sources",
            note="The fraction is of those in the largest component. The score also counts those in each other "
            "component, weighted by its size against the largest.",
            is_wide=True,
        ),
        Panel(
            "cycles",
            "Cycles in the hierarchy",
            "terms",
            "The terms of each are all each other's ancestors in the closure. One path through them is shown.",
            is_wide=True,
        ),
    ),
    "merging": (
        Panel("lost_node_values", "Node values that lost", "values", none="No merged rows disagreed."),
        Panel("lost_edge_values", "Edge values that lost", "values"),
        Panel(
            "lost_node_samples",
            "Samples of node values that lost",
            note="The source is the loser's. The database has every merged row in `duplicate_nodes`.",
            is_wide=True,
        ),
        Panel("lost_edge_samples", "Samples of edge values that lost", is_wide=True),
        Panel(
            "apart_by_column",
            "Edges that share a statement but stayed apart",
            "statements",
            "A statement counts for each column in which its edges differ. To merge them, set `edge_merge`.",
            "No two edges make the same statement.",
            overlaps=True,
            is_wide=True,
        ),
    ),
    "mappings": (
        Panel("refused_mappings", "Refused", "rows", none="No mapping was refused."),
        Panel("unused_mappings", "Unused", "rows", none="No mapping was left unused."),
        Panel("refused_samples", "Samples of refused mappings", is_wide=True),
        Panel("largest_groups", "Largest groups", "size", is_wide=True, out_of=itemgetter("mapping_groups")),
        Panel(
            "largest_same_prefix_groups",
            "Groups that join several ids of one prefix",
            "size",
            "To refuse these, set `guards.one_id_prefixes`.",
            "No group has two ids of one prefix.",
            is_wide=True,
            out_of=itemgetter("same_prefix_groups"),
        ),
        Panel(
            "fused_nodes",
            "Nodes fused with others of their prefix",
            "nodes",
            "Their source tells them apart, and mappings made one node of them.",
            "No two nodes of one prefix were fused.",
            is_wide=True,
        ),
        Panel(
            "backward_mappings",
            "Mappings that seem to point the wrong way",
            "nodes",
            "A mapping rewrites its object to its subject. These give nodes ids that hardly any node file has. "
            "If that is not meant, set `reversed: true` on the file.",
            is_wide=True,
        ),
        Panel(
            "unmapped_columns",
            "Ids in other columns that mappings would rewrite",
            "ids",
            "They stay as they were written, unless `id_columns` names the column.",
            is_wide=True,
        ),
        Panel("unrelated_groups", "Groups of unrelated categories", "nodes", none="No group mixes unrelated nodes."),
        Panel("self_loops_by_mapping", "Self-loops made by mapping", none="Mapping made no self-loop.", is_wide=True),
    ),
    "biolink": (
        Panel("unknown_categories", "Unknown categories", "nodes", none="All categories are in Biolink."),
        Panel("unknown_predicates", "Unknown predicates", "edges", none="All predicates are in Biolink."),
        Panel("domain_and_range", "Domain and range", "edges", none="All ends fit their predicates.", is_wide=True),
        Panel(
            "unexpected_prefixes",
            "Prefixes that Biolink does not list for the category",
            "nodes",
            none="All prefixes fit their categories.",
        ),
        Panel(
            "missing_provenance", "Missing provenance", "edges", none="All edges have their provenance.", overlaps=True
        ),
        Panel("deprecated_ends", "Edges on deprecated nodes", "edges", none="No edge touches a deprecated node."),
        Panel("deprecated_nodes", "Deprecated nodes with edges", "edges", overlaps=True),
        Panel(
            "contradictions",
            "Triples both asserted and negated",
            none="No triple is both asserted and negated.",
            is_wide=True,
        ),
    ),
}

ORIGIN_PANELS = (
    Panel("source_origins", "Versions and licences of the sources", is_wide=True),
    Panel("file_origins", "Versions and licences of the mappings", is_wide=True),
)

_ALL = {each.name: each for panels in SECTIONS.values() for each in panels}
_OF_SOURCE = (
    *("dangling_samples", "rejected_rows", "filtered_rows", "merged_rows", "singleton_rows"),
    *("categories", "prefixes", "predicates", "knowledge_sources", "missing_provenance", "empty_columns"),
)
SOURCE_PANELS = tuple(replace(_ALL[name], note="", none="") for name in _OF_SOURCE)
