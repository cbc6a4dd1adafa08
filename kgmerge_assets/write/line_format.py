"""Formats in which a row is a line, so that sources' shares can be joined end to end."""

from collections.abc import Callable
from dataclasses import dataclass

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Kind, Schema


@dataclass(frozen=True)
class LineFormat:
    """`lines` returns a query of `_row` and `line`, which has its line end."""

    extension: str
    header: Callable[[Schema, Kind], str]
    lines: Callable[[Rows, Schema, Kind], str]


def quoted(value: str) -> str:
    """An expression for a value in double quotes, with its own quotes doubled."""
    return f"""'"' || replace({value}, '"', '""') || '"'"""


def holds_any(value: str, characters: str) -> str:
    return sql.any_of(f"contains({value}, chr({ord(character)}))" for character in characters)
