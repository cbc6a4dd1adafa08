"""KGX TSV, as kgx reads it: no quoting, LF line ends, `|` between items and an empty cell for a false `negated`."""

from kgmerge_assets import biolink, sql
from kgmerge_assets.exports.lines import LineFormat
from kgmerge_assets.schema import Column, Kind, Schema
from kgmerge_assets.stages.rows import Rows

_BREAKS = "\t\n\r"
_WRAPPED = sql.text('^"' + sql.repeated('[^"]|""') + '"$')


def _header(columns: Schema, _: Kind) -> str:
    return "\t".join(name.translate(dict.fromkeys(map(ord, _BREAKS), " ")) for name in columns) + "\n"


def _lines(rows: Rows, columns: Schema, _: Kind) -> str:
    pieces, tabs = [], ""
    for name, column in columns.items():
        if rows.has(name):
            pieces += [sql.text(tabs), f"coalesce({_cell(name, column)}, '')"]
            tabs = ""
        tabs += "\t"
    return f"select _row, concat({', '.join([*pieces, sql.text(tabs[:-1])])}) as line from ({rows.query}) as t"


def _cell(name: str, column: Column) -> str:
    value = sql.name(name)
    if name == "negated":
        return f"case when {value} = 'true' then 'True' end"
    if column.item == "json":
        return f"'[' || replace({value}, {sql.SEPARATOR}, ',') || ']'" if column.is_list else value
    cell = f"replace({value}, {sql.SEPARATOR}, '|')" if column.is_list else value
    if not column.awkward:
        return cell
    if column.is_list:
        cell = sql.case([(_has_pipe(value), f"cast(to_json({sql.items(value)}) as text)")], cell)
    wrapped_again = f"""'"' || replace({cell}, '"', '""') || '"'"""
    cell = sql.case([(_looks_wrapped(cell), wrapped_again)], cell)
    for character in _BREAKS:
        cell = f"replace({cell}, chr({ord(character)}), ' ')"
    return cell


def _has_pipe(value: str) -> str:
    return f"contains({value}, '|')"


def _looks_wrapped(value: str) -> str:
    return f"""(starts_with({value}, '"') and regexp_matches({value}, {_WRAPPED}))"""


def loss_counts(rows: Rows, columns: Schema) -> dict[str, str]:
    """Aggregates that count the values which TSV cannot carry as they are, by what is done to them."""
    counts = {}
    for name, column in columns.items():
        if column.awkward and column.item != "json" and rows.has(name):
            value = sql.name(name)
            breaks = sql.any_of(f"contains({value}, chr({ord(character)}))" for character in _BREAKS)
            conditions = {
                "a tab or line break became a space": breaks,
                "in quotes already, so quoted once more": _looks_wrapped(value),
            }
            if column.is_list:
                conditions["an item holds |, so the list is written as JSON"] = _has_pipe(value)
            counts |= {f"{name}: {what}": f"count(case when {when} then 1 end)" for what, when in conditions.items()}
    return counts


def untyped_columns(columns: Schema) -> list[str]:
    """The columns that read back as plain text, because a TSV header cannot say that they are lists or typed."""
    return [
        name
        for name, column in columns.items()
        if column.item != "none"
        and name != "negated"
        and (column.item != "text" or (column.is_list and name not in biolink.LIST_SLOTS))
    ]


TSV = LineFormat("tsv", _header, _lines)
