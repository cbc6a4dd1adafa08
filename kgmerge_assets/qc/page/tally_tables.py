"""Tallies as HTML tables. `Markup` escapes every value that is put into it."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.qc.page.sections import Panel
from kgmerge_assets.qc.tally import Cell, Entry, Tally, weight

_OPEN_ROWS = 8
_BIOLINK = "biolink:"
# What an empty cell means in these columns. Elsewhere it is "(none)".
_BLANKS = {"missing_subject": "", "missing_object": "", "name": "", "detail": "", "line": ""}


def joined(parts: Iterable[Markup]) -> Markup:
    return Markup("").join(parts)


def number(count: float) -> str:
    return f"{count:,}"


def _cell(column: str, value: Cell) -> Markup:
    if isinstance(value, int | float):
        return Markup('<td class="num">{}</td>').format(value if column == "line" else number(value))
    if not value:
        return Markup('<td class="faint">{}</td>').format(_BLANKS.get(column, "(none)") if value is None else "(none)")
    text = value.replace(ITEM_SEPARATOR, " | ")
    if text.startswith(_BIOLINK):
        return Markup('<td><span class="faint">{}</span>{}</td>').format(_BIOLINK, text.removeprefix(_BIOLINK))
    return Markup("<td>{}</td>").format(text)


def _row(entry: Entry, columns: Sequence[str], largest: int, is_folded: bool) -> Markup:
    cells = joined(_cell(column, entry.get(column)) for column in columns)
    if largest:
        bar = '<td class="num">{}</td><td class="bar"><i style="width:{:.1f}%"></i></td>'
        cells += Markup(bar).format(number(weight(entry)), 100 * weight(entry) / largest)
    return Markup('<tr class="more">{}</tr>' if is_folded else "<tr>{}</tr>").format(cells)


def table(tally: Tally, unit: str = "count", *, is_ranking: bool = False) -> Markup:
    """The first rows are open, and a switch shows the rest."""
    if not tally.rows:
        return Markup()
    first = tally.rows[0]
    columns = [name for name in first if name != "count"]
    largest = max(map(weight, tally.rows)) if "count" in first else 0
    heads = [("num" if isinstance(first[name], int) else "", name.replace("_", " ")) for name in columns]
    heads += [("num", unit), ("bar", "")] if largest else []
    opened = len(tally.rows) if len(tally.rows) <= _OPEN_ROWS + 2 else _OPEN_ROWS
    body = joined(_row(row, columns, largest, place >= opened) for place, row in enumerate(tally.rows))
    if tally.others and not is_ranking:
        rest = (
            '<td colspan="{}">others</td><td class="num">{}</td><td></td>'
            if largest
            else '<td colspan="{}">and {} more</td>'
        )
        style = "faint more" if opened < len(tally.rows) else "faint"
        body += Markup('<tr class="{}">{}</tr>').format(style, Markup(rest).format(len(columns), number(tally.others)))
    switch = Markup('<label><input type="checkbox"> show {} more</label>').format(len(tally.rows) - opened)
    return Markup('<div class="table"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>{}</div>').format(
        joined(Markup('<th class="{}">{}</th>').format(*head) for head in heads),
        body,
        switch if opened < len(tally.rows) else "",
    )


def panels(specs: Iterable[Panel], tables: dict[str, Tally], *, are_linked: bool = True) -> Markup:
    """The tables that have rows, then one line for each that is rightly empty."""
    filled, clean = [], []
    for spec in specs:
        if (tally := tables.get(spec.name, Tally())).rows:
            filled.append(_panel(spec, tally, are_linked))
        elif spec.none:
            clean.append(Markup("<li>{}</li>").format(spec.none))
    grid = Markup('<div class="grid">{}</div>').format(joined(filled)) if filled else Markup()
    return grid + (Markup('<ul class="clean">{}</ul>').format(joined(clean)) if clean else "")


def _panel(spec: Panel, tally: Tally, is_linked: bool) -> Markup:
    unit = spec.unit.removesuffix("s") if tally.total == 1 else spec.unit
    return Markup('<div class="panel{}"{}><h3>{}<span>{}</span></h3>{}{}</div>').format(
        " wide" if spec.is_wide else "",
        Markup(' id="t-{}"').format(spec.name) if is_linked else "",
        spec.title,
        "" if spec.is_ranking or spec.overlaps else f"{number(tally.total)} {unit}",
        Markup('<p class="note">{}</p>').format(spec.note) if spec.note else "",
        table(tally, spec.unit, is_ranking=spec.is_ranking),
    )
