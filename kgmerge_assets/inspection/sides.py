"""One side of a diff: a graph and its side tables, as rows of stored text (see `schema.py`)."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from kgmerge_assets import sql
from kgmerge_assets.inspection.tables import ReleaseTables, Table
from kgmerge_assets.schema import KINDS, Column, Kind, Schema, is_bookkeeping
from kgmerge_assets.stages.rows import Rows

PLACE = {"_source": "text", "_file": "text", "_line": "bigint", "__detail": "text"}
# The bookkeeping column of a side table that says more about a row's fate.
DETAILS = ("_filter", "_missing", "_merged_into")


@dataclass(frozen=True)
class Side:
    """`rows` takes a release table's name and kind. Its queries have the columns of `PLACE` in place of `_row`."""

    columns: Mapping[Kind, Schema]
    rows: Callable[[str, Kind], Rows]
    # A query of `object_id` and `subject_id`.
    mappings: str
    # koza overwrites `provided_by` with the file's name.
    keeps_provided_by: bool = True


def no_rows() -> Rows:
    return Rows(sql.empty(PLACE), ())


def published_side(release: ReleaseTables, sources: Mapping[Kind, Collection[str]] | None = None) -> Side:
    """A kgmerge release or a koza database; or only some sources' rows of a release."""

    def rows(name: str, kind: Kind) -> Rows:
        if name not in release.tables or (sources and not sources[kind]):
            return no_rows()
        return _as_text(release.tables[name], sql.one_of("_source", sources[kind]) if sources else "true")

    sides = {"object_id": "text", "subject_id": "text"}
    mappings = release.tables.get("mappings")
    return Side(
        {kind: _data_columns(release.tables[kind]) if kind in release.tables else {} for kind in KINDS},
        rows,
        f"select {sql.names(sides)} from {mappings.relation}"
        if mappings and sides.keys() <= mappings.columns.keys()
        else sql.empty(sides),
        keeps_provided_by=bool(release.info),
    )


def _data_columns(table: Table) -> Schema:
    return {name: column for name, column in table.columns.items() if not is_bookkeeping(name)}


def _as_text(table: Table, condition: str) -> Rows:
    def first_of(*names: str, kind: str = "text") -> str:
        return f"cast({next((name for name in names if name in table.columns), 'null')} as {kind})"

    place = {
        "_source": f"coalesce({first_of('_source', 'file_source')}, '')",
        "_file": first_of("_file"),
        "_line": first_of("_line", kind="bigint"),
        "__detail": first_of(*DETAILS),
    }
    values = {name: stored_text(sql.name(name), column) for name, column in _data_columns(table).items()}
    return Rows(f"select {sql.select_list(place | values)} from {table.relation} where {condition}", tuple(values))


def stored_text(value: str, column: Column) -> str:
    """A typed value as stored text."""

    def as_text(item: str) -> str:
        return f"cast({f'to_json({item})' if column.item == 'json' else item} as text)"

    if not column.is_list:
        return f"nullif({as_text(value)}, '')"
    return sql.stored(value if column.item == "text" else f"list_transform({value}, lambda x: {as_text('x')})")
