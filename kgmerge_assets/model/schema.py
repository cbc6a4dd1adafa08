"""How rows are stored between stages, and what type each column has in the release.

Stages see every data column as text, so that sources which disagree on a type can be stacked. Each stored value says
what it is, whatever else its column holds:

- Text is stored as it is. An empty cell is null.
- A number, boolean or nested value is `JSON_MARK` followed by its compact JSON. So is a null inside a list, and text
  that holds the mark or the separator. Only `negated`, which is always a boolean, has no mark.
- A list is its items with `ITEM_SEPARATOR` between them and after the last. A list of text in one of Biolink's list
  slots needs no separator at its end, since there a single text is a list too.
- JSON's `""` and `[]` count as null too, but are stored as `BLANKS` so that JSON Lines can give them back.

A `Column` sums up what a column holds. It decides the type in the release and spares queries the decoding of plain
text, but it never decides a merge. `typed.py` has the SQL that reads stored values.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["nodes", "edges"]
KINDS: tuple[Kind, ...] = ("nodes", "edges")
ENDS = ("subject", "object")
# The node columns by which people look a node up. The surest come first.
NAME_COLUMNS = (
    *("id", "equivalent_identifiers", "name", "symbol", "full_name", "exact_synonym"),
    *("synonym", "narrow_synonym", "broad_synonym", "related_synonym"),
)
TRIPLE = ("subject", "predicate", "object")
REQUIRED: Mapping[Kind, tuple[str, ...]] = {"nodes": ("id",), "edges": TRIPLE}
ID_COLUMNS: Mapping[Kind, tuple[str, ...]] = {"nodes": ("id",), "edges": ENDS}

ITEM_SEPARATOR = "\x1f"
JSON_MARK = "\x1e"
# The space tells this `[]` from a value in a column that is declared as JSON.
BLANKS: Mapping[str, str] = {'""': JSON_MARK + '""', "[]": JSON_MARK + "[ ]"}

# `_row` orders a source's rows and locates them: the file's index, shifted by LINE_BITS, plus the line number.
LINE_BITS = 33
ROW_BITS = 50
# A row's rank in the whole graph puts its source's rank above `_row`, and leaves one bit to spare.
MAX_SOURCES = 1 << (62 - ROW_BITS)

# Bookkeeping columns of stored rows. Stages' working columns start with two underscores.
BOOKKEEPING = frozenset(
    {
        "_row",
        "_file",
        "_line",
        "_source",
        "_merged_into",
        "_first",
        "_former_id",
        "_reason",
        "_missing",
        "_filter",
    }
)

ItemType = Literal["none", "blank", "text", "boolean", "integer", "float", "json"]


def is_bookkeeping(name: str) -> bool:
    return name.lower() in BOOKKEEPING or name.startswith("__")


@dataclass(frozen=True)
class Column:
    """The type of a column. `item` is `none` if it holds nothing, and `blank` if only `BLANKS` and null items."""

    item: ItemType = "text"
    is_list: bool = False
    # Whether some value may need care in TSV or JSON: it holds a control character, a quote, a backslash or a list
    # separator, or starts with a bracket.
    needs_escaping: bool = False
    # Whether some value has a mark, or ends in the separator.
    marked: bool = False
    # Whether some item is not plainly of the type `item`: it has another type, is null, or is escaped text.
    mixed: bool = False
    # Whether it holds both lists and single values.
    ragged: bool = False
    # Whether it holds an integer that a double would round.
    has_long_integer: bool = False
    has_blanks: bool = False

    @property
    def is_array(self) -> bool:
        """Whether its type in the release is a list. Nested values of both shapes are each one JSON value."""
        return self.is_list and not (self.item == "json" and self.ragged)

    def unify(self, other: "Column") -> "Column":
        """The narrowest type that holds both columns' values."""
        items = {self.item, other.item} - {"none"}
        items = items - {"blank"} or items
        has_long_integer = self.has_long_integer or other.has_long_integer
        if items == {"integer", "float"} and not has_long_integer:
            items = {"float"}
        disagree = len(items) > 1
        item: ItemType = "json" if "json" in items else "text" if disagree else next(iter(items), "none")
        is_list = self.is_list or other.is_list
        has_singles = any(not column.is_list and column.item not in ("none", "blank") for column in (self, other))
        return Column(
            item,
            is_list,
            self.needs_escaping or other.needs_escaping,
            self.marked or other.marked,
            self.mixed or other.mixed or (disagree and (self.marked or other.marked)),
            self.ragged or other.ragged or (is_list and has_singles and (self.marked or other.marked)),
            has_long_integer,
            self.has_blanks or other.has_blanks,
        )


# `exact` is a number that neither a double nor a 64-bit integer holds. A `misfit` is not of its column's declared type.
ValueKind = Literal[
    "text", "escaped text", "null", "boolean", "integer", "long integer", "float", "exact", "nested", "misfit"
]
# The type of a column that holds only one kind of value.
VALUE_KINDS: Mapping[ValueKind, Column] = {
    "text": Column(),
    "escaped text": Column(needs_escaping=True, marked=True, mixed=True),
    "null": Column("blank", marked=True, mixed=True),
    "boolean": Column("boolean", marked=True),
    "integer": Column("integer", marked=True),
    "long integer": Column("integer", marked=True, has_long_integer=True),
    "float": Column("float", marked=True),
    "exact": Column(marked=True, mixed=True),
    "nested": Column("json", marked=True),
    "misfit": Column(needs_escaping=True, marked=True, mixed=True),
}

Schema = dict[str, Column]


def unify(schemas: Iterable[Mapping[str, Column]]) -> Schema:
    """All the schemas' columns in order of first sight. Names that differ only in letter case are one column."""
    spelling: dict[str, str] = {}
    united: Schema = {}
    for schema in schemas:
        for name, column in schema.items():
            name = spelling.setdefault(name.lower(), name)
            united[name] = united[name].unify(column) if name in united else column
    return united


@dataclass(frozen=True)
class Part:
    """One Parquet file of a dataset. Its rows are in `_row` order."""

    name: str
    rows: int
    first_row: int
    last_row: int


@dataclass(frozen=True)
class Dataset:
    """Rows stored as Parquet parts in one folder, with `_row`, `_file` and text columns. A part may lack columns."""

    parts: tuple[Part, ...]
    columns: Schema
    # Columns that have one short value in every row, by their names in lower case. Queries need not read them.
    constants: dict[str, str] = field(default_factory=dict)
    # For each column, by its name in lower case: the file and line of the first value of each kind, in that order.
    first_seen: dict[str, dict[ValueKind, str]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


def earliest(first_seen: Iterable[Mapping[str, Mapping[ValueKind, str]]]) -> dict[str, dict[ValueKind, str]]:
    """The `first_seen` of rows that are stacked in this order."""
    locations_by_column: dict[str, dict[ValueKind, str]] = {}
    for part in first_seen:
        for name, locations in part.items():
            for kind, location in locations.items():
                locations_by_column.setdefault(name, {}).setdefault(kind, location)
    return locations_by_column


def common(constants: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The constants that stay so when their rows are stacked."""
    return {
        name: value
        for first in constants[:1]
        for name, value in first.items()
        if all(part.get(name) == value for part in constants)
    }
