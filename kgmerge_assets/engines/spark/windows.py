"""Spark runs a window over all rows in a single task. These rewrites let it use the whole cluster."""

from copy import deepcopy

from sqlglot import exp, parse_one

# Rows are numbered in ranges of 2^22 values of `_row`. Nulls make a last range.
_ROW_RANGE = "coalesce(shiftright(cast(:key as bigint), 22), 9223372036854775807)"
_ROWS_BEFORE = """try_element_at((
    select map_from_entries(collect_list(struct(row_range, before))) from (
        select row_range, sum(n) over (order by row_range) - n as before from (:sizes) as s
    ) as s), :row_range)"""


def distribute_windows(select: exp.Select) -> None:
    if select.args.get("group") or select.args.get("having"):
        return
    for window in [inner for item in select.expressions for inner in item.find_all(exp.Window)]:
        is_whole = not any(window.args.get(part) for part in ("partition_by", "spec", "alias"))
        if not is_whole or window.parent_select is not select:
            continue
        if order := window.args.get("order"):
            first = order.expressions[0]
            is_by_row = first.this.name == "_row" and not (first.args.get("desc") or first.args.get("nulls_first"))
            if is_by_row and isinstance(window.this, exp.RowNumber):
                _number_by_range(select, window, first.this)
        elif isinstance(window.this, exp.Sum | exp.Count):
            window.replace(exp.Subquery(this=_of_the_same_rows(select, window.this)))


def _of_the_same_rows(select: exp.Select, *values: exp.Expr) -> exp.Select:
    rows = {part: deepcopy(select.args.get(part)) for part in ("from_", "joins", "where")}
    return exp.Select(expressions=[value.copy() for value in values], **rows)


def _number_by_range(select: exp.Select, window: exp.Window, key: exp.Expr) -> None:
    """A row's number is its number in its range, plus the sizes of the ranges before."""
    row_range = _filled(_ROW_RANGE, key=key)
    sizes = _of_the_same_rows(select, exp.alias_(row_range, "row_range"), parse_one("count(*) as n")).group_by("1")
    within = window.copy()
    within.set("partition_by", [row_range.copy()])
    window.replace(
        exp.Paren(this=exp.Add(this=within, expression=_filled(_ROWS_BEFORE, sizes=sizes, row_range=row_range)))
    )


def _filled(template: str, **parts: exp.Expr) -> exp.Expr:
    return exp.replace_placeholders(parse_one(template, read="spark"), **parts)
