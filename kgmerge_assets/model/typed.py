"""SQL that turns stored values (see `schema.py`) into the release's types, into JSON, or into a form for comparing."""

from collections.abc import Mapping
from dataclasses import replace

from kgmerge_assets.model import slots, sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, Column, ItemType

_SQL_TYPES: dict[ItemType, str] = {"boolean": "boolean", "integer": "bigint", "float": "double", "json": "json"}
_ESCAPED_TEXT = sql.text(JSON_MARK + '"')
_NULL_ITEM = sql.text(JSON_MARK + "null")


def sql_type(column: Column) -> str:
    return _SQL_TYPES.get(column.item, "text") + ("[]" if column.is_array else "")


def typed(value: str, column: Column, name: str = "") -> str:
    if value == sql.NULL_TEXT:
        return f"cast(null as {sql_type(column)})"
    value = item_texts(value, column) if column.is_array else single_text(value, column, name)
    return f"cast({value} as {sql_type(column)})" if column.item in _SQL_TYPES else value


def typed_values(rows: Rows, columns: Mapping[str, Column]) -> dict[str, str]:
    """An expression for each of the graph's columns, typed."""
    return {name: typed(value, columns[name], name) for name, value in sql.filled(columns, rows.columns).items()}


def typed_query(rows: Rows, columns: Mapping[str, Column], **bookkeeping: str) -> str:
    """A query with the graph's columns, typed, followed by the bookkeeping expressions."""
    return f"select {sql.select_list(typed_values(rows, columns) | bookkeeping)} from ({rows.query}) as t"


def without_blanks(value: str, column: Column) -> tuple[str, Column]:
    """The value with null for an empty text or array, and the column as it then is."""
    if not column.has_blanks:
        return value, column
    return sql.unless_blank(value), replace(column, has_blanks=False)


def unmarked(value: str, column: Column) -> str:
    """As `sql.unmarked`, at no cost for a column of plain text."""
    value, column = without_blanks(value, column)
    if not column.marked:
        return value
    return f"replace({sql.unterminated(value) if column.is_list or column.ragged else value}, {sql.MARK}, '')"


def item_texts(value: str, column: Column) -> str:
    """An array with the text of each item, which in a nested column is JSON. A null item stays null."""
    value, column = without_blanks(value, column)
    if not column.mixed:
        return sql.items(unmarked(value, column))
    return _each_item(value, _item_json("__item") if column.item == "json" else _item_text("__item"))


def single_text(value: str, column: Column, name: str = "") -> str:
    """The text of a value in a column that is no array. In a nested column it is JSON."""
    value, column = without_blanks(value, column)
    if column.item == "json":
        return as_json(value, column, name)
    if not column.mixed:
        return unmarked(value, column)
    joined = f"replace({unmarked(value, column)}, {sql.SEPARATOR}, '|')"
    return sql.case([(f"contains({value}, {sql.SEPARATOR})", joined)], _item_text(value))


def as_json(value: str, column: Column, name: str = "") -> str:
    """A value as JSON text, with the type and the shape that it was read with."""
    value, column = without_blanks(value, column)
    if column.item == "float" or column.mixed:
        # JSON has no infinity, so it goes out as text.
        for token in ("inf", "-inf"):
            quoted = f'{JSON_MARK}"{token}"'
            value = f"replace({value}, {sql.text(JSON_MARK + token)}, {sql.text(quoted)})"
    if column.mixed:
        single, items = _item_json(value), f"array_to_string({_each_item(value, _item_json('__item'))}, ',')"
        listed = f"'[' || {items} || ']'"
    elif column.item in _SQL_TYPES:
        single = unmarked(value, column)
        listed = f"'[' || replace({single}, {sql.SEPARATOR}, ',') || ']'"
    else:
        single, listed = (f"cast(to_json({form}) as text)" for form in (value, item_texts(value, column)))
    if column.ragged:
        return sql.case([(f"{value} is null", sql.NULL_TEXT), (is_list_value(value, column, name), listed)], single)
    return listed if column.is_list else single


def _each_item(value: str, expression: str) -> str:
    return f"list_transform({sql.items(sql.unterminated(value))}, lambda __item: {expression})"


def _item_text(item: str) -> str:
    branches = [
        (f"{item} = {_NULL_ITEM}", sql.NULL_TEXT),
        (f"starts_with({item}, {_ESCAPED_TEXT})", f"json_unquoted(substr({item}, 2))"),
    ]
    return sql.case(branches, f"replace({item}, {sql.MARK}, '')")


def _item_json(item: str) -> str:
    return sql.case([(f"starts_with({item}, {sql.MARK})", f"substr({item}, 2)")], f"cast(to_json({item}) as text)")


def is_list_value(value: str, column: Column, name: str) -> str:
    """Whether this row's value is a list, whatever the other rows hold."""
    is_bare_item = [f"not starts_with({value}, {sql.MARK})"] if column.is_list and name in slots.LISTS else []
    return sql.any_of([f"contains({value}, {sql.SEPARATOR})", *is_bare_item])


def is_true(value: str) -> str:
    """Whether a value is true, or one of the words for it."""
    return f"coalesce({sql.one_of(f'lower(trim({sql.unmarked(value)}))', slots.TRUE_WORDS)}, false)"


def holds_typed(value: str, nested: bool = True) -> str:
    """Whether a value is or holds a number, a boolean or, with `nested`, an object or array."""
    starts = "-0-9itf" + (r"\[{" if nested else "")
    return f"regexp_matches({value}, {sql.text(f'{JSON_MARK}[{starts}]')})"


def holds_escapes(value: str) -> str:
    """Whether a value has a null item, or text that had to be stored as JSON."""
    return sql.any_of(f"contains({value}, {mark})" for mark in (_NULL_ITEM, _ESCAPED_TEXT))


def comparable(value: str, column: Column) -> str:
    """A text that is equal for equal values, whatever the other values in their columns.

    A number or boolean equals its text, since a TSV cannot tell them apart. A value equals a list of only that value.
    """
    value, column = without_blanks(value, column)
    if not column.marked:
        return value
    has_marks = f"contains({value}, {sql.MARK})"
    marked = f"canonical_json({value})" if column.item == "json" else value
    # Drops the mark of all but escaped text and null items, and the `.0` of whole numbers.
    item = sql.text(rf'{JSON_MARK}([^"n][^{ITEM_SEPARATOR}]*?)(?:\.0)?({ITEM_SEPARATOR}|$)')
    bare = sql.case([(has_marks, rf"regexp_replace({marked}, {item}, '\1\2', 'g')")], value)
    if not (column.is_list or column.ragged):
        return bare
    bare = f"regexp_replace({bare}, {sql.text(ITEM_SEPARATOR + '$')}, '', 'g')"
    return bare if column.is_list else f"replace({bare}, {sql.SEPARATOR}, '|')"
