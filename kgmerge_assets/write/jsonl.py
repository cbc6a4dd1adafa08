"""KGX JSON Lines. A null is left out."""

import json

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column, Schema
from kgmerge_assets.model.typed import typed
from kgmerge_assets.write.export_format import LineFormat, PartRows


class JsonlFormat(LineFormat):
    extension = "jsonl"
    is_kgx = True

    def lines(self, part: PartRows) -> str:
        return json_lines(part.rows, part.columns)


def json_lines(rows: Rows, columns: Schema) -> str:
    """One `concat` of all the pieces, which copies each value once. It starts with `id`, which every row has."""
    pieces: list[str] = []
    for name in sorted(filter(rows.has, columns), key=lambda name: name != "id"):
        value = sql.name(name)
        opening, inner, closing = _pieces(value, columns[name])
        opening = f"{',' if pieces else '{'}{json.dumps(name, ensure_ascii=False)}:{opening}"
        before, after = (sql.case([(f"{value} is not null", sql.text(each))]) for each in (opening, closing))
        pieces += [before, inner, after] if closing else [before, inner]
    return f"select _row, concat({', '.join(pieces)}, '}}', chr(10)) as line from ({rows.query}) as t"


def _pieces(value: str, column: Column) -> tuple[str, str, str]:
    """A stored value as JSON: some text, an expression, and some more text. Most values need no escapes."""
    if column.item != "text" or column.needs_escaping:
        return "", json_value(value, column), ""
    return ('["', f"""replace({value}, {sql.SEPARATOR}, '","')""", '"]') if column.is_list else ('"', value, '"')


def json_value(value: str, column: Column) -> str:
    """A stored value as JSON text."""
    if column.item in ("json", "boolean"):
        return f"'[' || replace({value}, {sql.SEPARATOR}, ',') || ']'" if column.is_list else value
    written = f"cast(to_json({typed(value, column)}) as text)"
    if column.item != "float":
        return written
    # JSON has no NaN or infinity, so those go out as text.
    as_text = json_value(value, Column("text", column.is_list))
    return sql.case([(f"contains(lower({value}), 'n')", as_text)], written)
