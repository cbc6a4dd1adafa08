"""One of the two graphs of a diff, with its tables of removed rows, as rows of text."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from kgmerge_assets.inspection.opening import PublishedTable, ReleaseTables
from kgmerge_assets.model import slots, sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import (
    KINDS,
    Column,
    Kind,
    Schema,
    is_bookkeeping,
)
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import item_texts, single_text, unmarked

# `__former` is the id that the source gave a row of a merged node, if it was mapped.
LOCATION = {"_source": "text", "_file": "text", "_line": "bigint", "__detail": "text", "__former": "text"}
# The bookkeeping column of a table of removed rows that says more about why it was removed.
DETAILS = ("_filter", "_missing", "_merged_into")
MAPPINGS = {"object_id": "text", "subject_id": "text", "file": "text", "line": "bigint"}
CONFLICTS = {"object_id": "text", "reason": "text", "detail": "text"}
REJECTED = {"source": "text", "kind": "text", "file": "text", "line": "bigint", "reason": "text", "content": "text"}


@dataclass(frozen=True)
class ComparedRows(Rows):
    """Rows with the columns of `LOCATION` in place of `_row`. Arrays become stored lists only when asked for."""

    # In lower case.
    arrays: frozenset[str] = frozenset()

    def value(self, column: str, table: str = "") -> str:
        value = super().value(column, table)
        return f"nullif({sql.stored(value)}, '')" if column.lower() in self.arrays else value

    def items(self, column: str) -> str:
        return sql.name(column) if column.lower() in self.arrays else sql.items(self.value(column))


@dataclass(frozen=True)
class ComparedGraph:
    """`rows` gives the rows of a release table, from its name and kind."""

    columns: Mapping[Kind, Schema]
    rows: Callable[[str, Kind], ComparedRows]
    # Queries with the columns of `MAPPINGS`, of `CONFLICTS` and of `REJECTED`.
    mappings: Query
    conflicts: Query
    rejected: Query
    # Columns that the tool which made it has overwritten, or does not write.
    uncompared: frozenset[str] = frozenset()
    is_plain: bool = False
    # The only edges that may differ from the other graph's, if that is known.
    differing_edges: ComparedRows | None = None

    def candidates(self, kind: Kind) -> ComparedRows:
        """The nodes or edges that the other graph may lack."""
        return self.differing_edges if kind == "edges" and self.differing_edges else self.rows(kind, kind)


def no_rows() -> ComparedRows:
    return ComparedRows(sql.empty(LOCATION), ())


def published_graph(release: ReleaseTables, sources: Mapping[Kind, Collection[str]] | None = None) -> ComparedGraph:
    """A kgmerge release or a koza database; or only some sources' rows of a release."""

    def rows(name: str, kind: Kind) -> ComparedRows:
        if name not in release.tables or (sources and not sources[kind]):
            return no_rows()
        return _as_text(release.tables[name], sql.one_of("_source", sources[kind]) if sources else "true")

    return ComparedGraph(
        {kind: _data_columns(release.tables[kind]) if kind in release.tables else {} for kind in KINDS},
        rows,
        _with_columns(release.tables.get("mappings"), MAPPINGS),
        _with_columns(release.tables.get("mapping_conflicts"), CONFLICTS),
        _with_columns(release.tables.get("rejected_rows"), REJECTED),
        frozenset(_uncompared(release)),
        release.is_plain,
    )


def _uncompared(release: ReleaseTables) -> Iterator[str]:
    if not release.info:
        # koza overwrites it with the file's name.
        yield "provided_by"
    if not release.is_plain:
        return
    if slots.ALL_PRIMARY_SOURCES not in release.tables["edges"].columns:
        yield slots.ALL_PRIMARY_SOURCES
    # kgx 2.6 writes `Graph` into every row of these.
    for kind, name in (("nodes", "provided_by"), ("edges", "knowledge_source")):
        rows = _as_text(release.tables[kind], "true")
        if release.engine.rows(f"select distinct {rows.value(name)} from ({rows.query}) as t limit 2") == [("Graph",)]:
            yield name


def published_edges(release: ReleaseTables, conditions: Iterable[str]) -> ComparedRows:
    """The edges that meet one of the conditions, which must not overlap."""
    first, *others = (_as_text(release.tables["edges"], condition) for condition in conditions)
    return replace(first, query=sql.union(part.query for part in (first, *others)))


def _with_columns(table: PublishedTable | None, columns: Mapping[str, str]) -> Query:
    """A koza database lacks some of these tables and columns."""
    if table is None:
        return sql.empty(columns)
    values = {name: f"cast({name if name in table.columns else 'null'} as {kind})" for name, kind in columns.items()}
    return f"select {sql.select_list(values)} from {table.relation}"


def _data_columns(table: PublishedTable) -> Schema:
    return {name: column for name, column in table.columns.items() if not is_bookkeeping(name)}


def _as_text(table: PublishedTable, condition: str) -> ComparedRows:
    def first_of(*names: str, kind: str = "text") -> str:
        return f"cast({next((name for name in names if name in table.columns), 'null')} as {kind})"

    location = {
        "_source": f"coalesce({first_of('_source', 'file_source')}, '')",
        "_file": first_of("_file"),
        "_line": first_of("_line", kind="bigint"),
        "__detail": first_of(*DETAILS),
        "__former": first_of("_former_id"),
    }
    values = {name: _untyped(sql.name(name), column) for name, column in _data_columns(table).items()}
    query = f"select {sql.select_list(location | values)} from {table.relation} where {condition}"
    return ComparedRows(query, tuple(values), frozenset(name.lower() for name in values if table.columns[name].is_list))


def _untyped(value: str, column: Column) -> str:
    """A typed value as text, or as an array of texts."""

    def as_text(item: str) -> str:
        return f"cast({f'to_json({item})' if column.item == 'json' else item} as text)"

    if not column.is_list:
        return f"nullif({as_text(value)}, '')"
    # A null among numbers keeps its position.
    item = f"coalesce({as_text('x')}, 'null')"
    return value if column.item == "text" else f"list_transform({value}, lambda x: {item})"


def as_published(rows: Rows, columns: Schema) -> Rows:
    """Stored rows with the text that their values have in a release, which is what a diff compares."""

    def text(name: str, column: Column) -> str:
        value = rows.value(name)
        if not column.is_array:
            return single_text(value, column, name)
        is_plain = not column.mixed or column.item not in ("text", "json")
        return unmarked(value, column) if is_plain else sql.stored(item_texts(value, column))

    values = {name: text(name, column) for name, column in columns.items() if rows.has(name) and column.marked}
    if not values:
        return rows
    query = f"select * exclude ({sql.names(values)}), {sql.select_list(values)} from {rows.relation} as t"
    return Rows(query, rows.columns)


def published_columns(columns: Schema) -> Schema:
    return {name: Column(column.item, column.is_array) for name, column in columns.items()}


def stored_text(value: str, column: Column) -> str:
    text = _untyped(value, column)
    return f"nullif({sql.stored(text)}, '')" if column.is_list else text
