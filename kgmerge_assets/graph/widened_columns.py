"""Finds the columns whose values fit no one type, so that the database holds them as text or JSON."""

from collections.abc import Iterator, Mapping

from kgmerge_assets.graph.joined_graph import having, input_columns
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.schema import KINDS, VALUE_KINDS, Column, ValueKind, earliest

_CAUSES: Mapping[ValueKind, str] = {
    "misfit": "a value that is not of the column's type",
    "exact": "a number that a double cannot hold",
    "long integer": "an integer that a double cannot hold",
    "text": "text",
    "escaped text": "text",
    "boolean": "a boolean",
    "integer": "a number",
    "float": "a decimal number",
    "nested": "a nested value",
}


def widened_columns(build: Build) -> Iterator[str]:
    """A warning for each, which names the first value that did not fit those before it."""
    for kind in KINDS:
        first_seen = earliest(rows.ingested.accepted.first_seen for rows in having(build, kind).values())
        for name, column in input_columns(build, kind).items():
            if column.mixed and (cause := _first_conflict(first_seen.get(name.lower(), {}))):
                held_as = "JSON" if column.item == "json" else "text"
                yield f"The {kind[:-1]} column '{name}' is {held_as} in the database and Parquet: {cause}."


def _first_conflict(first_seen: Mapping[ValueKind, str]) -> str | None:
    so_far, first = Column("none"), ""
    for kind, location in first_seen.items():
        if kind in ("misfit", "exact"):
            return f"{location} has {_CAUSES[kind]}"
        if kind != "null":
            column = VALUE_KINDS["text" if kind == "escaped text" else kind]
            if (so_far := so_far.unify(column)).mixed:
                return f"{location} has {_CAUSES[kind]}, and {first}"
            first = f"{location} has {_CAUSES[kind]}" if kind == "long integer" or not first else first
    return None
