"""Tallies as HTML tables. `Markup` escapes every value that is put into it."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from kgmerge_assets.model.schema import ITEM_SEPARATOR
from kgmerge_assets.qc.page.escaping import text, with_code
from kgmerge_assets.qc.page.sections import Panel
from kgmerge_assets.qc.tally import Cell, Entry, Findings, Tally, weight
from kgmerge_assets.qc.wording import amount

_OPEN_ROWS = 8
_BIOLINK = "biolink:"
# In these columns an empty cell stays blank. Elsewhere it reads "(none)".
_BLANK = {"missing_subject", "missing_object", "name", "detail", "line", "version", "license", "url", "citation"}
# Short values break only between words, so that no column gets a letter per line. Longer ones have a least width and
# may break anywhere: `long` ones always, and `medium` ones on paper, which cannot scroll.
_SIZES = {"long": 24, "medium": 14}


def joined(parts: Iterable[Markup]) -> Markup:
    return Markup("").join(parts)


def number(count: float) -> str:
    return f"{count:,}"


def _cell(column: str, value: Cell) -> Markup:
    if isinstance(value, int | float):
        return Markup('<td class="num">{}</td>').format(value if column == "line" else number(value))
    if not value:
        return Markup('<td class="faint">{}</td>').format("" if value is None and column in _BLANK else "(none)")
    shown = value.replace(ITEM_SEPARATOR, " | ")
    size = next((name for name, length in _SIZES.items() if len(shown) > length), None)
    start = Markup(f'<td class="{size}">' if size else "<td>")
    if shown.startswith(_BIOLINK):
        start += Markup('<span class="faint">{}</span>').format(_BIOLINK)
    return Markup("{}{}</td>").format(start, text(shown.removeprefix(_BIOLINK)))


def _row(entry: Entry, columns: Sequence[str], largest: int) -> Markup:
    cells = joined(_cell(column, entry.get(column)) for column in columns)
    if largest:
        bar = '<td class="num">{}</td><td class="bar"><i style="width:{:.1f}%"></i></td>'
        cells += Markup(bar).format(number(weight(entry)), 100 * weight(entry) / largest)
    return cells


def table(tally: Tally, unit: str = "", *, without: str = "", out_of: int | None = None) -> Markup:
    """A last line says what is not listed."""
    if not tally.rows:
        return Markup('<p class="note cut">They are counted, and not listed.</p>' if tally.others else "")
    first = tally.rows[0]
    columns = [name for name in first if name not in ("count", without)]
    largest = max(map(weight, tally.rows)) if "count" in first else 0
    heads = [("num" if isinstance(first[name], int) else "", name.replace("_", " ")) for name in columns]
    heads += [("num", unit or "count"), ("bar", "")] if largest else []
    return folded(heads, [_row(row, columns, largest) for row in tally.rows], _not_listed(tally, unit, out_of))


def folded(heads: Iterable[tuple[str, object]], rows: Sequence[Markup], ending: Markup) -> Markup:
    """A table whose first rows are open, with a switch for the rest. Each head has a class, and each row its cells."""
    opened = len(rows) if len(rows) <= _OPEN_ROWS + 2 else _OPEN_ROWS
    switch = Markup('<label><input type="checkbox"> show {} more</label>').format(len(rows) - opened)
    lines = (
        Markup("<tr>{}</tr>" if at < opened else '<tr class="more">{}</tr>').format(row) for at, row in enumerate(rows)
    )
    return Markup('<div class="table"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>{}{}</div>').format(
        joined(Markup('<th class="{}">{}</th>').format(*head) for head in heads),
        joined(lines),
        switch if opened < len(rows) else "",
        ending,
    )


def _not_listed(tally: Tally, unit: str, out_of: int | None) -> Markup:
    if out_of is not None:
        words = f"Listed: the first {len(tally.rows):,} of {out_of:,}." if out_of > len(tally.rows) else ""
    elif unit and "count" in tally.rows[0]:
        words = f"Not listed: others, with {amount(tally.others, unit)}." if tally.others else ""
    else:
        words = f"Not listed: {tally.others:,} more." if tally.others else ""
    return Markup('<p class="note cut">{}</p>').format(words) if words else Markup()


def panels(specs: Iterable[Panel], found: Findings, *, of_source: bool = False) -> Markup:
    """The tables that have rows, then one line for each that is rightly empty."""
    filled, clean = [], []
    for spec in specs:
        if found.table(spec.name) != Tally():
            filled.append(_panel(spec, found, of_source))
        elif spec.none:
            clean.append(Markup("<li>{}</li>").format(spec.none))
    grid = Markup('<div class="grid">{}</div>').format(joined(filled)) if filled else Markup()
    return grid + (Markup('<ul class="clean">{}</ul>').format(joined(clean)) if clean else "")


def _panel(spec: Panel, found: Findings, of_source: bool) -> Markup:
    tally, out_of = found.table(spec.name), spec.out_of(found.figures) if spec.out_of else None
    has_total = spec.unit and not (spec.out_of or spec.overlaps)
    return Markup('<div class="panel{}"{}><h3>{}<span>{}</span></h3>{}{}</div>').format(
        " wide" if spec.is_wide else "",
        "" if of_source else Markup(' id="t-{}"').format(spec.name),
        spec.title,
        amount(tally.total, spec.unit) if has_total else "",
        Markup('<p class="note">{}</p>').format(with_code(spec.note)) if spec.note else "",
        table(tally, spec.unit, without="source" if of_source else "", out_of=out_of),
    )
