"""`handle_one_to_many`: reducing the right table of a join to one row per key that the left table has."""

from typing import Literal

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql, typed
from kgmerge_assets.model.schema import VALUE_KINDS, ItemType
from kgmerge_assets.settings.table_settings import Aggregate
from kgmerge_assets.tables.plain import Relation, select

_INTEGER = sql.text(r"^\s*[-+]?[0-9]{1,18}\s*$")
COUNTS = ("count", "nunique")
PICKS = ("first", "last", "min", "max")


def _grouped(right: Relation, key: str, left: str) -> str:
    """The rows with `__group`: a match's key. A row that matches nothing is a group of its own."""
    return (
        "select r.*, coalesce('key ' || l.__key, 'row ' || cast(r._row as text)) as __group "
        f"from ({right.query}) as r left join (select distinct __key from ({left}) as t) as l "
        f"on {right.comparable(key)} = l.__key"
    )


def first_matches(right: Relation, key: str, left: str) -> Relation:
    """`left` is a query with `__key`."""
    query = (
        f"select {select('_row', '_file', right.sql_names.values())} from ({_grouped(right, key, left)}) as t "
        "qualify row_number() over (partition by __group order by t._row) = 1"
    )
    return Relation(query, right.columns, right.rows)


def numeric_columns(engine: Engine, table: Relation, key: str) -> dict[str, ItemType]:
    """The columns other than the key whose values are all numbers, as `integer` or `float`."""
    singles = {name: column.item for name, column in table.columns.items() if not column.is_list}
    numeric: dict[str, ItemType] = {name: kind for name, kind in singles.items() if kind in ("integer", "float")}
    if texts := [name for name, kind in singles.items() if kind == "text"]:
        # The worst cell decides: 0 for a whole number, 1 for another number, 2 for anything else.
        grades = (
            f"max(case when {cell} is null then null when regexp_matches({cell}, {_INTEGER}) then 0 "
            f"when {sql.holds_numbers(cell)} and try_cast({cell} as double) is not null then 1 else 2 end)"
            for cell in map(table.comparable, texts)
        )
        [worst] = engine.rows(f"select {', '.join(grades)} from ({table.query}) as t")
        numeric |= {
            name: "float" if grade else "integer" for name, grade in zip(texts, worst, strict=True) if grade in (0, 1)
        }
    return {name: kind for name, kind in numeric.items() if name != key}


def aggregated_matches(
    right: Relation, key: str, left: str, function: Aggregate, numeric: dict[str, ItemType]
) -> Relation:
    """Numeric columns are combined by the function, and the others take their first value."""
    gathered, finished, columns = [], [], {}
    for name, column in right.columns.items():
        gather, finish, kind = _steps(function if name in numeric else "first", right, name, numeric.get(name, "text"))
        gathered.append(gather)
        finished.append(f"{sql.MARK} || cast({finish} as text)" if kind else finish)
        columns[name] = VALUE_KINDS[kind] if kind else column
    groups = (
        f"select {select('min(t._row)', 'min(t._file)', gathered)} "
        f"from ({_grouped(right, key, left)}) as t group by __group"
    )
    return Relation(f"select {select('_row', '_file', finished)} from ({groups}) as g", columns, right.rows)


def _steps(
    function: Aggregate, table: Relation, name: str, kind: ItemType
) -> tuple[str, str, Literal["integer", "float"] | None]:
    """An aggregate, an expression on its result, and the type of that. A value that is picked keeps its type."""
    stored, _ = typed.without_blanks(f"t.{table.sql_names[name]}", table.columns[name])
    value, result = table.comparable(name), f"g.{table.sql_names[name]}"
    number = f"cast({value} as {'decimal(38, 0)' if kind == 'integer' else 'double'})"
    if function in ("first", "last"):
        return sql.first_value(stored, "t._row" if function == "first" else "-t._row"), result, None
    if function in ("min", "max"):
        # The value stays as it is written, and the row breaks ties such as 1 and 1.0.
        rank = f"{{'n': {'-' if function == 'max' else ''}{number}, 'r': t._row}}"
        return f"arg_min({stored}, {rank}) filter (where {value} is not null)", result, None
    if function in COUNTS:
        return f"count({'distinct ' if function == 'nunique' else ''}{number})", result, "integer"
    if function == "sum" and kind == "integer":
        return f"sum({number})", result, "integer"
    if function == "median":
        return f"median(cast({value} as double))", result, "float"
    # Floats are added in sorted order, since the last digit of a sum depends on the order.
    numbers = f"list_sort(list(cast({value} as double)) filter (where {value} is not null))"
    total, count = f"list_sum({result})", f"array_length({result})"
    if function in ("sum", "mean"):
        return numbers, total if function == "sum" else f"{total} / nullif({count}, 0)", "float"
    # The mean is bound as the item of a list, so that it is worked out once and not once per number.
    squares = f"list_sum(list_transform({result}, lambda x: (x - mean) * (x - mean)))"
    variance = f"list_sum(list_transform([{total} / {count}], lambda mean: {squares})) / nullif({count} - 1, 0)"
    return numbers, variance if function == "var" else f"sqrt({variance})", "float"
