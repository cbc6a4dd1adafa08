"""Merging the values that a group of rows has in one column. Only the group's own values decide how."""

from kgmerge_assets.model import slots, sql
from kgmerge_assets.model.schema import Column
from kgmerge_assets.model.typed import comparable, holds_typed, is_list_value, without_blanks


def aggregate(name: str, value: str, column: Column, rank: str, unites_nested: bool = False) -> str:
    """Aggregate: lists of text are united, and any other value is the best-ranked one. Pass the result to `tidied`.

    With `unites_nested`, lists of objects are united too.
    """
    first = sql.first_value(value, rank)
    if column.has_blanks:
        return f"coalesce({aggregate(name, *without_blanks(value, column), rank, unites_nested)}, {first})"
    if not column.is_list:
        return first
    if not column.marked:
        return sql.list_union(value, rank)
    is_whole = holds_typed(value, nested=not unites_nested)
    has_lists = f"bool_or({is_list_value(value, column, name)} and not {is_whole})"
    unites = f"{has_lists} and min({value}) <> max({value}) and not {holds_typed(first, nested=not unites_nested)}"
    union = sql.list_union(sql.case([(f"not {is_whole}", sql.unterminated(value))]), rank)
    if unites_nested and column.item == "json":
        function = "folded_sources" if name == slots.NESTED_SOURCES else "distinct_values"
        # Spark calls a Python function for every row, even under a `case`, so the others pass it a null.
        union = f"{function}({sql.case([(unites, union)])})"
    else:
        union = sql.without_repeats(union)
    return sql.case([(unites, f"{union} || {sql.SEPARATOR}")], first)


def tidied(name: str, value: str, column: Column) -> str:
    """A merged row's value. Biolink's lists of text are sets, so their items do not repeat."""
    if not column.is_list or (column.marked and name not in slots.LISTS):
        return value
    distinct = sql.without_repeats(value)
    return sql.case([(holds_typed(value), value)], distinct) if column.marked else distinct


def is_lost(name: str, value: str, merged: str, column: Column, unites_nested: bool = False) -> str:
    """Whether a row's value is neither the merged value nor united into it."""
    is_given = f"{without_blanks(value, column)[0]} is not null"
    differs = f"{is_given} and {comparable(value, column)} is distinct from {comparable(merged, column)}"
    if not column.is_list:
        return differs
    whole = sql.any_of(holds_typed(side, nested=not unites_nested) for side in (value, merged))
    return f"{differs} and ({whole} or not {is_list_value(merged, column, name)})"
