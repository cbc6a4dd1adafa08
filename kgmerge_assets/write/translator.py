"""The bundle that Translator's graphs are published as: KGX JSON Lines and `graph-metadata.json` in a `.tar.zst`.

The metadata is a schema.org Dataset with the keys and counts that ORION 2.0 writes, in its order.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from threading import Lock
from urllib.parse import quote

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, KINDS, TRIPLE, Column, Kind, Schema
from kgmerge_assets.model.slots import PRIMARY_SOURCE
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import as_json, item_texts
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.write.assembly import Archive, JoinedLines
from kgmerge_assets.write.export_format import ExportedGraph, LineFormat, PartRows, ReleaseFile
from kgmerge_assets.write.jsonl import json_lines

METADATA_FILE = "graph-metadata.json"
_CONTEXT = {
    "@vocab": "https://schema.org/",
    "biolink": "https://w3id.org/biolink/",
    "orion": "https://github.com/RobokopU24/ORION",
}
_STANDARDS = [
    {"@id": "https://w3id.org/biolink/", "name": "Biolink Model"},
    {"@id": "https://github.com/biolink/kgx/blob/master/docs/kgx_format.md", "name": "KGX Format"},
]
# The flat provenance columns. Each is also the name of a role in `sources`.
_ROLES = ("primary_knowledge_source", "aggregator_knowledge_source", "supporting_data_source")
# Biolink requires these of every edge, and has a value for when they are not known.
_REQUIRED = ("knowledge_level", "agent_type")
# A key of a JSON object cannot be mistaken for part of a text, in which quotes are escaped.
_ID_KEY = r'[{,]\s*"id"\s*:'
_RESOURCE_ID = r'[{,]\s*"resource_id"\s*:\s*("(?:[^"\\]|\\.)*")'


class TranslatorFormat(LineFormat):
    extension = "jsonl"
    is_stamped = True

    def lines(self, part: PartRows) -> Query:
        # Biolink's lists are lists here, whatever `single_valued` says.
        columns = {
            name: replace(column, is_list=True) if name in biolink.LIST_SLOTS and not column.marked else column
            for name, column in part.columns.items()
        }
        if part.kind == "edges":
            added = dict.fromkeys(_REQUIRED, Column()) | columns
            rewritten = {"sources": Column("json"), PRIMARY_SOURCE: Column(needs_escaping=True)}
            return json_lines(_associations(part), added | rewritten)
        categories = Column(is_list=True, needs_escaping=part.columns["category"].needs_escaping)
        return json_lines(self._with_ancestors(part.rows), columns | {"category": categories})

    def _with_ancestors(self, nodes: Rows) -> Rows:
        distinct = self.engine.rows(f"select distinct category from {nodes.relation} as t order by 1")
        pairs = sql.literal_rows(
            {"own": "text", "expanded": "text"}, ([own, _and_ancestors(own)] for (own,) in distinct)
        )
        values = {"_row": "t._row"} | nodes.values("t") | {"category": "c.expanded"}
        joined = f"{nodes.relation} as t left join ({pairs}) as c on c.own = t.category"
        return Rows(f"select {sql.select_list(values)} from {joined}", nodes.columns)

    def source_files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        return iter(())

    def files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        members = {kind: self.file_of(graph, kind, "", list(graph.parts[kind].values())) for kind in KINDS}
        counting = Lock()

        @cache
        def schema() -> Mapping[str, object]:
            return _graph_schema(self.engine, graph.rows("nodes"), graph.edge_counts(), graph.columns["edges"])

        def metadata() -> JoinedLines:
            # The two files below are written side by side, and the graph is to be counted once.
            with counting:
                return JoinedLines(json.dumps(_graph_metadata(graph, schema()), indent=2).encode() + b"\n")

        def lines(kind: Kind) -> JoinedLines:
            return JoinedLines(b"", [part.path for part in graph.parts[kind].values()])

        def bundle() -> Archive:
            return Archive({members[kind].name: lines(kind) for kind in KINDS} | {METADATA_FILE: metadata()}, "zst")

        rows = sum(member.rows or 0 for member in members.values())
        yield ReleaseFile(f"{graph.settings.name}.tar.zst", "", bundle, rows)
        yield ReleaseFile(METADATA_FILE, "", metadata)


def _and_ancestors(categories: str) -> str:
    """A stored list of categories, then their ancestors from the nearest on. The Node Normalizer omits `Entity` too."""
    own = categories.split(ITEM_SEPARATOR)
    above = frozenset([biolink.ROOT_CATEGORY]).union(*map(biolink.ancestors, own)) - {*own, "biolink:Entity"}
    return ITEM_SEPARATOR.join([*own, *sorted(above, key=lambda name: (-len(biolink.ancestors(name)), name))])


def _associations(part: PartRows) -> Rows:
    """The edges as Biolink's classes take them, with one primary source in the flat column and all in `sources`."""
    edges = part.rows
    if edges.has("sources") and part.columns["sources"].item == "json":
        identified = edges.values() | {"sources": _with_ids(edges.value("sources"))}
        edges = Rows(f"select _row, {sql.select_list(identified)} from {edges.relation} as t", edges.columns)
    values = edges.values() | {"sources": _sources(edges, part.columns)}
    for name in _REQUIRED:
        values[name] = f"coalesce({sql.unless_blank(edges.value(name))}, 'not_provided')"
    if edges.has(PRIMARY_SOURCE):
        values[PRIMARY_SOURCE] = sql.first_item(_primary_sources(edges.value(PRIMARY_SOURCE)))
    return Rows(f"select _row, {sql.select_list(values)} from {edges.relation} as t", tuple(values))


def _sources(edges: Rows, columns: Schema) -> str:
    """`sources` as JSON text. An edge that has none gets an entry for each id in the flat columns."""

    def entries(role: str) -> str:
        value, quoted = edges.value(role), "cast(to_json(x) as text)"
        ids = sql.items(_primary_sources(value)) if role == PRIMARY_SOURCE else item_texts(value, columns[role])
        entry = f"""'{{"id":' || {quoted} || ',"resource_id":' || {quoted} || ',"resource_role":"{role}"}}'"""
        return f"list_aggr(list_transform({ids}, lambda x: {entry}), 'string_agg', ',')"

    candidates = []
    if edges.has("sources"):
        own = edges.value("sources")
        candidates.append(sql.case([(f"{own} is not null", as_json(own, columns["sources"], "sources"))]))
    if listed := [entries(role) for role in _ROLES if edges.has(role)]:
        candidates.append(f"'[' || nullif(concat_ws(',', {', '.join(listed)}), '') || ']'")
    return f"coalesce({', '.join([*candidates, sql.NULL_TEXT])})"


def _with_ids(sources: str) -> str:
    """A stored list of source entries, in which one without an `id` has its `resource_id` for it."""
    opening, resource = JSON_MARK + "{", f"regexp_extract(__entry, {sql.text(_RESOURCE_ID)}, 1)"
    lacks_id = f"starts_with(__entry, {sql.text(opening)}) and not regexp_matches(__entry, {sql.text(_ID_KEY)})"
    start = sql.text(opening + '"id":')
    entry = sql.case(
        [(f"{lacks_id} and {resource} <> ''", f"{start} || {resource} || ',' || substr(__entry, 3)")], "__entry"
    )
    return sql.stored(f"list_transform({sql.items(sources)}, lambda __entry: {entry})")


# `graph-metadata.json`.


def _graph_metadata(graph: ExportedGraph, schema: Mapping[str, object]) -> dict[str, object]:
    """As in ORION, what is not known is an empty text or list."""
    settings, version, created = graph.settings, graph.version, graph.created
    return {
        "@context": _CONTEXT,
        "@id": settings.url or _reference(settings.name, version),
        "@type": "Dataset",
        "name": settings.name,
        "description": settings.description or "",
        "url": settings.url or "",
        "version": version,
        "dateCreated": created,
        "dateModified": created,
        "orion:buildVersion": graph.digest,
        "orion:biolinkVersion": biolink.VERSION,
        "orion:babelVersion": graph.babel_version,
        "hasPart": [_contribution(graph, name, attribution) for name, attribution in graph.sources.items()],
        "isBasedOn": [_origin(name, attribution) for name, attribution in graph.sources.items()],
        "schema": schema,
        "distribution": [
            _download(settings.name, "biolink:KGX", f"{settings.name}.tar.zst"),
            _download("graph-metadata", "application/ld+json", METADATA_FILE),
        ],
        "conformsTo": _STANDARDS,
        **{key: [] for key in ("keywords", "creator", "contactPoint", "funder")},
        "license": settings.license or "",
    }


def _reference(name: str, version: str | None) -> str:
    """A relative IRI. ORION takes the last but one segment of such an id for the name."""
    return f"{quote(name, safe='')}/{quote(version or 'unversioned', safe='')}/"


def _contribution(graph: ExportedGraph, source: str, attribution: Attribution) -> dict[str, object]:
    parts = {kind: graph.parts[kind][source] for kind in KINDS if source in graph.parts[kind]}
    return {
        "@id": _reference(source, attribution.version),
        "name": source,
        "version": attribution.version or "",
        "orion:buildVersion": digest([part.digest for part in parts.values()]),
        **{f"orion:{kind[:-1]}Count": parts[kind].rows if kind in parts else 0 for kind in KINDS},
    }


def _origin(source: str, attribution: Attribution) -> dict[str, object]:
    known = attribution.known()
    always = {"@type": "Dataset", "identifier": source, "name": source, "description": "", "license": ""}
    return {**always, **{key: known[key] for key in ("license", "url", "citation", "version") if key in known}}


def _download(name: str, encoding: str, file: str) -> dict[str, str]:
    return {"@type": "DataDownload", "name": name, "encodingFormat": encoding, "contentUrl": quote(file)}


# Its `schema`: counts by category set and by edge type.

# Counts by the name of their key in the file, such as `id_prefixes`.
Tallies = defaultdict[str, Counter[str]]
_PRIMARY, _BY_PRIMARY = "primary_knowledge_source", "primary_knowledge_sources"
_NODE_TALLIES = ("id_prefixes", "attributes")
_EDGE_TALLIES = (_BY_PRIMARY, "qualifiers", "attributes", "subject_id_prefixes", "object_id_prefixes")


def _graph_schema(engine: Engine, nodes: Rows, edge_counts: Relation, edge_columns: Schema) -> dict[str, object]:
    return _node_schema(engine, nodes) | _edge_schema(engine, edge_counts, edge_columns)


def _primary_sources(value: str) -> str:
    """An edge's primary sources as a stored list. It should have one, and several are joined by `|`."""
    return f"replace({sql.unmarked(value)}, '|', {sql.SEPARATOR})"


def _node_schema(engine: Engine, nodes: Rows) -> dict[str, object]:
    columns = [name for name in nodes.columns if name not in ("id", "category")]
    selected = ", ".join(["category", _prefix("id"), "count(*)", *(f"count({sql.name(name)})" for name in columns)])
    types: defaultdict[tuple[str, ...], Tallies] = defaultdict(lambda: defaultdict(Counter))
    for categories, prefix, size, *filled in engine.rows(f"select {selected} from {nodes.relation} as t group by 1, 2"):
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


def _edge_schema(engine: Engine, edge_counts: Relation, edge_columns: Schema) -> dict[str, object]:
    types = _edge_types(engine, edge_counts, edge_columns)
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
    engine: Engine, edge_counts: Relation, edge_columns: Schema
) -> dict[tuple[tuple[str, ...], str, tuple[str, ...]], Tallies]:
    columns = [name for name in edge_columns if name not in (*TRIPLE, _PRIMARY, "sources")]
    # ORION's key for edges without a primary source is JSON's word for nothing.
    primary = f"coalesce({sql.first_item(_primary_sources(f'__value_{_PRIMARY}'))}, 'null')"
    keys = ["__subject_category", "__predicate", "__object_category", primary, "__subject_prefix", "__object_prefix"]
    sums = (f"sum({sql.name(name)})" for name in ("__edges", *columns))
    groups = engine.rows(f"select {', '.join([*keys, *sums])} from {edge_counts} as t group by 1, 2, 3, 4, 5, 6")
    types: dict[tuple[tuple[str, ...], str, tuple[str, ...]], Tallies] = defaultdict(lambda: defaultdict(Counter))
    for subjects, predicate, objects, source, subject_prefix, object_prefix, size, *filled in groups:
        tallies = types[_leaves(subjects), predicate, _leaves(objects)]
        tallies[_BY_PRIMARY][source] += size
        tallies["subject_id_prefixes"][subject_prefix] += size
        tallies["object_id_prefixes"][object_prefix] += size
        for name, count in zip(columns, filled, strict=True):
            is_qualifier = biolink.is_qualifier(name) and name != "qualifiers"
            tallies["qualifiers" if is_qualifier else "attributes"][name] += count
    return types


def _prefix(identifier: str) -> str:
    """An id without a colon is its own prefix here."""
    return f"split_part({identifier}, ':', 1)"


@biolink.cached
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
    return {key: dict(sorted((+tallies[key]).items(), key=lambda pair: (-pair[1], pair[0]))) for key in keys}
