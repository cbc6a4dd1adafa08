"""DuckDB's SQL as Spark's. sqlglot does the syntax; the forms whose meaning it would silently change are set here."""

import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar

from sqlglot import exp, parse_one
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.dialects.spark import Spark
from sqlglot.errors import ErrorLevel, UnsupportedError
from sqlglot.generators.spark import SparkGenerator
from sqlglot.parsers.duckdb import DuckDBParser

from kgmerge_assets.engines.spark.functions import AGGREGATES, FUNCTIONS, java_pattern

# Spark runs a window over all rows in a single task. These rewrites let it use the whole cluster.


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


_OWN = {name.upper() for name in (*FUNCTIONS, *AGGREGATES)}


def transpiled(query: str, on_table: Callable[[str], None] = lambda name: None) -> str:
    """The query in Spark's dialect. `on_table` is called with the name of each table that it reads."""
    source = DuckDB()
    # sqlglot shifts an index only where it can tell that it is a list's. `bracket_sql` counts from 1 itself.
    source.INDEX_OFFSET = 0
    [tree] = _Parser(dialect=source).parse(source.tokenize(query), query)
    assert tree is not None
    # Inner queries go first, so that a copy of one is already rewritten.
    for node in reversed(list(tree.find_all(exp.Table, exp.Lambda, exp.Select))):
        if isinstance(node, exp.Table):
            on_table(node.name)
        elif isinstance(node, exp.Lambda):
            _count_from_one(node)
        elif isinstance(node, exp.Select):
            distribute_windows(node)
            if node.args.get("qualify"):
                _filter_outside(node)
    writer = _Generator(dialect=Spark(), identify=True, comments=False, unsupported_level=ErrorLevel.IMMEDIATE)
    return writer.generate(tree, copy=False)


def _count_from_one(function: exp.Lambda) -> None:
    """A lambda's second argument is the item's index, which Spark counts from 0."""
    if len(function.expressions) == 2:
        for use in list(function.this.find_all(exp.Identifier)):
            is_field = isinstance(use.parent, exp.PropertyEQ) and use.arg_key == "this"
            is_field |= isinstance(use.parent, exp.Dot) and use.arg_key == "expression"
            if use.name == function.expressions[1].name and not is_field:
                use.replace(exp.Paren(this=exp.Add(this=use.copy(), expression=exp.Literal.number(1))))


def _filter_outside(select: exp.Select) -> None:
    """`qualify` as a filter around the query. Hidden columns pass its sort keys to the outer query."""
    outer = {key: select.args.pop(key, None) for key in ("order", "limit", "offset", "distinct")}
    hidden = {"__qualifies": select.args.pop("qualify").this}
    names = [column.output_name for column in select.expressions]
    for number, key in enumerate(outer["order"].expressions if outer["order"] else ()):
        is_output = isinstance(key.this, exp.Column) and not key.this.table and key.this.name in names
        if not (is_output or key.this.is_int):
            hidden[f"__order{number}"] = key.this
            key.set("this", exp.column(f"__order{number}"))
    inner = exp.Select(**select.args)
    for name, value in hidden.items():
        inner.append("expressions", exp.Alias(this=value, alias=exp.to_identifier(name)))
    select.args.clear()
    for part, value in {
        "expressions": [exp.Star(except_=[exp.column(name) for name in hidden])],
        "from_": exp.From(this=inner.subquery("__qualified", copy=False)),
        "where": exp.Where(this=exp.column("__qualifies")),
        **outer,
    }.items():
        select.set(part, value)


class _Parser(DuckDBParser):
    """Leaves the calls that `functions` defines as they are written."""

    FUNCTIONS: ClassVar = {name: parse for name, parse in DuckDBParser.FUNCTIONS.items() if name not in _OWN}
    FUNCTION_PARSERS: ClassVar = {
        name: parse for name, parse in DuckDBParser.FUNCTION_PARSERS.items() if name not in _OWN
    }


class _Generator(SparkGenerator):
    # Lifted to the top, two subqueries' CTEs of one name would clash.
    EXPRESSIONS_WITHOUT_NESTED_CTES: ClassVar[set[Any]] = set()
    TYPE_MAPPING: ClassVar = {**SparkGenerator.TYPE_MAPPING, exp.DType.JSON: "STRING"}
    TRANSFORMS: ClassVar = {
        kind: transform for kind, transform in SparkGenerator.TRANSFORMS.items() if kind is not exp.Filter
    }

    def cte_sql(self, expression: exp.CTE) -> str:
        # Spark has no such hint, and computes a step wherever it is used.
        expression.set("materialized", None)
        return super().cte_sql(expression)

    def literal_sql(self, expression: exp.Literal) -> str:
        if not expression.is_string:
            # Spark reads `1.5` as a decimal, as DuckDB does, but divides by it to a fixed number of digits.
            is_divided = isinstance(expression.parent, exp.Div | exp.Mul) and "." in expression.name
            return f"{expression.name}D" if is_divided else expression.name
        # `$` goes too, since Spark fills in `${...}` before it parses.
        return "'" + re.sub(r"[\\'$\x00-\x1f]", lambda match: f"\\u{ord(match[0]):04x}", expression.name) + "'"

    def anonymous_sql(self, expression: exp.Anonymous) -> str:
        name, given = expression.name.lower(), expression.expressions
        if name in AGGREGATES:
            return self._aggregate(expression, None)
        if name not in FUNCTIONS:
            return super().anonymous_sql(expression)
        if name.startswith("regexp_") and (pattern := given[1]).is_string:
            pattern.set("this", java_pattern(pattern.name))
        return self._called(name, FUNCTIONS[name], *map(self.sql, given))

    def filter_sql(self, expression: exp.Filter) -> str:
        if isinstance(expression.this, exp.Anonymous) and expression.this.name.lower() in AGGREGATES:
            return self._aggregate(expression.this, self.sql(expression.expression, "this"))
        return super().filter_sql(expression)

    def _aggregate(self, call: exp.Anonymous, condition: str | None) -> str:
        if any(isinstance(argument, exp.Order | exp.Distinct) for argument in call.expressions):
            raise UnsupportedError(f"`{call.name}` cannot take `order by` or `distinct` on Spark")
        only = f" FILTER (WHERE {condition})" if condition else ""
        return self._called(call.name, AGGREGATES[call.name.lower()], only, *map(self.sql, call.expressions))

    def _called(self, name: str, form: Callable[..., str], *arguments: str) -> str:
        try:
            return form(*arguments)
        except TypeError:
            raise UnsupportedError(f"`{name}` cannot take these arguments on Spark") from None

    def bracket_sql(self, expression: exp.Bracket) -> str:
        [index] = expression.expressions
        if isinstance(index, exp.Slice):
            raise UnsupportedError("use `substr` or `list_slice` instead of a slice")
        if index.is_string:
            return super().bracket_sql(expression)
        # `safe` marks Spark's own look-up in a map, from `windows`.
        position = self.sql(index) if expression.args.get("safe") else f"CAST({self.sql(index)} AS INT)"
        return f"try_element_at({self.sql(expression, 'this')}, {position})"

    def cast_sql(self, expression: exp.Cast, safe_prefix: str | None = None) -> str:
        if expression.to.is_type("json"):
            expression.set("to", exp.DataType.build("text"))
        return super().cast_sql(expression, safe_prefix)

    def columns_sql(self, expression: exp.Columns) -> str:
        # As JSON, a null keeps its position, where Spark's hashes would skip it.
        return "to_json(struct(*))"

    def window_sql(self, expression: exp.Window) -> str:
        for key in expression.args["order"].expressions if expression.args.get("order") else ():
            if isinstance(key.this, exp.Subquery):
                key.set("this", exp.Literal.number(1))
        written = super().window_sql(expression)
        return f"CAST({written} AS BIGINT)" if isinstance(expression.this, exp.RowNumber) else written
