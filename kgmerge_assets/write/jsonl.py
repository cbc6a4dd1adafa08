"""KGX JSON Lines. A null is left out."""

import json
from dataclasses import replace

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import BLANKS, Column, Schema
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import as_json, unmarked
from kgmerge_assets.write.export_format import LineFormat, PartRows


class JsonlFormat(LineFormat):
    extension = "jsonl"
    is_kgx = True

    def lines(self, part: PartRows) -> Query:
        return json_lines(part.rows, part.columns)


def json_lines(rows: Rows, columns: Schema) -> Query:
    """One `concat` of the whole line, which copies each value once. It starts with `id`, which every row has."""
    texts: list[str] = []
    for name in sorted(filter(rows.has, columns), key=lambda name: name != "id"):
        value = sql.name(name)
        opening, inner, closing = _as_json(name, columns[name])
        opening = f"{',' if texts else '{'}{json.dumps(name, ensure_ascii=False)}:{opening}"
        before, after = (sql.case([(f"{value} is not null", sql.text(text))]) for text in (opening, closing))
        texts += [before, inner, after] if closing else [before, inner]
    return f"select _row, concat({', '.join(texts)}, '}}', chr(10)) as line from {rows.relation} as t"


def _as_json(name: str, column: Column) -> tuple[str, str, str]:
    """A stored value as JSON: some text, an expression, and some more text. Most values need no escapes."""
    value = sql.name(name)
    if column.has_blanks:
        blanks = ((f"{value} = {sql.text(stored)}", sql.text(written)) for written, stored in BLANKS.items())
        return "", sql.case(blanks, as_json(value, replace(column, has_blanks=False), name)), ""
    if column.item != "text" or column.needs_escaping or column.mixed or column.ragged:
        return "", as_json(value, column, name), ""
    if column.is_list:
        return '["', f"""replace({unmarked(value, column)}, {sql.SEPARATOR}, '","')""", '"]'
    return '"', value, '"'
