"""Formats in which a row is a line, so that sources' shares can be joined end to end."""

from collections.abc import Callable
from dataclasses import dataclass

from kgmerge_assets.schema import Kind, Schema
from kgmerge_assets.stages.rows import Rows


@dataclass(frozen=True)
class LineFormat:
    """`lines` returns a query of `_row` and `line`."""

    extension: str
    header: Callable[[Schema, Kind], str]
    lines: Callable[[Rows, Schema, Kind], str]
