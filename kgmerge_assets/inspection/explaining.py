"""Telling where a node or edge came from and what became of it, from the release alone."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kgmerge_assets.inspection.lookup import Lookup, Record
from kgmerge_assets.inspection.published_tables import ReleaseTables
from kgmerge_assets.inspection.stories import (
    LISTED,
    Explanation,
    Fate,
    FieldStory,
    LostEdges,
    NodeEdges,
    Rejection,
    RowOrigin,
    Step,
    Story,
    Value,
)
from kgmerge_assets.inspection.trails import EDGE_TABLES, NODE_TABLES, Trails, canonical_ids, respelt
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ITEM_SEPARATOR, REQUIRED, Kind, is_bookkeeping
from kgmerge_assets.rules.endpoints import ENDS

_FATES: dict[str, Fate] = {
    "singleton_nodes": "singleton",
    "dangling_edges": "dangling",
    "filtered_nodes": "filtered",
    "filtered_edges": "filtered",
}
_MISSING = {"subject": "the subject is no node", "object": "the object is no node", "both": "neither end is a node"}
_SAMPLES = 3
# Each story takes its own look at the tables.
_MOST_STORIES = 20


def explain(release: ReleaseTables, identifier: str) -> Explanation:
    """Raises DataError if the release does not know the id."""
    look, wanted = Lookup(release), identifier.strip().encode(errors="replace").decode()
    edges, rejected = _edge_stories(look, wanted), _rejections(look, wanted)
    # An edge's id is seldom a node's too, and the search through all edges' ends is the slow one.
    nodes = [_node_story(look, each, wanted) for each in canonical_ids(look, wanted, not edges)[:_MOST_STORIES]]
    if not (nodes or edges) and (spelling := respelt(look, wanted)):
        stories = (_node_story(look, each, spelling) for each in canonical_ids(look, spelling, True)[:1])
        step = Step(wanted, spelling, "respelt")
        nodes = [replace(each, mappings_followed=(step, *each.mappings_followed)) for each in stories]
    if not (nodes or edges or rejected):
        raise DataError(
            f"'{wanted}' is not in {release.place}: no node, edge, former id or mapping has that id. "
            "Check its spelling, or give the id as its source writes it."
        )
    return Explanation(wanted, nodes, edges, rejected)


def _node_story(look: Lookup, canonical: str, asked: str) -> Story:
    found = ((table, record) for table in NODE_TABLES for record in look.matching(table, ["id"], canonical))
    table, record = next(found, ("", None))
    story = _story(look, "nodes", table, record) if record else Story(canonical, "missing")
    trails = Trails(look, canonical)
    followed = trails.path(asked)
    return replace(
        story,
        mappings_followed=followed,
        other_mappings=tuple(step for step in trails.steps if step not in followed),
        mappings_refused=trails.refusals(asked),
        edges=_edges_of(look, canonical),
    )


def _edges_of(look: Lookup, node: str) -> NodeEdges:
    lost = []
    for table, column in (("dangling_edges", "_missing"), ("filtered_edges", "_filter")):
        touching, why = look.holding(table, ENDS, [node]), column if look.has(table, column) else sql.NULL_TEXT
        for value, rows in look.select(table, f"{why}, count(*)", touching, "group by 1 order by 2 desc, 1"):
            chosen = f"{touching} and {why} = {sql.text(value)}" if value else touching
            samples = tuple(_origin("edges", each) for each in look.records(table, chosen, _SAMPLES))
            lost.append(LostEdges(_FATES[table], _rule(table, {column: value}) or "", rows, samples))
    dangling, filtered = (sum(each.rows for each in lost if each.fate == fate) for fate in ("dangling", "filtered"))
    return NodeEdges(look.count("edges", look.holding("edges", ENDS, [node])), dangling, filtered, tuple(lost))


def _edge_stories(look: Lookup, identifier: str) -> list[Story]:
    def with_id(table: str) -> list[Record]:
        return [each for column in ("id", "original_id") for each in look.matching(table, [column], identifier)]

    found = [(table, record) for table in EDGE_TABLES for record in with_id(table)]
    merged_into = {each.get("_merged_into") or identifier for each in with_id("duplicate_edges")} - {identifier}
    if merged_into:
        found += [("edges", record) for record in look.matching("edges", ["id"], *merged_into)]
    distinct = {(table, *record.values()): (table, record) for table, record in found}
    return [_edge_story(look, table, record) for table, record in list(distinct.values())[:_MOST_STORIES]]


def _edge_story(look: Lookup, table: str, record: Record) -> Story:
    rows = _members(look, "edges", table, record) or [record]
    followed, refused = [], []
    for end in ENDS:
        trails = Trails(look, record[end])
        written = [each for each in dict.fromkeys(row.get(f"original_{end}") for row in rows) if each]
        steps = [step for each in written for step in trails.path(each)]
        passed = {record[end], *(step.from_id for step in steps)}
        followed += steps
        refused += [each for each in trails.refusals() if each.object_id in passed]
    story = _story(look, "edges", table, record)
    return replace(
        story, mappings_followed=tuple(dict.fromkeys(followed)), mappings_refused=tuple(dict.fromkeys(refused))
    )


def _story(look: Lookup, kind: Kind, table: str, record: Record) -> Story:
    members = _members(look, kind, table, record)
    # A placeholder node comes from no row.
    rows = members or ([] if "_file" in record and record["_file"] is None else [record])
    count = look.count(f"duplicate_{kind}", _group(look, kind, record)) if len(rows) == LISTED else len(rows)
    origins = [_origin(kind, row) for row in rows]
    columns = look.release.tables[table].columns
    fields = (
        _field(name, record, list(zip(rows, origins, strict=True)), column.is_list)
        for name, column in columns.items()
        if not is_bookkeeping(name) and name not in (*REQUIRED[kind], "file_source")
    )
    return Story(
        record.get("id"),
        _FATES.get(table, "kept"),
        record.get("name") if kind == "nodes" else " ".join(str(record[name]) for name in REQUIRED[kind]),
        _rule(table, record),
        count,
        tuple(origins),
        tuple(each for each in fields if each.values or each.lost),
    )


def _group(look: Lookup, kind: Kind, record: Record) -> str:
    return look.holding(f"duplicate_{kind}", ["_merged_into"], [record.get("id") or ""])


def _members(look: Lookup, kind: Kind, table: str, record: Record) -> list[Record]:
    """The rows that merged into a record, in rank order. Removed edges never merged, though their id may be in use."""
    if kind == "edges" and table != kind:
        return []
    ranks = {row["source"]: row["rank"] for row in look.records("sources", "true", 1 << 20)}
    rows = look.records(f"duplicate_{kind}", _group(look, kind, record))
    return sorted(rows, key=lambda row: (not row["_first"], bool(row.get("_former_id")), ranks.get(row["_source"], 0)))


def _rule(table: str, record: Record) -> str | None:
    if table == "dangling_edges":
        return _MISSING.get(record.get("_missing") or "", "an end is no node")
    if table == "singleton_nodes":
        return "it has no edge, and singletons are removed"
    return f"the filter '{record.get('_filter')}'" if table in _FATES else None


def _origin(kind: Kind, row: Record) -> RowOrigin:
    written = (row["_former_id"] or row["id"]) if "_former_id" in row else None
    if kind == "edges":
        subject, target = (row.get(f"original_{end}") or row[end] for end in ENDS)
        written = f"{subject} {row['predicate']} {target}"
    return RowOrigin(row.get("_source") or row.get("file_source"), row.get("_file"), row.get("_line"), written)


def _field(name: str, record: Record, rows: Sequence[tuple[Record, RowOrigin]], is_list: bool) -> FieldStory:
    def values(row: Record) -> Iterator[str]:
        if row.get(name):
            yield from row[name].split(ITEM_SEPARATOR) if is_list else [row[name]]
        if name == "equivalent_identifiers" and row.get("_former_id"):
            yield row["_former_id"]

    givers: dict[str, RowOrigin] = {}
    for row, origin in rows:
        for value in values(row):
            givers.setdefault(value, replace(origin, written=None))
    kept = dict.fromkeys(values(record))
    lost = (Value(value, origin) for value, origin in givers.items() if value not in kept)
    return FieldStory(name, tuple(Value(value, givers.get(value)) for value in kept), tuple(lost))


def _rejections(look: Lookup, identifier: str) -> list[Rejection]:
    quoted = sql.text(json.dumps(identifier, ensure_ascii=False))
    return [
        Rejection(RowOrigin(row["source"], row["file"], row["line"]), row["reason"], row["content"])
        for row in look.records("rejected_rows", f"contains(content, ':' || {quoted})")
    ]
