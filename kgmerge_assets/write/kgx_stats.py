"""The graph statistics that kgx's `generate_graph_stats` writes, which its users track in git."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import yaml

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.settings.release_settings import KgxStatsSettings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.write.export_format import ExportedGraph, ExportFormat, ReleaseFile

# kgx counts only the categories, predicates and id prefixes that have these forms.
_CATEGORY = re.compile("biolink:[A-Z][a-zA-Z]*|unknown")
_PREDICATE = re.compile("biolink:[a-z][a-z_]*")
_CURIE = "^([^ <()>:]*):[^/ :]+$"
_UNKNOWN = "unknown"

Statistics = dict[str, Any]


class KgxStatsFormat(ExportFormat):
    options: KgxStatsSettings

    def files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        name = self.options.graph_name or graph.settings.name

        def text() -> str:
            node_facets, edge_facets = self.options.node_facet_properties, self.options.edge_facet_properties
            nodes = _as_kgx_counts(graph.rows("nodes"), node_facets)
            statistics = {
                "graph_name": name,
                "node_stats": _node_statistics(self.engine, nodes, node_facets),
                "edge_stats": _edge_statistics(self.engine, nodes, graph.rows("edges"), edge_facets),
            }
            return yaml.safe_dump(statistics)

        yield ReleaseFile.of_text(self.options.filename, digest([graph.digest, name]), text)


def _as_kgx_counts(nodes: Rows, facets: Sequence[str]) -> Rows:
    """When kgx counts, a placeholder has nothing but its id. Only placeholders have a negative `_row`."""
    names = {name.lower(): name for name in ("category", *facets) if nodes.has(name) and name.lower() != "id"}
    values = {name: sql.case([("_row >= 0", nodes.value(name))]) for name in names.values()}
    return Rows(f"select __rank, id, {sql.select_list(values)} from ({nodes.query}) as t", ("id", *values))


def _node_statistics(engine: Engine, nodes: Rows, facets: Sequence[str]) -> Statistics:
    keys = ["category", f"regexp_extract(id, {sql.text(_CURIE)}, 1)", *_facet_values(nodes, facets, "t")]
    groups = engine.rows(f"""
        select count(*), min(__rank), {", ".join(keys)} from ({nodes.query}) as t
        group by {_positions(keys, start=3)} order by 2""")
    by_category: Statistics = {_UNKNOWN: {"count": 0}}
    prefixes: dict[str, Counter[str]] = {_UNKNOWN: Counter()}
    for count, _, categories, prefix, *values in groups:
        for category in _categories(categories):
            _add(by_category, category, count, dict(zip(facets, values, strict=True)))
            prefixes.setdefault(category, Counter()).update({prefix: count} if prefix else {})
    all_prefixes = sum(prefixes.values(), Counter[str]())
    return {
        "total_nodes": sum(group[0] for group in groups),
        "node_categories": sorted(by_category.keys() - {_UNKNOWN}),
        "node_id_prefixes": sorted(all_prefixes),
        "node_id_prefixes_by_category": {category: list(counts) for category, counts in prefixes.items()},
        "count_by_category": by_category,
        "count_by_id_prefixes": dict(all_prefixes),
        "count_by_id_prefixes_by_category": {category: dict(counts) for category, counts in prefixes.items()},
        **{facet: _seen(facet, by_category) for facet in facets},
    }


def _edge_statistics(engine: Engine, nodes: Rows, edges: Rows, facets: Sequence[str]) -> Statistics:
    keys = ["s.category", "e.predicate", "o.category", *_facet_values(edges, facets, "e")]
    groups = engine.rows(f"""
        with categories as ({nodes.select(["id", "category"])})
        select count(*), {", ".join(keys)} from ({edges.query}) as e
        left join categories as s on s.id = e.subject left join categories as o on o.id = e.object
        group by {_positions(keys, start=2)}""")
    by_predicate: Statistics = {_UNKNOWN: {"count": 0}}
    by_pattern: Statistics = {}
    for count, subjects, predicate, objects, *values in groups:
        add = partial(_add, count=count, facets=dict(zip(facets, values, strict=True)))
        if is_counted := _PREDICATE.fullmatch(predicate):
            add(by_predicate, predicate)
        for pattern in product(_categories(subjects), [predicate if is_counted else "None"], _categories(objects)):
            add(by_pattern, "-".join(pattern))
    return {
        "total_edges": sum(group[0] for group in groups),
        "predicates": sorted(by_predicate.keys() - {_UNKNOWN}),
        "count_by_predicates": by_predicate,
        "count_by_spo": by_pattern,
        **{facet: _seen(facet, by_predicate, by_pattern) for facet in facets},
    }


def _facet_values(rows: Rows, facets: Sequence[str], table: str) -> Iterator[str]:
    return (sql.unmarked(rows.value(facet, table)) for facet in facets)


def _positions(keys: Sequence[str], start: int) -> str:
    return ", ".join(str(position) for position, _ in enumerate(keys, start))


def _items(value: str | None) -> list[str]:
    """kgx splits every column at `|`."""
    return list(dict.fromkeys(filter(None, re.split(f"[|{ITEM_SEPARATOR}]", value or "")))) or [_UNKNOWN]


def _categories(value: str | None) -> list[str]:
    return list(filter(_CATEGORY.fullmatch, _items(value)))


def _add(counts: Statistics, key: str, count: int, facets: dict[str, str | None]) -> None:
    entry = counts.setdefault(key, {"count": 0})
    entry["count"] += count
    for facet, value in facets.items():
        for item in _items(value):
            entry.setdefault(facet, {}).setdefault(item, {"count": 0})["count"] += count


def _seen(facet: str, *counts: Statistics) -> list[str]:
    return sorted({item for by_key in counts for entry in by_key.values() for item in entry.get(facet, ())})
