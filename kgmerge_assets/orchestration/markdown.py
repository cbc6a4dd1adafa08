"""Tables for the UI, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

import dagster as dg

from kgmerge_assets.model.schema import ITEM_SEPARATOR

_LONGEST_CELL = 120


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> dg.MarkdownMetadataValue:
    lines = [map(_cell, header), ["---"] * len(header), *(map(_cell, row) for row in rows)]
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))


def _cell(value: object) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    text = " ".join(str("" if value is None else rounded(value)).replace(ITEM_SEPARATOR, "|").split())
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
    return escaped(text)


def rounded(value: object) -> object:
    """A float with four digits that matter. A fraction just short of 1 stays short of it."""
    if not isinstance(value, float):
        return value
    return min(float(f"{value:.4g}"), 0.9999) if abs(value) < 1 else round(value, 4)


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]()<>#!|~&$@])", r"\\\1", text)
