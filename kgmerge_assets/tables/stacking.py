"""`concat`: tables' rows one after another, with every column. Each row keeps its file and line."""

from collections.abc import Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS, ROW_BITS, Column
from kgmerge_assets.tables.plain import NO_VALUES, Relation, select, unified

MAX_FILES = 1 << (ROW_BITS - LINE_BITS)


def stacked(tables: Sequence[Relation], last: str | None = None) -> Relation:
    """Columns are in order of first sight, except for the one named `last`."""
    names = sorted(dict.fromkeys(name for table in tables for name in table.columns), key=lambda name: name == last)
    queries = []
    files = 0
    for table in tables:
        sql_names = table.sql_names
        row = f"_row + cast({files << LINE_BITS} as bigint)"
        values = (sql_names.get(name, sql.NULL_TEXT) for name in names)
        queries.append(f"select {select(row, '_file', values)} from ({table.query}) as t")
        files += table.files
    if files > MAX_FILES:
        raise DataError(f"a table stacks {files} files, and the limit is {MAX_FILES}. Join some of the files.")
    columns = {name: unified(table.columns.get(name, NO_VALUES) for table in tables) for name in names}
    return Relation(sql.union(queries), columns, sum(table.rows for table in tables), files)


def with_constant(table: Relation, name: str, value: str) -> Relation:
    """The table with a last column that has one value."""
    values = [*table.sql_names.values(), sql.text(value)]
    query = f"select {select('_row', '_file', values)} from ({table.query}) as t"
    return Relation(query, table.columns | {name: Column()}, table.rows, table.files)
