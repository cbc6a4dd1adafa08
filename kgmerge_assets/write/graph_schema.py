"""The `schema` of `graph-metadata.json`: counts by category set and by edge type, as ORION 2.0 counts them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, TRIPLE

# Counts by the name of their key in the file, such as `id_prefixes`.
Tallies = defaultdict[str, Counter[str]]
_PRIMARY, _BY_PRIMARY = "primary_knowledge_source", "primary_knowledge_sources"
_NODE_TALLIES = ("id_prefixes", "attributes")
_EDGE_TALLIES = (_BY_PRIMARY, "qualifiers", "attributes", "subject_id_prefixes", "object_id_prefixes")


def graph_schema(engine: Engine, nodes: Rows, edges: Rows) -> dict[str, object]:
    return _node_schema(engine, nodes) | _edge_schema(engine, nodes, edges)


def primary_sources(value: str) -> str:
    """An edge's primary sources as a stored list. It should have one, and several are joined by `|`."""
    return f"replace({sql.unmarked(value)}, '|', {sql.SEPARATOR})"


def _node_schema(engine: Engine, nodes: Rows) -> dict[str, object]:
    columns = [name for name in nodes.columns if name not in ("id", "category")]
    selected = ", ".join(["category", _prefix("id"), "count(*)", *(f"count({sql.name(name)})" for name in columns)])
    types: defaultdict[tuple[str, ...], Tallies] = defaultdict(lambda: defaultdict(Counter))
    for categories, prefix, size, *filled in engine.rows(f"select {selected} from ({nodes.query}) as t group by 1, 2"):
        tallies = types[_leaves(categories)]
        tallies["id_prefixes"][prefix] += size
        tallies["attributes"].update(dict(zip(columns, filled, strict=True)))
    total = _summed(types.values())
    return {
        "nodes": [
            {"category": list(leaves), "count": tallies["id_prefixes"].total(), **_listed(tallies, _NODE_TALLIES)}
            for leaves, tallies in sorted(types.items())
        ],
        "nodes_summary": {"total_count": total["id_prefixes"].total(), **_listed(total, _NODE_TALLIES)},
    }


def _edge_schema(engine: Engine, nodes: Rows, edges: Rows) -> dict[str, object]:
    types = _edge_types(engine, nodes, edges)
    total, by_source = _summed(types.values()), Tallies(Counter)
    for (_, predicate, _), tallies in types.items():
        for source, size in tallies[_BY_PRIMARY].items():
            total["predicates"][predicate] += size
            by_source[source][predicate] += size
    return {
        "edges": [
            {
                "subject_category": list(subjects),
                "predicate": predicate,
                "object_category": list(objects),
                "count": tallies[_BY_PRIMARY].total(),
                **_listed(tallies, _EDGE_TALLIES),
            }
            for (subjects, predicate, objects), tallies in sorted(types.items())
        ],
        "edges_summary": {
            "total_count": total["predicates"].total(),
            **_listed(total, ("predicates", _BY_PRIMARY)),
            "predicates_by_knowledge_source": _listed(by_source, sorted(by_source)),
            **_listed(total, ("qualifiers", "attributes")),
        },
    }


def _edge_types(
    engine: Engine, nodes: Rows, edges: Rows
) -> dict[tuple[tuple[str, ...], str, tuple[str, ...]], Tallies]:
    columns = [name for name in edges.columns if name not in (*TRIPLE, _PRIMARY, "sources")]
    # ORION's key for edges without a primary source is JSON's word for nothing.
    primary = f"coalesce({sql.first_item(primary_sources(edges.value(_PRIMARY, 'e')))}, 'null')"
    keys = ["s.category", "e.predicate", "o.category", primary, _prefix("e.subject"), _prefix("e.object")]
    categorized = nodes.select(["id", "category"])
    found = engine.rows(f"""
        select {", ".join([*keys, "count(*)", *(f"count({edges.value(name, 'e')})" for name in columns)])}
        from ({edges.query}) as e
        left join ({categorized}) as s on s.id = e.subject left join ({categorized}) as o on o.id = e.object
        group by 1, 2, 3, 4, 5, 6""")
    types: dict[tuple[tuple[str, ...], str, tuple[str, ...]], Tallies] = defaultdict(lambda: defaultdict(Counter))
    for subjects, predicate, objects, source, subject_prefix, object_prefix, size, *filled in found:
        tallies = types[_leaves(subjects), predicate, _leaves(objects)]
        tallies[_BY_PRIMARY][source] += size
        tallies["subject_id_prefixes"][subject_prefix] += size
        tallies["object_id_prefixes"][object_prefix] += size
        for name, count in zip(columns, filled, strict=True):
            tallies["qualifiers" if biolink.is_qualifier(name) and name != "qualifiers" else "attributes"][name] += (
                count
            )
    return types


def _prefix(identifier: str) -> str:
    """An id without a colon is its own prefix here."""
    return f"split_part({identifier}, ':', 1)"


@cache
def _leaves(categories: str | None) -> tuple[str, ...]:
    """Biolink's categories in a stored list, without those that another implies."""
    known = set((categories or "").split(ITEM_SEPARATOR)) & biolink.CATEGORIES.keys()
    return tuple(sorted(known - {above for name in known for above in biolink.ancestors(name) - {name}}))


def _summed(all_tallies: Iterable[Tallies]) -> Tallies:
    total = Tallies(Counter)
    for tallies in all_tallies:
        for key, counts in tallies.items():
            total[key].update(counts)
    return total


def _listed(tallies: Mapping[str, Counter[str]], keys: Iterable[str]) -> dict[str, dict[str, int]]:
    """These tallies without their zeros, each with the largest count first."""
    return {key: dict(sorted((+tallies[key]).items(), key=lambda each: (-each[1], each[0]))) for key in keys}
