"""KGX TSV, as kgx reads it: LF line ends, `|` between items, an empty cell for a false `negated`."""

import re
from dataclasses import replace

from kgmerge_assets import biolink
from kgmerge_assets.model import slots, sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column, Kind, Schema
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import as_json, holds_escapes, single_text, unmarked, without_blanks
from kgmerge_assets.write.export_format import LineFormat, PartRows, holds_any, quoted

_END = "\n"
_BREAKS = "\t\n\r"
# Matches every value that sets its column's `needs_escaping`.
NEEDS_ESCAPING = r'[\x00-\x1f|ǂ"\\\[{]'
# DuckDB, pandas and koza read such a cell up to the next quote, over tabs and line ends, unless it is quoted properly.
_OPEN_QUOTE = r'^[ \t\n\r]*"'
# An item holds a separator, or the cell passes for a list or object as JSON or Python writes it. `[Fe]` does not.
_MISREAD = "(?s)" + "|".join(
    [
        r"\|",
        r"[^\s\x1f]ǂ",
        r"^\['",
        r"""^\[.*['"].*\]$""",
        r"^\[([-+.,eE0-9\s\[\]{}]|true|false|null|NaN|Infinity)*\]$",
        r'^\{\s*".*\}$',
    ]
)
# In a list of ids, an item without a colon would be read as the end of the id before it.
_NO_PREFIX = r"|\x1f[^:\x1f]*(?:\x1f|$)"
_NESTED = r"\x1e[\[{]"


class TsvFormat(LineFormat):
    extension = "tsv"
    is_kgx = True

    def header(self, columns: Schema, kind: Kind) -> str:
        names = (name.translate(dict.fromkeys(map(ord, _BREAKS), " ")) for name in columns)
        cells = ('"' + name.replace('"', '""') + '"' if re.match(_OPEN_QUOTE, name) else name for name in names)
        return "\t".join(cells) + _END

    def lines(self, part: PartRows) -> Query:
        texts, tabs = [], ""
        for name, column in part.columns.items():
            if part.rows.has(name):
                texts += [sql.text(tabs), _cell(name, column)]
                tabs = ""
            tabs += "\t"
        line = f"concat({', '.join([*texts, sql.text(tabs[:-1] + _END)])})"
        return f"select _row, {line} as line from {part.rows.relation} as t"

    def counts(self, part: PartRows) -> dict[str, int]:
        """The values that TSV cannot carry as they are, by column and what was done to them."""
        counts = _loss_counts(part.rows, part.columns)
        if not counts:
            return {}
        [totals] = self.engine.rows(f"select {', '.join(counts.values())} from {part.rows.relation} as t")
        return {f"{part.kind}, {what}": count for what, count in zip(counts, totals, strict=True) if count}


def _cell(name: str, column: Column) -> str:
    value = sql.name(name)
    if name == "negated":
        return f"case when {value} = 'true' then 'True' end"
    if column.item == "json" and not column.mixed:
        return as_json(value, column, name)
    cell = text = _text(value, column)
    branches = [(_is_nested(value), as_json(value, column, name))] if column.item == "json" else []
    if column.is_list and _needs_care(name, column):
        branches.append((_splits_wrongly(name, column), as_json(value, replace(column, ragged=False), name)))
    if column.needs_escaping:
        for character in _BREAKS:
            cell = f"replace({cell}, chr({ord(character)}), ' ')"
        branches.append((_opens_a_quote(text), quoted(cell)))
    return sql.case(branches, cell)


def _needs_care(name: str, column: Column) -> bool:
    return column.needs_escaping or (column.is_list and (column.mixed or name in slots.ID_LISTS))


def _text(value: str, column: Column) -> str:
    if column.is_list:
        return f"replace({unmarked(value, column)}, {sql.SEPARATOR}, '|')"
    return single_text(value, replace(column, item="text"))


def _is_nested(value: str) -> str:
    return f"regexp_matches({value}, {sql.text(_NESTED)})"


def _splits_wrongly(name: str, column: Column) -> str:
    """Whether a list that is joined by `|` would be read back as other items."""
    value, column = without_blanks(sql.name(name), column)
    pattern = _MISREAD + (_NO_PREFIX if name in slots.ID_LISTS else "")
    wrongly = f"regexp_matches({unmarked(value, column)}, {sql.text(pattern)})"
    return sql.any_of([wrongly, holds_escapes(value)]) if column.mixed else wrongly


def _opens_a_quote(value: str) -> str:
    return f"regexp_matches({value}, {sql.text(_OPEN_QUOTE)})"


def _loss_counts(rows: Rows, columns: Schema) -> dict[str, str]:
    """Aggregates that count the values which TSV cannot carry as they are, by what is done to them."""
    counts: dict[str, str] = {}
    for name, column in columns.items():
        if _needs_care(name, column) and rows.has(name) and (column.item != "json" or column.mixed):
            value = _text(sql.name(name), column)
            as_list = _splits_wrongly(name, column) if column.is_list else "false"
            conditions = {
                "a tab or line break became a space": f"{holds_any(value, _BREAKS)} and not {as_list}",
                "starts with a quote, so the cell is quoted": f"{_opens_a_quote(value)} and not {as_list}",
            }
            if column.is_list:
                conditions["| cannot join these items, so the list is written as JSON"] = as_list
            is_text = f"not {_is_nested(sql.name(name))}" if column.item == "json" else "true"
            for what, when in conditions.items():
                counts[f"{name}: {what}"] = f"count(case when {is_text} and {when} then 1 end)"
    return counts


def untyped_columns(columns: Schema) -> list[str]:
    """The columns that read back as plain text, because a TSV header cannot say that they are lists or typed."""
    return [
        name
        for name, column in columns.items()
        if column.item not in ("none", "blank")
        and name not in biolink.SLOT_TYPES
        and (column.item != "text" or column.mixed or (column.is_list and name not in slots.LISTS))
    ]
