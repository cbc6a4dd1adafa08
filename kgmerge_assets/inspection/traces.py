"""What the other release did with a row that only one release has in its graph.

A *trace* is the other release's record of such a row, in one of its tables of removed rows. It has the row's `__n`,
then `TRACE`: the outcome (a key of `CAUSES`), a detail, where the record was read, and an edge's triple there.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.inspection.changes import Change
from kgmerge_assets.inspection.compared_graph import ComparedGraph, ComparedRows
from kgmerge_assets.inspection.matching import key_values
from kgmerge_assets.inspection.row_content import Content, hashed
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS, TRIPLE
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity.ambiguity import ambiguity_notes

TRACE = ("__outcome", "__detail", "_source", "_file", "_line", *(f"__{name}" for name in TRIPLE))
# The table that shows each outcome. Where several do, the first counts.
TABLES = {
    "nodes": {"filtered": "filtered_nodes", "singleton": "singleton_nodes", "merged": "nodes"},
    "edges": {"filtered": "filtered_edges", "dangling": "dangling_edges", "merged": "duplicate_edges"},
}


def trace_columns(rows: Rows, outcome: str, detail: str = "__detail") -> str:
    """The select list of `TRACE`, for rows of the table that shows an outcome."""
    values = (sql.text(outcome), detail, "_source", "_file", "_line", *map(rows.value, TRIPLE))
    return sql.select_list(dict(zip(TRACE, values, strict=True)))


def exact_traces(rows: Rows, content: Content, other: ComparedGraph) -> Query:
    """The best trace of each of these rows that the other release still read as the same node or statement."""
    traces = []
    for rank, (outcome, table) in enumerate(TABLES[content.kind].items()):
        records: Rows = other.rows(table, content.kind)
        if content.kind == "nodes":
            keys = _node_keys(rows), _node_keys(records)
            trace = trace_columns(Rows.none(()), outcome, records.value("id") if outcome == "merged" else "__detail")
        else:
            records = content.comparable(records)
            keys = _edge_keys(rows, content, outcome), _edge_keys(records, content, outcome)
            trace = trace_columns(records, outcome)
        ours = f"select __n, _source, _file, _line, unnest(list_distinct({keys[0]})) as __key from {rows.relation} as t"
        theirs = f"select {trace}, unnest(list_distinct({keys[1]})) as __key from {records.relation} as t"
        traces.append(f"select {rank} as __rank, * from ({_paired(ours, theirs)}) as t")
    return f"""
        with candidates as ({sql.union(traces)})
        select __n, {sql.names(TRACE)} from candidates
        qualify row_number() over (
            partition by __n order by __rank, is_fallback, __detail, _source, _file, _line) = 1"""


def copy_traces(rows: Rows, content: Content, other: ComparedGraph) -> Query:
    """A trace for each copy among these edges, if the other release has the same row at another match only."""
    in_sources = f"_source in (select _source from {rows.relation} as t)"
    tables = (_where_written(other.rows(name, "edges"), in_sources) for name in ("edges", "duplicate_edges"))

    def keyed(graph_rows: Rows) -> Query:
        keys = key_values(graph_rows, content)
        values = sql.select_list({name: keys[name] for name in ("__written", "__rest", "__ids")})
        return f"select *, {values} from {graph_rows.relation} as t"

    return f"""
        with ours as ({keyed(rows)}),
        theirs as ({sql.union(keyed(content.comparable(table)) for table in tables)})
        select __n, {trace_columns(Rows.none(()), "copied", sql.NULL_TEXT)} from ours as t
        semi join theirs as f
            on f._source = t._source and f.__written = t.__written and f.__rest = t.__rest and f.__ids <> t.__ids
        anti join theirs as same on same.__written = t.__written and same.__rest = t.__rest and same.__ids = t.__ids"""


def without_merged_copies(traces: Relation, rows: Rows, own: ComparedGraph) -> Query:
    """The traces, but for those of a copy that lead to another copy of its row, which it never merged with."""
    ambiguous = f"(select lower(id) from ({ambiguity_notes(own.conflicts)}) as t)"
    has_other_match = sql.any_of(f"lower(t.original_{end}) in {ambiguous} and f.__{end} <> t.{end}" for end in ENDS)
    return f"""
        with of_other_copies as (
            select f.__n from {traces} as f join {rows.relation} as t on t.__n = f.__n
            where f.__outcome = 'merged' and {has_other_match})
        select f.* from {traces} as f anti join of_other_copies as c on c.__n = f.__n"""


def _paired(ours: Query, theirs: Query) -> Query:
    """A source's nth row with a key gets its nth record with that key, and as a fallback any source's first.

    Joining on the key alone would take quadratic time where many rows have one triple.
    """
    occurrence = "row_number() over (partition by __key, _source order by _file, _line) as __occurrence"
    return f"""
        with ours as (select *, {occurrence} from ({ours}) as t),
        related as (select f.* from ({theirs}) as f semi join ours as t on t.__key = f.__key),
        theirs as (
            select *, {occurrence},
                row_number() over (partition by __key order by __detail, _source, _file, _line) as __overall
            from related),
        fallbacks as (select * from theirs where __overall = 1)
        select t.__n, false as is_fallback, {sql.names(TRACE, "f")} from ours as t
        join theirs as f on f.__key = t.__key and f._source = t._source and f.__occurrence = t.__occurrence
        union all select t.__n, true, {sql.names(TRACE, "f")} from ours as t
        join fallbacks as f on f.__key = t.__key"""


def _node_keys(nodes: Rows) -> str:
    """A node is found by any id that it has or had."""
    ids = f"{nodes.value('id')}, __former, {nodes.value('equivalent_identifiers')}"
    return sql.items(f"concat_ws({sql.SEPARATOR}, {ids})")


def _edge_keys(edges: Rows, content: Content, outcome: str) -> str:
    """An edge is found by its ends, as they stand or as written. Only dangling does not depend on its other values."""
    keys = key_values(edges, content)
    rest = hashed(["predicate"]) if outcome == "dangling" else keys["__merge_key"]
    return f"[hash({keys['__ids']}, {rest}), hash({keys['__written']}, {rest})]"


# Traces of rows that were edited in their source, and so dangle, merge, or are filtered or rejected in one release.
#
# Such a row is no longer the same statement. It is paired with a record of its source that only the other release has,
# if the two share a key: an id, most of a triple, or their unchanged neighbours. A key pairs nothing unless it fits as
# many rows as records.


# What each key is made of, strongest first.
_PAIRING_KEYS = {
    "id": ("id",),
    "triple": TRIPLE,
    "ends": ENDS,
    **{f"values and {end}": ("rest", end) for end in ENDS},
    **{f"place and {end}": ("place", end) for end in ENDS},
    **{f"predicate and {end}": ("predicate", end) for end in ENDS},
    "name": ("name",),
    "place": ("place",),
}
_FIELDS = ("id", "name", *TRIPLE, "rest")
# A record with an id of its own is another row, unless that id or its whole triple says otherwise.
_DESPITE_AN_ID = ("id", "triple")
_OF_EDITS = ("id", "triple", "ends", *(f"{part} and {end}" for part in ("place", "values") for end in ENDS))
# Little is known of a rejected row, so any key may pair it. A row can become a duplicate without any edit, so a merged
# row needs one of the strongest keys.
_ACCEPTED = {"rejected": tuple(_PAIRING_KEYS), "dangling": _OF_EDITS, "filtered": _OF_EDITS, "merged": _OF_EDITS[:5]}
_CELL = r'([^\t,"]+)'
_TRIPLE_IN_LINE = sql.text(rf"{_CELL}[\t,](biolink:[a-z_]+)[\t,]{_CELL}")


def edited_traces(
    space: Workspace,
    rows: Rows,
    content: Content,
    graphs: tuple[ComparedGraph, ComparedGraph],
    traced: Relation,
    with_neighbours: Callable[[Relation, ComparedGraph], Relation],
) -> Query | None:
    """At most one trace for each of these rows of the first graph, and one row for each trace.

    `traced` has the exact traces. The result is None if there is nothing to pair the rows with.
    """
    queries = dict(_new_records(space, rows, content, graphs, traced))
    if not queries or not space.count(records := space.keep(sql.union(queries.values()))):
        return None
    records = with_neighbours(records, graphs[1])
    kept = space.keep(
        sql.union(
            _pairing_keys(records.where(f"__outcome = {sql.text(outcome)}"), sql.names(TRACE), outcome)
            for outcome in queries
        )
    )
    candidates = space.keep(f"""
        select __n, _source, _file, _line, {_fields(rows, content)} from {rows.relation} as t
        where _source in (select _source from {kept})""")
    keys = _pairing_keys(with_neighbours(candidates, graphs[0]), "__n")
    numbering = """row_number() over (partition by _source, __key order by _file, _line) as occurrence,
        count(*) over (partition by _source, __key) as sharing"""
    return f"""
        with row_keys as ({keys}),
        shared as (select o.* from row_keys as o semi join {kept} as r on r.__key = o.__key),
        ours as (select *, {numbering} from shared),
        theirs as (select *, {numbering} from {kept}),
        best_records as (
            select o.__n, o.strength, {sql.names(TRACE, "r")} from ours as o join theirs as r
                on r._source = o._source and r.__key = o.__key and r.occurrence = o.occurrence and r.sharing = o.sharing
            qualify row_number() over (partition by o.__n order by o.strength, r._file, r._line) = 1)
        select __n, {sql.names(TRACE)} from best_records
        qualify row_number() over (partition by _source, _file, _line order by strength, __n) = 1"""


def _pairing_keys(rows: Relation, kept: str, outcome: str | None = None) -> Query:
    """A row for each key of each of these rows, which have the `_FIELDS`. A record's outcome limits its keys."""

    def key_text(name: str, fields: Sequence[str]) -> str:
        parts = ("__neighbours" if field == "place" else f"f_{field}" for field in fields)
        text = " || chr(30) || ".join([sql.text(name), *parts])
        return text if not outcome or name in _DESPITE_AN_ID else sql.case([("not has_id", text)])

    # Each key is first tried among the rows that lie between the same neighbours.
    variants = [
        (name, variant)
        for name, fields in _PAIRING_KEYS.items()
        for variant in ([fields] if "place" in fields else [("place", *fields), fields])
    ]
    cells = ", ".join(
        f"{{'strength': {strength}, '__key': {key_text(name, fields)}}}"
        for strength, (name, fields) in enumerate(variants)
        if not outcome or name in _ACCEPTED[outcome]
    )
    kept = kept if outcome else f"{kept}, _source, _file, _line"
    return f"""
        with cells as (select {kept}, unnest([{cells}]) as cell from {rows} as t)
        select {kept}, t.cell.strength as strength, t.cell.__key as __key
        from cells as t where t.cell.__key is not null"""


def _written(rows: Rows, column: str) -> str:
    """A column as the source wrote it."""
    return f"coalesce({rows.value(f'original_{column}')}, {rows.value(column)})"


def _fields(rows: Rows, content: Content) -> str:
    if content.kind == "nodes":
        return _as_fields({"id": "id", "name": rows.value("name")}, "true")
    values = {name: _written(rows, name) for name in ("id", *ENDS)}
    values |= {"predicate": "predicate", "rest": f"cast({content.beside_ids()} as text)"}
    return _as_fields(values, f"{rows.value('id')} is not null")


def _as_fields(values: Mapping[str, str], has_id: str) -> str:
    return sql.select_list({f"f_{name}": values.get(name, sql.NULL_TEXT) for name in _FIELDS} | {"has_id": has_id})


def _new_records(
    space: Workspace, rows: Rows, content: Content, graphs: tuple[ComparedGraph, ComparedGraph], traced: Relation
) -> Iterator[tuple[str, Query]]:
    """By outcome, the records that only the other release has, with `TRACE` and `_FIELDS`."""
    own, other = graphs
    in_sources = f"_source in (select _source from {rows.relation} as t)"
    if space.engine.rows(f"select 1 from ({other.rejected}) as t limit 1"):
        yield "rejected", _newly_rejected(content, own, other, in_sources)
    if content.kind == "nodes":
        return
    # Most records have nothing in common with these rows, and are left out before their values are hashed.
    related = sql.any_of(
        f"__written_{name} in (select {_written(rows, name)} from {rows.relation} as t)" for name in ("id", *ENDS)
    )
    for outcome, table in TABLES["edges"].items():
        theirs = _where_written(other.rows(table, "edges"), f"{in_sources} and {related}")
        if not space.count(relation := space.keep(theirs.query)):
            continue
        theirs = replace(theirs, query=relation.query)
        same_subject = f"__written_subject in (select {_written(theirs, 'subject')} from {theirs.relation} as t)"
        ours = _where_written(own.rows(table, "edges"), same_subject)
        new, old = (
            f"select {trace_columns(records, outcome)}, {_fields(records, content)} from {records.relation} as t"
            for records in map(content.comparable, (theirs, ours))
        )
        same = " and ".join(f"o.{name} = n.{name}" for name in ("_source", "f_subject", "f_object", "f_rest"))
        explained = " and ".join(f"e.__{name} = n.__{name}" for name in TRIPLE)
        query = f"""
            with new_records as ({new}),
            old_records as ({old})
            select n.* from new_records as n anti join old_records as o on {same}
            anti join {traced} as e on {explained}"""
        yield outcome, query


def _where_written(rows: ComparedRows, condition: str) -> ComparedRows:
    """The condition may read `__written_id`, `__written_subject` and `__written_object`."""
    written = sql.select_list({f"__written_{name}": _written(rows, name) for name in ("id", *ENDS)})
    query = f"""
        with as_written as (select *, {written} from {rows.relation} as t)
        select * from as_written where {condition}"""
    return replace(rows, query=query)


def _newly_rejected(content: Content, own: ComparedGraph, other: ComparedGraph, in_sources: str) -> Query:
    """A rejected row's content is a JSON object, or the text of a line that could not be parsed."""

    def of_json(name: str) -> str:
        return extracted(sql.text(f'"{name}" *: *"([^"]*)"'), 1)

    def extracted(pattern: str, group: int) -> str:
        return f"nullif(regexp_extract(content, {pattern}, {group}), '')"

    values = {"id": f"coalesce({of_json('id')}, {extracted(sql.text(f'^#? ?{_CELL}'), 1)})"}
    if content.kind == "nodes":
        values["name"] = of_json("name")
    else:
        values |= {
            name: f"coalesce({of_json(name)}, {extracted(_TRIPLE_IN_LINE, group)})"
            for group, name in enumerate(TRIPLE, 1)
        }
    fields = _as_fields(values, f"{of_json('id')} is not null")
    return f"""
        with rejected_there as ({other.rejected}),
        rejected_here as ({own.rejected}),
        newly_rejected as (
            select n.source as _source, n.file as _file, n.line as _line, n.reason, n.content from rejected_there as n
            anti join rejected_here as o on o.source = n.source and o.kind = n.kind and o.content = n.content
            where n.kind = {sql.text(content.kind)})
        select {trace_columns(Rows.none(()), "rejected", "reason")}, {fields} from newly_rejected where {in_sources}"""


# Naming the change to the mappings that remapped a row, or left an edge without a node.


def with_missing_ends(traces: Relation, change: Change, own: ComparedGraph, other: ComparedGraph) -> Query:
    """The traces, with a sentence on the missing end as the detail of each edge that dangles in `other`."""
    lacks = {end: f"t.__outcome = 'dangling' and t.__detail in ('{end}', 'both')" for end in ENDS}
    ids = sql.union(f"select __{end} as id from {traces} as t where {lacks[end]}" for end in ENDS)
    # The missing id is ambiguous, no longer maps to a node, came from a new mapping, or from an old one.
    is_old = change == "removed"
    notes = _best(
        ambiguity_notes(other.conflicts),
        _notes(ids, own, other, "object_id", is_old=is_old),
        _notes(ids, other, own, "subject_id", is_old=not is_old),
        _notes(ids, own, other, "subject_id", is_old=is_old),
    )
    verb = "is" if is_old else "was"
    sentences = (
        sql.case([(lacks[end], f"concat('the {end} ', t.__{end}, ' {verb} no node', ': ' || {end}_note.note)")])
        for end in ENDS
    )
    values = {name: f"t.{name}" for name in TRACE}
    values["__detail"] = f"coalesce(nullif(concat_ws('; ', {', '.join(sentences)}), ''), t.__detail)"
    joins = " ".join(f"left join notes as {end}_note on {end}_note.id = t.__{end}" for end in ENDS)
    return f"with notes as ({notes}) select t.__n, {sql.select_list(values)} from {traces} as t {joins}"


def remapping_notes(ids: Query, old: ComparedGraph, new: ComparedGraph) -> Query:
    """A `note` for each `__n` of a query, if the mappings differ on an `id` that the query gives it."""
    notes = _best(_notes(ids, new, old, "object_id", is_old=False), _notes(ids, old, new, "object_id", is_old=True))
    return f"""
        with row_ids as ({ids}),
        id_notes as ({notes})
        select i.__n, min(m.note) as note from row_ids as i join id_notes as m on m.id = i.id group by 1"""


def known_ids(rows: Rows, content: Content) -> Query:
    """Each row's `__n`, beside each `id` that it has or that its source wrote."""
    former = ["equivalent_identifiers"] if content.kind == "nodes" else [f"original_{end}" for end in ENDS]
    ids = f"concat_ws({sql.SEPARATOR}, __former, {', '.join(map(rows.value, (*content.ids, *former)))})"
    return f"select __n, unnest({sql.items(ids)}) as id from {rows.relation} as t"


def _notes(ids: Query, graph: ComparedGraph, rival: ComparedGraph, column: str, *, is_old: bool) -> Query:
    """An `id` and a `note` for each mapping that one graph has and its rival lacks, whose column is one of the ids."""
    does = "' no longer maps '" if is_old else "', line ' || cast(m.line as text), ' now maps '"
    return f"""
        with wanted as not materialized ({ids}),
        ours as (select m.* from ({graph.mappings}) as m semi join wanted as i on i.id = m.{column}),
        theirs as (select m.* from ({rival.mappings}) as m semi join wanted as i on i.id = m.{column})
        select m.{column} as id,
            concat(coalesce(m.file, 'a mapping'), {does}, m.object_id, ' to ', m.subject_id) as note
        from ours as m anti join theirs as r on r.object_id = m.object_id and r.subject_id = m.subject_id"""


def _best(*notes: Query) -> Query:
    """One note for each id, from the first query that has any."""
    ranked = (f"select *, {rank} as rank from ({query}) as t" for rank, query in enumerate(notes))
    return f"""
        with ranked as ({sql.union(ranked)})
        select id, note from ranked qualify row_number() over (partition by id order by rank, note) = 1"""
