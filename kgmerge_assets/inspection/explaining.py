"""Telling where a node or edge came from and what became of it, from the release alone."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.inspection.changes import CauseChanges
from kgmerge_assets.inspection.compared_graph import ComparedGraph, ComparedRows, published_graph
from kgmerge_assets.inspection.comparing import by_cause
from kgmerge_assets.inspection.differences import Differences
from kgmerge_assets.inspection.lookup import (
    EDGE_TABLES,
    NODE_TABLES,
    Lookup,
    Record,
    Trails,
    canonical_ids,
    neighbours_of,
    nodes_named,
    respelt,
)
from kgmerge_assets.inspection.opening import ReleaseTables, manifest_of
from kgmerge_assets.inspection.stories import (
    LISTED,
    Explanation,
    Fate,
    FieldStory,
    LostEdges,
    Match,
    Neighbour,
    Neighbours,
    NodeEdges,
    Refusal,
    Rejection,
    RowOrigin,
    SinceRelease,
    Step,
    Story,
    Value,
)
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.schema import ENDS, ITEM_SEPARATOR, KINDS, REQUIRED, TRIPLE, Kind, is_bookkeeping
from kgmerge_assets.rules.direction import mirror

# What has become of a few nodes and edges since an earlier release. It is a diff of their surroundings.


def since_release(old: ReleaseTables, new: ReleaseTables, before: Explanation, now: Explanation) -> SinceRelease:
    """`before` and `now` are what each release tells about the same question."""
    nodes = {story.id for told in (before, now) for story in told.nodes if story.id}
    edges = [{story.id for story in told.edges if story.id and story.fate == "kept"} for told in (before, now)]
    ends = {end for release, ids in zip((old, new), edges, strict=True) for end in _ends(release, ids)}
    aliases = _with_aliases((old, new), nodes | ends)
    chosen = {
        "nodes": [sql.one_of(f"{alias}.id", nodes) for alias in "on"],
        "edges": [
            *(sql.one_of(f"{alias}.{end}", nodes) for alias in "on" for end in ENDS),
            *(sql.one_of(f"{alias}.id", ids) for alias, ids in zip("on", edges, strict=True)),
        ],
    }

    def changes(kind: Kind) -> tuple[CauseChanges, ...]:
        with Workspace(new.engine) as space:
            diff = Differences(
                space, kind, *(_only_around(published_graph(release), kind, aliases) for release in (old, new))
            )
            if not diff.causes:
                return ()
            query = f"select j.* from {diff.with_rows(diff.causes)} where {sql.any_of(chosen[kind])}"
            return by_cause(diff, space.keep(query))

    was_in_graph = any(story.fate == "kept" for story in (*before.nodes, *before.edges))
    return SinceRelease((manifest_of(old) or {}).get("version"), was_in_graph, *map(changes, KINDS))


def _ends(release: ReleaseTables, edge_ids: Collection[str]) -> Iterator[str]:
    look = Lookup(release)
    for row in look.select("edges", sql.names(ENDS), look.holding("edges", ["id"], sorted(edge_ids))):
        yield from row


def _with_aliases(releases: Collection[ReleaseTables], ids: set[str]) -> set[str]:
    """The ids, with all that either release rewrote to them or them to. Then both graphs narrow to the same rows."""
    aliases = set(ids)
    for look in map(Lookup, releases if ids else ()):
        for columns in ((end, f"original_{end}") for end in ENDS):
            if all(look.has("edges", name) for name in columns):
                condition = look.holding("edges", columns, sorted(ids))
                rows = look.select("edges", f"distinct {sql.names(columns)}", condition)
                aliases.update(str(value) for row in rows for value in row if value)
        id_columns = ("id", "equivalent_identifiers")
        lists = ", ".join(look.texts("nodes", name) for name in id_columns)
        rows = look.select("nodes", f"unnest(list_concat({lists}))", look.holding("nodes", id_columns, sorted(ids)))
        aliases.update(alias for (alias,) in rows if alias)
    return aliases - {""}


def _only_around(graph: ComparedGraph, kind: Kind, ids: Collection[str]) -> ComparedGraph:
    """The graph with only those of its nodes, or of its edges, that have one of these ids or had it in their source."""
    columns = ("id",) if kind == "nodes" else (*ENDS, *(f"original_{end}" for end in ENDS))

    def rows(table: str, of_kind: Kind) -> ComparedRows:
        compared = graph.rows(table, of_kind)
        condition = sql.any_of(sql.one_of(compared.value(name), sorted(ids)) for name in columns)
        return replace(compared, query=compared.where(condition).query) if table == kind else compared

    return replace(graph, rows=rows)


_FATES: dict[str, Fate] = {
    "singleton_nodes": "singleton",
    "dangling_edges": "dangling",
    "filtered_nodes": "filtered",
    "filtered_edges": "filtered",
}
_MISSING = {"subject": "the subject is no node", "object": "the object is no node", "both": "neither end is a node"}
_SAMPLES = 3
_MOST_NEIGHBOURS = 10
# Each story queries the tables anew.
_MOST_STORIES = 20


def explain(release: ReleaseTables, question: Sequence[str], earlier: ReleaseTables | None = None) -> Explanation:
    """The question is an id, a name or a triple. Raises DataError if neither release knows it."""
    if len(question) not in (1, len(TRIPLE)):
        raise UsageError("Give one id, a name in quotes, or a triple: subject, predicate and object.")
    words = [word.strip().encode(errors="replace").decode() for word in question]
    told = _find(Lookup(release), words)
    if earlier:
        # A name may have belonged to another node then.
        before = _find(Lookup(earlier), [told.matches[0].id] if told.matches else words)
        told = replace(told, previous=since_release(earlier, release, before, told))
    if not told.is_empty or (told.previous and told.previous.was_in_graph):
        return told
    why = "nothing has that id, name or synonym" if len(words) == 1 else "no edge has or had that triple"
    advice = "Check its spelling, or give it as its source does."
    if len(words) == 1 and (prefixed := _with_a_prefix(release, words[0])):
        advice = f"Did you mean {' or '.join(prefixed)}?"
    elif len(words) == 1 and _derives_edge_ids(release):
        advice = "Check its spelling. If it is an edge's, give the triple: `edge_ids: derive` discards a source's ids."
    raise DataError(f"'{told.id}' is not in {release.location}: {why}. {advice}")


def _with_a_prefix(release: ReleaseTables, local_id: str) -> list[str]:
    """A few nodes' ids that end in it. A lab's table has its ids without the prefix that the graph gives them."""
    ends_in_it = f"ends_with(cast(id as text), {sql.text(f':{local_id}')})"
    rows = Lookup(release).select("nodes", "id", ends_in_it, "order by 1 limit 3") if "nodes" in release.tables else []
    return [identifier for (identifier,) in rows]


def _derives_edge_ids(release: ReleaseTables) -> bool:
    with suppress(LookupError, TypeError, AttributeError):
        settings = (manifest_of(release) or {})["settings"]
        return any(
            (source.get("edge_ids") or settings.get("edge_ids")) == "derive" for source in settings["sources"].values()
        )
    return False


def _find(look: Lookup, words: Sequence[str]) -> Explanation:
    if len(words) == len(TRIPLE):
        return _find_triple(look, *words)
    told = _find_id(look, words[0])
    if not told.edges and all(story.fate == "missing" for story in told.nodes):
        told = _with_named(look, told)
    return _find_triple(look, *parts) if told.is_empty and len(parts := words[0].split()) == len(TRIPLE) else told


def _find_id(look: Lookup, wanted: str) -> Explanation:
    edges, rejected = _edges_with_id(look, wanted), _rejections(look, wanted)
    # An edge's id is seldom a node's too, and the search through all edges' ends is the slow one.
    nodes = [_node_story(look, node, wanted) for node in canonical_ids(look, wanted, not edges)[:_MOST_STORIES]]
    if not (nodes or edges) and (spelling := respelt(look, wanted)):
        stories = (_node_story(look, node, spelling) for node in canonical_ids(look, spelling, True)[:1])
        step = Step(wanted, spelling, "respelt")
        nodes = [replace(story, mappings_followed=(step, *story.mappings_followed)) for story in stories]
    return Explanation(wanted, nodes, edges, rejected)


def _with_named(look: Lookup, told: Explanation) -> Explanation:
    """Adds the nodes whose name was asked for, and the story of the best."""
    rows = look.release.engine.rows(f"{nodes_named(look, told.id, NODE_TABLES)} limit {LISTED}")
    matches = [Match(*row) for row in rows]
    stories = [_node_story(look, match.id, match.id) for match in matches[:1]]
    return replace(told, nodes=[*stories, *told.nodes], matches=matches)


def _find_triple(look: Lookup, subject: str, predicate: str, target: str) -> Explanation:
    """Each end may be any id of its node, and the predicate may lack `biolink:`."""

    def spellings(end: str) -> list[str]:
        return [end, *(canonical_ids(look, end, True) or canonical_ids(look, respelt(look, end) or end, True))]

    subjects, objects, predicates = spellings(subject), spellings(target), [predicate, f"biolink:{predicate}"]

    def with_triple(table: str) -> list[Record]:
        def holds(**columns: Sequence[str]) -> str:
            return " and ".join(look.holding(table, [name], values) for name, values in columns.items())

        as_given = holds(subject=subjects, predicate=predicates, object=objects)
        inverted = holds(subject=objects, original_predicate=predicates, object=subjects)
        return look.records(table, sql.any_of([as_given, inverted]))

    edges = _edge_stories(look, with_triple)
    return Explanation(f"{subject} {predicate} {target}", [], edges, _rejections(look, subject, target))


def _node_story(look: Lookup, canonical: str, asked: str) -> Story:
    candidates = ((table, record) for table in NODE_TABLES for record in look.matching(table, ["id"], canonical))
    table, record = next(candidates, ("", None))
    story = _story(look, "nodes", table, record) if record else Story(canonical, "missing")
    trails = Trails(look, canonical)
    followed = trails.path(asked)
    return replace(
        story,
        mappings_followed=followed,
        other_mappings=tuple(step for step in trails.steps if step not in followed),
        mappings_refused=trails.not_applied("mapping_conflicts", asked),
        mappings_unused=trails.not_applied("unused_mappings", asked),
        edges=_edges_of(look, canonical),
    )


def _edges_of(look: Lookup, node: str) -> NodeEdges:
    lost = []
    for table, column in (("dangling_edges", "_missing"), ("filtered_edges", "_filter")):
        touching, why = look.holding(table, ENDS, [node]), column if look.has(table, column) else sql.NULL_TEXT
        for value, rows in look.select(table, f"{why}, count(*)", touching, "group by 1 order by 2 desc, 1"):
            chosen = f"{touching} and {why} = {sql.text(value)}" if value else touching
            samples = tuple(_origin("edges", sample) for sample in look.records(table, chosen, _SAMPLES))
            lost.append(LostEdges(_FATES[table], removal_reason(table, {column: value}) or "", rows, samples))
    dangling, filtered = (sum(group.rows for group in lost if group.fate == fate) for fate in ("dangling", "filtered"))
    kept = look.count("edges", look.holding("edges", ENDS, [node]))
    return NodeEdges(kept, dangling, filtered, tuple(lost), tuple(_neighbours(look, node) if kept else ()))


def _neighbours(look: Lookup, node: str) -> Iterator[Neighbours]:
    groups = look.release.engine.rows(f"""
        select predicate, direction, negated, count(*), list((id, name, sources) order by name, id)[:{_MOST_NEIGHBOURS}]
        from ({neighbours_of(look, node)}) group by 1, 2, 3 order by 1, 2 desc, 3""")
    for predicate, direction, negated, count, listed in groups:
        samples = tuple(Neighbour(identifier, name, tuple(sources)) for identifier, name, sources in listed)
        yield Neighbours(predicate, direction, negated, count, samples)


def _edges_with_id(look: Lookup, identifier: str) -> list[Story]:
    def with_id(table: str) -> list[Record]:
        return [record for column in ("id", "original_id") for record in look.matching(table, [column], identifier)]

    return _edge_stories(look, with_id)


def _edge_stories(look: Lookup, records_in: Callable[[str], list[Record]]) -> list[Story]:
    """Of the edges that a search of each table finds, and of those that the rows which it finds merged into."""
    records = [(table, record) for table in EDGE_TABLES for record in records_in(table)]
    merged_into = {row.get("_merged_into") for row in records_in("duplicate_edges")}
    merged_into -= {None, *(record.get("id") for table, record in records if table == "edges")}
    if merged_into:
        records += [("edges", record) for record in look.matching("edges", ["id"], *map(str, merged_into))]
    distinct = {(table, *record.values()): (table, record) for table, record in records}
    return [_edge_story(look, table, record) for table, record in list(distinct.values())[:_MOST_STORIES]]


def _edge_story(look: Lookup, table: str, record: Record) -> Story:
    rows = _members(look, "edges", table, record) or [record]
    followed, refused, unused = [], [], list[Refusal]()
    for end in ENDS:
        trails = Trails(look, record[end])
        # An edge that was inverted keeps its `original_*` ends as its source wrote them.
        originals = (row.get(f"original_{mirror(end) if _is_inverted(row) else end}") for row in rows)
        written = [identifier for identifier in dict.fromkeys(originals) if identifier]
        steps = [step for identifier in written for step in trails.path(identifier)]
        passed = {record[end], *(step.from_id for step in steps)}
        followed += steps
        refused += [refusal for refusal in trails.not_applied("mapping_conflicts") if refusal.object_id in passed]
        if table == "dangling_edges" and record.get("_missing") in (end, "both"):
            unused += trails.not_applied("unused_mappings")
    story = _story(look, "edges", table, record)
    return replace(
        story,
        mappings_followed=tuple(dict.fromkeys(followed)),
        mappings_refused=tuple(dict.fromkeys(refused)),
        mappings_unused=tuple(dict.fromkeys(unused)),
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
        removal_reason(table, record),
        count,
        tuple(origins),
        tuple(field for field in fields if field.values or field.lost),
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


def removal_reason(table: str, record: Record) -> str | None:
    if table == "dangling_edges":
        return _MISSING.get(record.get("_missing") or "", "an end is no node")
    if table == "singleton_nodes":
        return "it has no edge, and singletons are removed"
    return f"the filter '{record.get('_filter')}'" if table in _FATES else None


def _is_inverted(row: Record) -> bool:
    former = biolink.PREDICATES.get(row.get("original_predicate") or "")
    return former is not None and former.inverse == row["predicate"]


def _origin(kind: Kind, row: Record) -> RowOrigin:
    written = (row["_former_id"] or row["id"]) if "_former_id" in row else None
    if kind == "edges":
        subject, target = (row.get(f"original_{end}") or row[end] for end in ENDS)
        written = f"{subject} {row['original_predicate' if _is_inverted(row) else 'predicate']} {target}"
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


def _rejections(look: Lookup, *ids: str) -> list[Rejection]:
    """The rejected rows that have all these ids as values."""
    quoted = (sql.text(":" + json.dumps(identifier, ensure_ascii=False)) for identifier in ids)
    return [
        Rejection(RowOrigin(row["source"], row["file"], row["line"]), row["reason"], row["content"])
        for row in look.records("rejected_rows", " and ".join(f"contains(content, {pattern})" for pattern in quoted))
    ]
