"""The bundle that Translator's graphs are published as: KGX JSON Lines and `graph-metadata.json` in a `.tar.zst`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from threading import Lock

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, KINDS, Column, Kind, Schema
from kgmerge_assets.model.slots import PRIMARY_SOURCE
from kgmerge_assets.model.typed import as_json, item_texts
from kgmerge_assets.write.assembly import Archive, JoinedLines
from kgmerge_assets.write.export_format import ExportedGraph, ExportFile, LineFormat, PartRows
from kgmerge_assets.write.graph_metadata import METADATA_FILE, graph_metadata
from kgmerge_assets.write.graph_schema import graph_schema, primary_sources
from kgmerge_assets.write.jsonl import json_lines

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

    def lines(self, part: PartRows) -> str:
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
        found = self.engine.rows(f"select distinct category from ({nodes.query}) as t order by 1")
        pairs = sql.literal_rows({"own": "text", "expanded": "text"}, ([own, _and_ancestors(own)] for (own,) in found))
        values = {"_row": "t._row"} | nodes.values("t") | {"category": "c.expanded"}
        joined = f"({nodes.query}) as t left join ({pairs}) as c on c.own = t.category"
        return Rows(f"select {sql.select_list(values)} from {joined}", nodes.columns)

    def source_files(self, graph: ExportedGraph) -> Iterator[ExportFile]:
        return iter(())

    def files(self, graph: ExportedGraph) -> Iterator[ExportFile]:
        members = {kind: self.file_of(graph, kind, "", list(graph.parts[kind].values())) for kind in KINDS}
        counting = Lock()

        @cache
        def schema() -> Mapping[str, object]:
            return graph_schema(self.engine, graph.rows("nodes"), graph.rows("edges"))

        def metadata() -> JoinedLines:
            # The two files below are written side by side, and the graph is to be counted once.
            with counting:
                return JoinedLines(json.dumps(graph_metadata(graph, schema()), indent=2).encode() + b"\n")

        def lines(kind: Kind) -> JoinedLines:
            return JoinedLines(b"", [part.path for part in graph.parts[kind].values()])

        def bundle() -> Archive:
            return Archive({members[kind].name: lines(kind) for kind in KINDS} | {METADATA_FILE: metadata()}, "zst")

        rows = sum(each.rows or 0 for each in members.values())
        yield ExportFile(f"{graph.settings.name}.tar.zst", "", bundle, rows)
        yield ExportFile(METADATA_FILE, "", metadata)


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
        edges = Rows(f"select _row, {sql.select_list(identified)} from ({edges.query}) as t", edges.columns)
    values = edges.values() | {"sources": _sources(edges, part.columns)}
    for name in _REQUIRED:
        values[name] = f"coalesce({sql.unless_blank(edges.value(name))}, 'not_provided')"
    if edges.has(PRIMARY_SOURCE):
        values[PRIMARY_SOURCE] = sql.first_item(primary_sources(edges.value(PRIMARY_SOURCE)))
    return Rows(f"select _row, {sql.select_list(values)} from ({edges.query}) as t", tuple(values))


def _sources(edges: Rows, columns: Schema) -> str:
    """`sources` as JSON text. An edge that has none gets an entry for each id in the flat columns."""

    def entries(role: str) -> str:
        value, quoted = edges.value(role), "cast(to_json(x) as text)"
        ids = sql.items(primary_sources(value)) if role == PRIMARY_SOURCE else item_texts(value, columns[role])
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
