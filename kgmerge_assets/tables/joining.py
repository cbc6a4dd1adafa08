"""`join`: tables folded from the left on a key. A null key matches nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kgmerge_assets.engines.base import Engine, Workspace
from kgmerge_assets.model import sql, typed
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import VALUE_KINDS, Column, ItemType
from kgmerge_assets.settings.table_settings import Aggregate, MergeSettings
from kgmerge_assets.tables.plain import TableQuery, require_column, select, sql_name, unified

_INTEGER = sql.text(r"^\s*[-+]?[0-9]{1,18}\s*$")
COUNTS = ("count", "nunique")
PICKS = ("first", "last", "min", "max")


def _grouped(right: TableQuery, key: str, left: str) -> str:
    """The rows with `__group`: a match's key. A row that matches nothing is a group of its own."""
    return (
        "select r.*, coalesce('key ' || l.__key, 'row ' || cast(r._row as text)) as __group "
        f"from ({right.query}) as r left join (select distinct __key from ({left}) as t) as l "
        f"on {right.comparable(key)} = l.__key"
    )


def first_matches(right: TableQuery, key: str, left: str) -> TableQuery:
    """`left` is a query with `__key`."""
    query = (
        f"select {select('_row', '_file', right.sql_names.values())} from ({_grouped(right, key, left)}) as t "
        "qualify row_number() over (partition by __group order by t._row) = 1"
    )
    return TableQuery(query, right.columns, right.rows)


def numeric_columns(engine: Engine, table: TableQuery, key: str) -> dict[str, ItemType]:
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
    right: TableQuery, key: str, left: str, function: Aggregate, numeric: dict[str, ItemType]
) -> TableQuery:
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
    return TableQuery(f"select {select('_row', '_file', finished)} from ({groups}) as g", columns, right.rows)


def _steps(
    function: Aggregate, table: TableQuery, name: str, kind: ItemType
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


MAX_ROWS = 1_000_000_000
# A column of an input: the table's index in `dataset_keys`, and the column's name.
Origin = tuple[int, str]
_JOINS = {"inner": "join", "left": "left join", "right": "right join", "outer": "full outer join"}


@dataclass(frozen=True)
class JoinStep:
    """How many keys of one table matched those of the tables before it."""

    table: str
    matched_keys: int
    unmatched_left_keys: int
    unmatched_right_keys: int
    # The most rows of this table that one row on the left matched.
    fan_out: int
    # Matched keys that several of its rows have.
    repeated_keys: int


@dataclass(frozen=True)
class JoinResult:
    relation: TableQuery
    steps: tuple[JoinStep, ...]
    # The columns whose values are the inputs' own.
    origins: dict[str, list[Origin]]


def unused_name(name: str, taken: Sequence[str]) -> str:
    return next(each for each in (name, *(f"{name}_{n + 2}" for n in range(len(taken)))) if each not in taken)


def column_origins(tables: Sequence[TableQuery], settings: MergeSettings) -> dict[str, list[Origin]]:
    """The result's columns, each with the columns that it is made of. Key columns of one name are one column."""
    groups: dict[object, list[Origin]] = {}
    for index, (key, table) in enumerate(zip(settings.dataset_keys, tables, strict=True)):
        for name in table.columns:
            groups.setdefault(name if name == settings.key_of(key) else (index, name), []).append((index, name))
    uses = Counter(origins[0][1] for origins in groups.values())
    named: dict[str, list[Origin]] = {}
    for origins in groups.values():
        index, name = origins[0]
        if uses[name] > 1 and (len(tables) == 2 or name in named):
            suffix = "xy"[index] if len(tables) == 2 else settings.dataset_keys[index]
            name = unused_name(f"{name}_{suffix}", [*uses, *named])
        named[name] = origins
    return named


def joined(
    engine: Engine,
    held: Workspace,
    name: str,
    tables: Sequence[TableQuery],
    settings: MergeSettings,
    provenance: str | None,
) -> JoinResult:
    """The join, in the left table's row order (the right one's, for a right join). `held` keeps its steps' results."""
    keys = [settings.key_of(table) for table in settings.dataset_keys]
    for title, table, key in zip(settings.dataset_keys, tables, keys, strict=True):
        require_column(table.columns, key, f"The table '{name}' cannot be joined: '{title}'")
    tables = list(tables)
    left, values = _join_input(tables[0], keys[0], 0, settings), _values(tables[0], 0)
    steps = []
    computed: set[Origin] = set()
    for index in range(1, len(tables)):
        key, counted = keys[index], set()
        steps.append(_measure(engine, name, left, _join_input(tables[index], key, index, settings), index, settings))
        if settings.handle_one_to_many == "first":
            tables[index] = first_matches(tables[index], key, left)
        elif settings.handle_one_to_many == "aggregate":
            numeric = numeric_columns(engine, tables[index], key)
            tables[index] = aggregated_matches(tables[index], key, left, settings.aggregate_func, numeric)
            counted = set(numeric) if settings.aggregate_func in COUNTS else set()
            computed |= {(index, each) for each in numeric if settings.aggregate_func not in PICKS}
        added = _values(tables[index], index)
        columns = {each: f"l.{each}" for each in values.values()} | {
            each: f"coalesce(r.{each}, {sql.MARK} || '0')" if column in counted else f"r.{each}"
            for (_, column), each in added.items()
        }
        query = _step(left, _join_input(tables[index], key, index, settings), columns, settings.join_how)
        left, values = f"select * from {held.keep(query)}", values | added
    origins = column_origins(tables, settings)
    results = [f"coalesce({', '.join(values[each] for each in group)})" for group in origins.values()]
    types = {column: unified(tables[at].columns[old] for at, old in group) for column, group in origins.items()}
    if provenance:
        results.append(sql.text(settings.provenance_value) if settings.provenance_value else "__tables")
        types[provenance] = Column()
    query = f"select {select('_row', sql.text(f'tables/{name}'), results)} from ({left}) as t"
    copied = {column: group for column, group in origins.items() if group[0] not in computed}
    [(rows,)] = engine.rows(f"select count(*) from ({left}) as t")
    return JoinResult(TableQuery(query, types, rows), tuple(steps), copied)


def _values(table: TableQuery, index: int) -> dict[Origin, str]:
    return {(index, name): f"t{index}_{sql_name(at)}" for at, name in enumerate(table.columns)}


def _join_input(table: TableQuery, key: str, index: int, settings: MergeSettings) -> str:
    """One input, with its key, its name, and column names that no other input has."""
    columns = {
        "_row": "_row",
        "__key": table.comparable(key),
        "__tables": sql.text(settings.dataset_keys[index]),
    }
    columns |= dict(zip(_values(table, index).values(), table.sql_names.values(), strict=True))
    return f"select {sql.select_list(columns)} from ({table.query}) as t"


def _step(left: str, right: str, columns: dict[str, str], how: str) -> str:
    major, minor = ("r", "l") if how == "right" else ("l", "r")
    bookkeeping = {
        "_row": f"cast(row_number() over (order by {major}._row nulls last, {minor}._row nulls last) as bigint)",
        "__key": "coalesce(l.__key, r.__key)",
        "__tables": "coalesce(l.__tables || '|' || r.__tables, l.__tables, r.__tables)",
    }
    return (
        f"select {sql.select_list(bookkeeping | columns)} "
        f"from ({left}) as l {_JOINS[how]} ({right}) as r on l.__key = r.__key"
    )


def _measure(engine: Engine, name: str, left: str, right: str, index: int, settings: MergeSettings) -> JoinStep:
    def counted(rows: str) -> str:
        return f"select __key, count(*) as n from ({rows}) as t where __key is not null group by __key"

    [(matched, on_left, on_right, fan_out, repeated, pairs)] = engine.rows(
        "select count(l.n + r.n), count(l.n), count(r.n), max(case when l.n > 0 then r.n end), "
        "count(case when l.n > 0 and r.n > 1 then 1 end), sum(cast(l.n as double) * r.n) "
        f"from ({counted(left)}) as l full outer join ({counted(right)}) as r on l.__key = r.__key"
    )
    table = settings.dataset_keys[index]
    if settings.handle_one_to_many == "keep_all" and (pairs or 0) > MAX_ROWS:
        raise DataError(
            f"The table '{name}': joining '{table}' would give {pairs:,.0f} rows, and the limit is {MAX_ROWS:,}. "
            "Its keys repeat on both sides. Check the key columns, or set `handle_one_to_many`."
        )
    return JoinStep(table, matched, on_left - matched, on_right - matched, fan_out or 0, repeated)
