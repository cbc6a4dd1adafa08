"""SQL fragments in DuckDB's dialect that also hold on Spark. Names and values enter SQL only through here."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from kgmerge_assets.model.schema import BLANKS, ITEM_SEPARATOR, JSON_MARK, LINE_BITS

NULL_TEXT = "cast(null as text)"
SEPARATOR = f"chr({ord(ITEM_SEPARATOR)})"
MARK = f"chr({ord(JSON_MARK)})"
LINE = f"_row % {1 << LINE_BITS}"
# The lowest and highest of some texts; None if they may be any.
Range = tuple[str, str] | None
_MOST_RANGES = 16
_NUMBER = r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*"


# A whole `select`. Other text in SQL, such as an expression or a condition, is a plain `str`.
Query = str


@dataclass(frozen=True)
class Relation:
    """Rows that a query can name after `from`: a table, some files or a query in brackets."""

    text: str

    @classmethod
    def of(cls, query: Query) -> "Relation":
        return cls(f"({query})")

    @property
    def query(self) -> Query:
        return f"select * from {self}"

    def where(self, condition: str) -> "Relation":
        return Relation.of(f"{self.query} where {condition}")

    def __str__(self) -> str:
        return self.text


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def names(identifiers: Iterable[str], table: str = "") -> str:
    return ", ".join(f"{table}.{name(column)}" if table else name(column) for column in identifiers)


def as_they_are(columns: Iterable[str]) -> dict[str, str]:
    return {column: name(column) for column in columns}


def one_of(expression: str, values: Iterable[str]) -> str:
    listed = ", ".join(map(text, values))
    return f"{expression} in ({listed})" if listed else "false"


def select_list(expressions: Mapping[str, str]) -> str:
    return ", ".join(f"{expression} as {name(alias)}" for alias, expression in expressions.items())


def filled(wanted: Iterable[str], present: Iterable[str], table: str = "") -> dict[str, str]:
    """An expression for each wanted column: itself where present (in any letter case), else a null."""
    have = set(map(str.lower, present))
    return {column: names([column], table) if column.lower() in have else NULL_TEXT for column in wanted}


def union(queries: Iterable[Query]) -> Query:
    """Stack queries whose columns agree by position. Nested in halves, so that depth grows with the logarithm."""
    listed = list(queries)
    if len(listed) == 1:
        return listed[0]
    half = len(listed) // 2
    return f"({union(listed[:half])}) union all ({union(listed[half:])})"


def empty(columns: Mapping[str, str]) -> Query:
    """A query with no rows, whose columns have the given SQL types."""
    return f"select {select_list({alias: f'cast(null as {kind})' for alias, kind in columns.items()})} where false"


def case(branches: Iterable[tuple[str, str]], otherwise: str = NULL_TEXT) -> str:
    whens = " ".join(f"when {condition} then {value}" for condition, value in branches)
    return f"case {whens} else {otherwise} end" if whens else otherwise


def items(stored_list: str) -> str:
    """A stored list as an array."""
    return f"string_split({stored_list}, {SEPARATOR})"


def unterminated(value: str) -> str:
    """A stored value without the separator that may end a list."""
    return case([(f"ends_with({value}, {SEPARATOR})", f"substr({value}, 1, length({value}) - 1)")], value)


def unless_blank(value: str) -> str:
    """Null for JSON's empty text or array."""
    return case([(f"not {one_of(value, BLANKS.values())}", value)])


def unmarked(value: str) -> str:
    """A stored value of any type as text, with `SEPARATOR` between a list's items."""
    return f"replace({unterminated(unless_blank(value))}, {MARK}, '')"


def first_item(stored_list: str) -> str:
    return f"split_part({stored_list}, {SEPARATOR}, 1)"


def stored(array: str) -> str:
    """An array of items that are not empty, as a stored list. `array_to_string` would compute the array twice."""
    return f"list_aggr({array}, 'string_agg', {SEPARATOR})"


def prefix(identifier: str) -> str:
    """What stands before an id's first colon; the empty text if it has none."""
    return f"substr({identifier}, 1, greatest(instr({identifier}, ':') - 1, 0))"


def range_of(prefix: str) -> Range:
    """The range in which all ids with a prefix lie."""
    return (f"{prefix}:", f"{prefix};") if prefix else None


def narrowed(relation: Relation, column: str, ranges: Collection[Range]) -> Relation:
    """Skip most rows whose column lies outside all the ranges, so that a join reads fewer. Some of them may stay."""
    if None in ranges:
        return relation
    apart: list[tuple[str, str]] = []
    for low, high in sorted(filter(None, ranges)):
        if apart and low <= apart[-1][1]:
            low, high = apart[-1][0], max(high, apart.pop()[1])
        apart.append((low, high))
    if len(apart) > _MOST_RANGES:
        return relation
    within = (f"{column} between {text(low)} and {text(high)}" for low, high in apart)
    return relation.where(any_of(within))


def repeated(pattern: str) -> str:
    """Repeat a pattern that never needs to backtrack. Spark gets a possessive form, which cannot overflow its stack."""
    return f"({pattern}){{0,}}"


def holds_numbers(value: str) -> str:
    """Whether a value is a number, or a stored list of nothing but numbers."""
    pattern = text(f"^{_NUMBER}{repeated(ITEM_SEPARATOR + _NUMBER)}$")
    return f"coalesce(regexp_matches({value}, {pattern}), false)"


def first_value(value: str, rank: str) -> str:
    """Aggregate: the best-ranked value that is not null."""
    return f"arg_min({value}, case when {value} is not null then {rank} end)"


def list_union(stored_list: str, rank: str) -> str:
    """Aggregate: stored lists joined in rank order. Pass the result to `without_repeats`."""
    return f"joined_by_rank({stored_list}, {rank})"


def without_repeats(stored_list: str) -> str:
    """A stored list with only the first of equal items."""
    return f"without_repeats({stored_list})"


def as_set(stored_list: str) -> str:
    """A stored list in a form that is equal for equal sets."""
    ordered = stored(f"list_sort(list_distinct({items(stored_list)}))")
    # Most lists have one item, and splitting them would be wasted.
    return case([(f"contains({stored_list}, {SEPARATOR})", ordered)], stored_list)


def hashed(*values: str) -> str:
    """A number that stands for some values. A bare `hash` of text is quicker, but only fit to find rows to compare."""
    return f"hash({', '.join(f'collision_safe({value})' for value in values)})"


def any_of(conditions: Iterable[str]) -> str:
    return f"({' or '.join(conditions) or 'false'})"


def literal_rows(columns: Mapping[str, str], rows: Iterable[Iterable[str | int | None]]) -> Query:
    """A query of a few given rows, whose columns have the given SQL types."""

    def literal(value: str | int | None) -> str:
        return text(value) if isinstance(value, str) else "null" if value is None else str(value)

    listed = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    if not listed:
        return empty(columns)
    cast = select_list({alias: f"cast({name(alias)} as {kind})" for alias, kind in columns.items()})
    return f"select {cast} from (values {listed}) as t({names(columns)})"
