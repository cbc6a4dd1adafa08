"""The bundle that Translator's graphs are published as: KGX JSON Lines and `graph-metadata.json` in a `.tar.zst`."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from threading import Lock

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, KINDS, Column, Kind
from kgmerge_assets.model.typed import as_json, item_texts
from kgmerge_assets.write.assembly import Archive, JoinedLines
from kgmerge_assets.write.export_format import ExportedGraph, ExportFile, LineFormat, PartRows
from kgmerge_assets.write.graph_metadata import METADATA_FILE, graph_metadata
from kgmerge_assets.write.graph_schema import graph_schema
from kgmerge_assets.write.jsonl import json_lines

# The flat provenance columns. Each is also the name of a role in `sources`.
_ROLES = ("primary_knowledge_source", "aggregator_knowledge_source", "supporting_data_source")


class TranslatorFormat(LineFormat):
    extension = "jsonl"
    is_stamped = True

    def lines(self, part: PartRows) -> str:
        if part.kind == "edges":
            return json_lines(_with_sources(part), part.columns | {"sources": Column("json")})
        categories = Column(is_list=True, needs_escaping=part.columns["category"].needs_escaping)
        return json_lines(self._with_ancestors(part.rows), part.columns | {"category": categories})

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
    above = frozenset[str]().union(*map(biolink.ancestors, own)) - {*own, "biolink:Entity"}
    return ITEM_SEPARATOR.join([*own, *sorted(above, key=lambda name: (-len(biolink.ancestors(name)), name))])


def _with_sources(part: PartRows) -> Rows:
    """The edges with `sources` as JSON text. One that has none gets an entry for each id in the flat columns."""
    edges = part.rows

    def entries(role: str) -> str:
        ids = item_texts(edges.value(role), part.columns[role])
        entry = f"""'{{"resource_id":' || cast(to_json(x) as text) || ',"resource_role":"{role}"}}'"""
        return f"list_aggr(list_transform({ids}, lambda x: {entry}), 'string_agg', ',')"

    candidates = []
    if edges.has("sources"):
        own = edges.value("sources")
        candidates.append(sql.case([(f"{own} is not null", as_json(own, part.columns["sources"], "sources"))]))
    if listed := [entries(role) for role in _ROLES if edges.has(role)]:
        candidates.append(f"'[' || nullif(concat_ws(',', {', '.join(listed)}), '') || ']'")
    values = edges.values() | {"sources": f"coalesce({', '.join([*candidates, sql.NULL_TEXT])})"}
    return Rows(f"select _row, {sql.select_list(values)} from ({edges.query}) as t", tuple(values))
