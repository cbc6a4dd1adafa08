"""KGX JSON Lines. A null is left out."""

import json

from kgmerge_assets import sql
from kgmerge_assets.exports.lines import LineFormat
from kgmerge_assets.schema import Column, Kind, Schema
from kgmerge_assets.stages.rows import Rows
from kgmerge_assets.stages.typed import typed


def _lines(rows: Rows, columns: Schema, _: Kind) -> str:
    members = ", ".join(
        f"{sql.text(json.dumps(name, ensure_ascii=False) + ':')} || {json_value(sql.name(name), column)}"
        for name, column in columns.items()
        if rows.has(name)
    )
    return f"select _row, concat('{{', concat_ws(',', {members}), '}}', chr(10)) as line from ({rows.query}) as t"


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


JSONL = LineFormat("jsonl", lambda columns, kind: "", _lines)
