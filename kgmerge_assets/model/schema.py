"""How rows are stored between stages, and what type each column has in the release.

Stages see every data column as text, so that sources which disagree on a type can be stacked and compared
as they are. A list is its items joined by `ITEM_SEPARATOR`, which makes a plain value a one-item list for free.
An empty cell or list is null. Booleans are `true` or `false`, and nested values are compact JSON.
A `Column` says which type the text gets back on export.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["nodes", "edges"]
KINDS: tuple[Kind, ...] = ("nodes", "edges")
REQUIRED: Mapping[Kind, tuple[str, ...]] = {"nodes": ("id",), "edges": ("subject", "predicate", "object")}
ID_COLUMNS: Mapping[Kind, tuple[str, ...]] = {"nodes": ("id",), "edges": ("subject", "object")}

ITEM_SEPARATOR = "\x1f"
JSON_MARK = "\x1e"

# `_row` orders a source's rows and locates them: the file's index, shifted by LINE_BITS, plus the line number.
LINE_BITS = 33
ROW_BITS = 50
# A row's rank in the whole graph puts its source's place above `_row`, and leaves one bit to spare.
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
        "_fate",
        "_reason",
        "_missing",
        "_filter",
    }
)

ItemType = Literal["none", "text", "boolean", "integer", "float", "json"]


def is_bookkeeping(name: str) -> bool:
    return name.lower() in BOOKKEEPING or name.startswith("__")


@dataclass(frozen=True)
class Column:
    """The type of a column. `none` is the item type of a column that holds no value."""

    item: ItemType = "text"
    is_list: bool = False
    # Whether some value may need care in TSV or JSON: it holds a control character, a quote, a backslash or a list
    # separator, or starts with a bracket.
    needs_escaping: bool = False

    def unify(self, other: "Column") -> "Column":
        """The narrowest type that holds both columns' values."""
        items = {self.item, other.item} - {"none"}
        item: ItemType = "text"
        if len(items) < 2:
            item = items.pop() if items else "none"
        elif items == {"integer", "float"}:
            item = "float"
        # JSON that becomes text has quotes.
        needs_escaping = (
            self.needs_escaping or other.needs_escaping or (item == "text" and "json" in (self.item, other.item))
        )
        return Column(item, self.is_list or other.is_list, needs_escaping)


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

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


def common(constants: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The constants that stay so when their rows are stacked."""
    return {
        name: value
        for first in constants[:1]
        for name, value in first.items()
        if all(each.get(name) == value for each in constants)
    }
