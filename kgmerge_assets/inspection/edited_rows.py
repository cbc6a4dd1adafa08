"""Traces of rows that were edited in their source, and so dangle, merge, or are filtered or rejected in one release.

Such a row is no longer the same statement. It is paired, within its source, with a record that only the other release
has and that shares a *clue* with it: its id, or for a record without an id most of its triple, or its
unchanged neighbours. Where a clue fits more rows than records, or fewer, it pairs none.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.inspection.compared_graph import ComparedGraph, ComparedRows
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.inspection.fates import TABLES, TRACE, trace_columns
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS, TRIPLE

# What each clue is made of, strongest first.
_CLUES = {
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
# A rejected row's values are unknown, so less must do. An unedited row can become a duplicate, so that needs more.
_ACCEPTED = {"rejected": tuple(_CLUES), "dangling": _OF_EDITS, "filtered": _OF_EDITS, "merged": _OF_EDITS[:5]}
_CELL = r'([^\t,"]+)'
_TRIPLE_IN_LINE = sql.text(rf"{_CELL}[\t,](biolink:[a-z_]+)[\t,]{_CELL}")


def edited_traces(
    space: Workspace,
    rows: Rows,
    content: Content,
    graphs: tuple[ComparedGraph, ComparedGraph],
    traced: str,
    with_neighbours: Callable[[str, ComparedGraph], str],
) -> str | None:
    """At most one trace for each of these rows of the first graph, and one row for each trace.

    `traced` is the relation of the exact traces. The result is None if there is nothing to pair the rows with.
    """
    queries = dict(_new_records(space, rows, content, graphs, traced))
    if not queries or not space.count(records := space.keep(sql.union(queries.values()))):
        return None
    records = with_neighbours(records, graphs[1])
    kept = space.keep(
        sql.union(
            _clues(f"select * from {records} where __fate = {sql.text(fate)}", sql.names(TRACE), fate)
            for fate in queries
        )
    )
    theirs = f"select * from {kept}"
    candidates = space.keep(f"""
        select __n, _source, _file, _line, {_fields(rows, content)} from ({rows.query}) as t
        where _source in (select _source from {kept})""")
    clues = _clues(f"select * from {with_neighbours(candidates, graphs[0])}", "__n")
    ours = f"select o.* from ({clues}) as o semi join {kept} as r on r.clue = o.clue"

    def numbered(clues: str) -> str:
        return f"""
            select *, row_number() over (partition by _source, clue order by _file, _line) as occurrence,
                count(*) over (partition by _source, clue) as sharing
            from ({clues}) as t"""

    best_record = f"""
        select o.__n, o.strength, {sql.names(TRACE, "r")} from ({numbered(ours)}) as o join ({numbered(theirs)}) as r
            on r._source = o._source and r.clue = o.clue and r.occurrence = o.occurrence and r.sharing = o.sharing
        qualify row_number() over (partition by o.__n order by o.strength, r._file, r._line) = 1"""
    return f"""
        select __n, {sql.names(TRACE)} from ({best_record}) as t
        qualify row_number() over (partition by _source, _file, _line order by strength, __n) = 1"""


def _clues(query: str, kept: str, fate: str | None = None) -> str:
    """A row for each clue of each row of a query, which has the `_FIELDS`. Records of a fate give only some."""

    def clue(name: str, fields: Sequence[str]) -> str:
        parts = ("__neighbours" if field == "place" else f"f_{field}" for field in fields)
        text = " || chr(30) || ".join([sql.text(name), *parts])
        return text if not fate or name in _DESPITE_AN_ID else sql.case([("not has_id", text)])

    # Each clue is first tried among the rows that lie between the same neighbours.
    variants = [
        (name, each)
        for name, fields in _CLUES.items()
        for each in ([fields] if "place" in fields else [("place", *fields), fields])
    ]
    cells = ", ".join(
        f"{{'strength': {strength}, 'clue': {clue(name, fields)}}}"
        for strength, (name, fields) in enumerate(variants)
        if not fate or name in _ACCEPTED[fate]
    )
    kept = kept if fate else f"{kept}, _source, _file, _line"
    return f"""
        select {kept}, t.cell.strength as strength, t.cell.clue as clue
        from (select {kept}, unnest([{cells}]) as cell from ({query}) as t) as t where t.cell.clue is not null"""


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
    space: Workspace, rows: Rows, content: Content, graphs: tuple[ComparedGraph, ComparedGraph], traced: str
) -> Iterator[tuple[str, str]]:
    """By fate, a query of the records that only the other release has, with `TRACE` and the `_FIELDS`."""
    own, other = graphs
    in_sources = f"_source in (select _source from ({rows.query}) as t)"
    if space.engine.rows(f"select 1 from ({other.rejected}) as t limit 1"):
        yield "rejected", _newly_rejected(content, own, other, in_sources)
    if content.kind == "nodes":
        return
    # Most records have nothing in common with these rows, and are left out before their values are hashed.
    related = sql.any_of(
        f"__written_{name} in (select {_written(rows, name)} from ({rows.query}) as t)" for name in ("id", *ENDS)
    )
    for fate, table in TABLES["edges"].items():
        theirs = _narrowed(other.rows(table, "edges"), f"{in_sources} and {related}")
        if not space.count(relation := space.keep(theirs.query)):
            continue
        theirs = replace(theirs, query=f"select * from {relation}")
        same_subject = f"__written_subject in (select {_written(theirs, 'subject')} from ({theirs.query}) as t)"
        ours = _narrowed(own.rows(table, "edges"), same_subject)
        new, old = (
            f"select {trace_columns(each, fate)}, {_fields(each, content)} from ({each.query}) as t"
            for each in map(content.comparable, (theirs, ours))
        )
        same = " and ".join(f"o.{name} = n.{name}" for name in ("_source", "f_subject", "f_object", "f_rest"))
        explained = " and ".join(f"e.__{name} = n.__{name}" for name in TRIPLE)
        unknown = f"select n.* from ({new}) as n anti join ({old}) as o on {same}"
        yield fate, f"{unknown} anti join {traced} as e on {explained}"


def _narrowed(rows: ComparedRows, condition: str) -> ComparedRows:
    """The condition may read `__written_id`, `__written_subject` and `__written_object`."""
    written = sql.select_list({f"__written_{name}": _written(rows, name) for name in ("id", *ENDS)})
    return replace(rows, query=f"select * from (select *, {written} from ({rows.query}) as t) as t where {condition}")


def _newly_rejected(content: Content, own: ComparedGraph, other: ComparedGraph, in_sources: str) -> str:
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
    rejected = f"""
        select n.source as _source, n.file as _file, n.line as _line, n.reason, n.content from ({other.rejected}) as n
        anti join ({own.rejected}) as o on o.source = n.source and o.kind = n.kind and o.content = n.content
        where n.kind = {sql.text(content.kind)}"""
    fields = _as_fields(values, f"{of_json('id')} is not null")
    trace = trace_columns(Rows.none(()), "rejected", "reason")
    return f"select {trace}, {fields} from ({rejected}) as t where {in_sources}"
