"""What a stage says about an output, in types that know nothing of Dagster."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from kgmerge_assets.model.schema import Column
from kgmerge_assets.model.sql import Relation
from kgmerge_assets.model.typed import sql_type

MOST_PREFIXES = 50


@dataclass(frozen=True)
class Grid:
    """A small table to show."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class ColumnTypes:
    types: Mapping[str, str]


@dataclass(frozen=True)
class Folder:
    """A path or a URL."""

    location: str


@dataclass(frozen=True)
class Page:
    """A link to an HTML page. Without `read`, it opens whichever page of this name was linked to last."""

    name: str
    # The path or URL to show where the UI cannot serve pages.
    location: str
    read: Callable[[], bytes] | None = None
    anchor: str = ""


@dataclass(frozen=True)
class RowPreview:
    """Where to find rows to show: a relation, and an expression for each heading."""

    relation: Relation
    columns: Mapping[str, str]


# Counts are numbers, so that the UI plots them across builds.
Metadata = dict[str, bool | int | float | str | Grid | ColumnTypes | Folder | Page]


def grid(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Grid:
    return Grid(list(header), list(map(list, rows)))


def column_schema(columns: Mapping[str, Column]) -> Metadata:
    return {"dagster/column_schema": ColumnTypes({name: sql_type(column) for name, column in columns.items()})}


def resolution_by_prefix(ids: Mapping[str, tuple[int, int, int]]) -> Grid:
    """By prefix: the ids, those that were rewritten, and those that resolved."""
    largest = sorted(ids.items(), key=lambda item: -item[1][0])[:MOST_PREFIXES]
    rows = ((prefix, *counts, f"{counts[2] / counts[0]:.1%}") for prefix, counts in largest)
    return grid(["prefix", "ids", "remapped", "resolved", "share resolved"], rows)
