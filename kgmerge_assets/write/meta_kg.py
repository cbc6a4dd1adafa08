"""The Translator meta knowledge graph: which categories a graph links by which predicates (TRAPI's schema)."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress, product
from typing import Any

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, TRIPLE
from kgmerge_assets.model.sql import Relation
from kgmerge_assets.write.export_format import ExportedGraph, ExportFormat, ReleaseFile

# The schema allows no other names.
_CATEGORY = re.compile("biolink:[A-Z][a-zA-Z]*")
_PREDICATE = re.compile("biolink:[a-z][a-z_]*")
_NO_ATTRIBUTES = ("id", "category", "name", *TRIPLE)

Pattern = tuple[str, str, str]


class MetaKgFormat(ExportFormat):
    def files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        def text() -> str:
            return json.dumps(_meta_knowledge_graph(self.engine, graph), indent=1) + "\n"

        yield ReleaseFile.of_text(f"{graph.settings.name}_meta_kg.json", graph.digest, text)


def _meta_knowledge_graph(engine: Engine, graph: ExportedGraph) -> dict[str, Any]:
    prefixes, node_columns = _node_facts(engine, graph.rows("nodes"))
    edge_counts, names = graph.edge_counts(), list(graph.columns["edges"])
    patterns, values = _edge_facts(engine, edge_counts, names), _qualifier_values(engine, edge_counts, names)
    return {
        "nodes": {
            category: {"id_prefixes": _best_first(category, used)} | _attributes(node_columns[category])
            for category, used in sorted(prefixes.items())
        },
        "edges": [
            dict(zip(TRIPLE, pattern, strict=True)) | _qualifiers(values[pattern]) | _attributes(columns)
            for pattern, columns in sorted(patterns.items())
            if pattern[0] in prefixes and pattern[2] in prefixes
        ],
    }


def _node_facts(engine: Engine, nodes: Rows) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """For each category, its ids' prefixes and the columns that its nodes fill."""
    prefixes: defaultdict[str, set[str]] = defaultdict(set)
    columns: defaultdict[str, set[str]] = defaultdict(set)
    filled = ", ".join(f"count({value})" for value in nodes.values("t").values())
    query = f"select category, {sql.prefix('id')}, {filled} from {nodes.relation} as t group by 1, 2"
    for categories, prefix, *counts in engine.rows(query):
        for category in _specific(categories) if prefix else ():
            prefixes[category].add(prefix)
            columns[category].update(compress(nodes.columns, counts))
    return prefixes, columns


def _edge_facts(engine: Engine, edge_counts: Relation, names: list[str]) -> dict[Pattern, set[str]]:
    """For each pattern, the columns that its edges fill."""
    columns: defaultdict[Pattern, set[str]] = defaultdict(set)
    sums = ", ".join(f"sum({sql.name(name)})" for name in names)
    for pattern, counts in _by_pattern(engine, edge_counts, sums, "1, 2, 3"):
        columns[pattern].update(compress(names, counts))
    return columns


def _qualifier_values(engine: Engine, edge_counts: Relation, names: list[str]) -> dict[Pattern, dict[str, set[str]]]:
    """For each pattern, the values of each qualifier that its edges fill."""
    values: defaultdict[Pattern, dict[str, set[str]]] = defaultdict(dict)
    for name in filter(_is_qualifier, names):
        for pattern, (value,) in _by_pattern(
            engine, edge_counts, sql.unmarked(sql.name(f"__value_{name}")), "1, 2, 3, 4"
        ):
            # Several values in a slot for one are joined by `|`.
            values[pattern].setdefault(name, set()).update(filter(None, re.split(f"[|{ITEM_SEPARATOR}]", value or "")))
    return values


def _by_pattern(engine: Engine, edge_counts: Relation, selected: str, keys: str) -> Iterator[tuple[Pattern, list[Any]]]:
    """Each group of edges between nodes, under each of its patterns. The `keys` to group by start with the pattern."""
    groups = engine.rows(f"""
        select __subject_category, __predicate, __object_category, {selected} from {edge_counts} as t
        where __subject_category is not null and __object_category is not null group by {keys}""")
    for subjects, predicate, objects, *values in groups:
        predicates = [predicate] if _PREDICATE.fullmatch(predicate) else []
        for pattern in product(_specific(subjects), predicates, _specific(objects)):
            yield pattern, values


@biolink.cached
def _specific(stored_list: str) -> list[str]:
    """A node's categories, without those that another implies, and without mixins if it has a class."""
    named = [name for name in stored_list.split(ITEM_SEPARATOR) if _CATEGORY.fullmatch(name)]
    implied = {above for name in named for above in biolink.ancestors(name) - {name}}
    leaves = [name for name in named if name not in implied]
    classes = [name for name in leaves if not (name in biolink.CATEGORIES and biolink.CATEGORIES[name].mixin)]
    return classes or leaves or [biolink.ROOT_CATEGORY]


def _best_first(category: str, prefixes: set[str]) -> list[str]:
    preferred = biolink.CATEGORIES[category].id_prefixes if category in biolink.CATEGORIES else []
    return [*(prefix for prefix in preferred if prefix in prefixes), *sorted(prefixes - set(preferred))]


def _qualifiers(values: dict[str, set[str]]) -> dict[str, Any]:
    listed = [
        {"qualifier_type_id": f"biolink:{name}", "applicable_values": sorted(values[name])}
        for name in sorted(values)
        if values[name]
    ]
    return {"qualifiers": listed} if listed else {}


def _is_qualifier(column: str) -> bool:
    return biolink.is_qualifier(column) and column in biolink.SLOTS and column != "qualifiers"


def _attributes(columns: Iterable[str]) -> dict[str, Any]:
    listed = [
        {
            "attribute_type_id": f"biolink:{name if name in biolink.SLOTS else 'Attribute'}",
            "original_attribute_names": [name],
        }
        for name in sorted(columns)
        if name not in _NO_ATTRIBUTES and not _is_qualifier(name)
    ]
    return {"attributes": listed} if listed else {}
