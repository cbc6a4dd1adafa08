"""`join`: each table is joined on its key to the tables before it. A null key matches nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kgmerge_assets.engines.base import Engine, Workspace
from kgmerge_assets.model import sql, typed
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import VALUE_KINDS, Column, ItemType
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.settings.table_settings import Aggregate, MergeSettings
from kgmerge_assets.tables.plain import TableQuery, require_column, select, unified

_INTEGER = sql.text(r"^\s*[-+]?[0-9]{1,18}\s*$")
_COUNTS = ("count", "nunique")
# The aggregates whose result is one of the input's values.
_PICKS = ("first", "last", "min", "max")
_MAX_ROWS = 1_000_000_000
# A column of an input: the table's index in `dataset_keys`, and the column's name.
Origin = tuple[int, str]
_GRADES: dict[int, ItemType] = {0: "integer", 1: "float"}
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


def joined(
    held: Workspace, name: str, tables: Sequence[TableQuery], settings: MergeSettings, provenance: str | None
) -> tuple[TableQuery, tuple[JoinStep, ...], dict[str, list[Origin]]]:
    """The join, the figures of its steps, and the origins of the columns that it copies from the inputs.

    Rows are in the left table's order, or in the right one's for a right join. `held` keeps the steps' results.
    """
    for title, table in zip(settings.dataset_keys, tables, strict=True):
        require_column(table.columns, settings.key_of(title), f"The table '{name}' cannot be joined: '{title}'")
    tables, steps = list(tables), []
    left, aliases = _join_input(tables[0], 0, settings), _aliases(tables[0], 0)
    computed: set[Origin] = set()
    for index, right in enumerate(tables[1:], 1):
        key = settings.key_of(settings.dataset_keys[index])
        numeric: dict[str, ItemType] = {}
        steps.append(_measure(held.engine, name, left, _join_input(right, index, settings), index, settings))
        if settings.handle_one_to_many == "first":
            tables[index] = _first_matches(right, key, left)
        elif settings.handle_one_to_many == "aggregate":
            numeric = _numeric_columns(held.engine, right, key)
            tables[index] = _aggregated_matches(right, key, left, settings.aggregate_func, numeric)
            computed |= {(index, column) for column in numeric if settings.aggregate_func not in _PICKS}
        columns = {alias: f"l.{alias}" for alias in aliases.values()}
        for (_, column), alias in _aliases(right, index).items():
            # A row without matches has a count of 0.
            is_count = column in numeric and settings.aggregate_func in _COUNTS
            columns[alias] = f"coalesce(r.{alias}, {sql.MARK} || '0')" if is_count else f"r.{alias}"
        left = held.keep(_step(left, _join_input(tables[index], index, settings), columns, settings.join_how))
        aliases |= _aliases(right, index)
    origins = _column_origins(tables, settings)
    values = [f"coalesce({', '.join(aliases[origin] for origin in group)})" for group in origins.values()]
    types = {column: unified(tables[at].columns[old] for at, old in group) for column, group in origins.items()}
    if provenance:
        values.append(sql.text(settings.provenance_value) if settings.provenance_value else "__tables")
        types[provenance] = Column()
    query = f"select {select(values, file=sql.text(f'tables/{name}'))} from {left} as t"
    copied = {column: group for column, group in origins.items() if group[0] not in computed}
    return TableQuery(query, types, held.count(left)), tuple(steps), copied


def _aliases(table: TableQuery, index: int) -> dict[Origin, str]:
    """SQL names for one input's columns, which no other input has."""
    return {(index, name): f"t{index}_{column}" for name, column in table.sql_names.items()}


def _join_input(table: TableQuery, index: int, settings: MergeSettings) -> Relation:
    """One input under its aliases, with its key and its name."""
    title = settings.dataset_keys[index]
    columns = {"_row": "_row", "__key": table.comparable(settings.key_of(title)), "__tables": sql.text(title)}
    columns |= {alias: table.sql_names[name] for (_, name), alias in _aliases(table, index).items()}
    return Relation.of(f"select {sql.select_list(columns)} from {table.relation} as t")


def _step(left: Relation, right: Relation, columns: dict[str, str], how: str) -> Query:
    major, minor = ("r", "l") if how == "right" else ("l", "r")
    bookkeeping = {
        "_row": f"cast(row_number() over (order by {major}._row nulls last, {minor}._row nulls last) as bigint)",
        "__key": "coalesce(l.__key, r.__key)",
        "__tables": "coalesce(l.__tables || '|' || r.__tables, l.__tables, r.__tables)",
    }
    values = sql.select_list(bookkeeping | columns)
    return f"select {values} from {left} as l {_JOINS[how]} {right} as r on l.__key = r.__key"


def _measure(engine: Engine, name: str, left: Relation, right: Relation, at: int, settings: MergeSettings) -> JoinStep:
    """Count the keys that match, and refuse a join that would give too many rows."""
    [(matched, on_left, on_right, fan_out, repeated, pairs)] = engine.rows(f"""
        with left_counts as (select __key, count(*) as n from {left} as t where __key is not null group by __key),
        right_counts as (select __key, count(*) as n from {right} as t where __key is not null group by __key)
        select count(l.n + r.n), count(l.n), count(r.n), max(case when l.n > 0 then r.n end),
            count(case when l.n > 0 and r.n > 1 then 1 end), sum(cast(l.n as double) * r.n)
        from left_counts as l full outer join right_counts as r on l.__key = r.__key""")
    table = settings.dataset_keys[at]
    if settings.handle_one_to_many == "keep_all" and (pairs or 0) > _MAX_ROWS:
        raise DataError(
            f"The table '{name}': joining '{table}' would give {pairs:,.0f} rows, and the limit is {_MAX_ROWS:,}. "
            "Its keys repeat on both sides. Check the key columns, or set `handle_one_to_many`."
        )
    return JoinStep(table, matched, on_left - matched, on_right - matched, fan_out or 0, repeated)


def _column_origins(tables: Sequence[TableQuery], settings: MergeSettings) -> dict[str, list[Origin]]:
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


def unused_name(name: str, taken: Sequence[str]) -> str:
    return next(free for free in (name, *(f"{name}_{n + 2}" for n in range(len(taken)))) if free not in taken)


def _match_steps(right: TableQuery, key: str, left: Relation) -> str:
    """The steps up to `matches`: the right rows, grouped by key. A row that matches nothing is a group of its own."""
    return f"""
        left_keys as (select distinct __key from {left} as t),
        matches as (
            select r.*, coalesce('key ' || l.__key, 'row ' || cast(r._row as text)) as __group
            from {right.relation} as r left join left_keys as l on {right.comparable(key)} = l.__key)"""


def _first_matches(right: TableQuery, key: str, left: Relation) -> TableQuery:
    query = f"""
        with {_match_steps(right, key, left)}
        select {select(right.sql_names.values())} from matches as t
        qualify row_number() over (partition by __group order by t._row) = 1"""
    return replace(right, query=query)


def _numeric_columns(engine: Engine, table: TableQuery, key: str) -> dict[str, ItemType]:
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
        [worst] = engine.rows(f"select {', '.join(grades)} from {table.relation} as t")
        numeric |= {name: _GRADES[grade] for name, grade in zip(texts, worst, strict=True) if grade in _GRADES}
    return {name: kind for name, kind in numeric.items() if name != key}


def _aggregated_matches(
    right: TableQuery, key: str, left: Relation, function: Aggregate, numeric: dict[str, ItemType]
) -> TableQuery:
    """Numeric columns are combined by the function, and the others take their first value."""
    gathered, finished, columns = [], [], {}
    for name, column in right.columns.items():
        gather, finish, kind = _aggregate(function if name in numeric else "first", right, name, numeric.get(name))
        gathered.append(gather)
        finished.append(f"{sql.MARK} || cast({finish} as text)" if kind else finish)
        columns[name] = VALUE_KINDS[kind] if kind else column
    query = f"""
        with {_match_steps(right, key, left)},
        gathered as (select {select(gathered, "min(t._row)", "min(t._file)")} from matches as t group by __group)
        select {select(finished)} from gathered as g"""
    return TableQuery(query, columns, right.rows)


def _aggregate(
    function: Aggregate, table: TableQuery, name: str, kind: ItemType | None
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
    if function in _COUNTS:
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
