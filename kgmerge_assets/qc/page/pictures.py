"""The page's pictures, drawn with CSS: where the rows went, histograms, and which categories link to which."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from kgmerge_assets.model.ledger import OUTCOMES, LedgerRow, total
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.qc.page.tally_tables import joined, number
from kgmerge_assets.qc.tally import Cell, Tally, weight

_MOST_BARS = 40
_MOST_CATEGORIES = 8
_ORDER = ("kept", "merged", "dangling", *(name for name in OUTCOMES if name not in ("kept", "merged", "dangling")))


def _summed(name: str, rows: Sequence[LedgerRow]) -> LedgerRow:
    counts = {column: total(rows, rows[0].kind, column) for column in ("rows_read", "remapped", *OUTCOMES)}
    return replace(rows[0], source=name, **counts)  # type: ignore[arg-type]


def flow(ledger: Sequence[LedgerRow], kind: Kind) -> Markup:
    """A bar for each source, split by what became of its rows."""
    rows = sorted((row for row in ledger if row.kind == kind), key=lambda row: -row.rows_read)
    if not rows:
        return Markup()
    everything = _summed(f"All {kind}", rows)
    if len(rows) > _MOST_BARS:
        rows = [*rows[:_MOST_BARS], _summed(f"{len(rows) - _MOST_BARS:,} other sources", rows[_MOST_BARS:])]
    shown = [name for name in _ORDER if name == "kept" or getattr(everything, name)]
    heads = joined(Markup('<th class="num"><i class="key {0}"></i>{0}</th>').format(name) for name in shown)
    return Markup(
        '<div class="panel table"><table class="flow"><thead><tr><th>source</th><th class="num">read</th><th></th>{}'
        '<th class="num">remapped</th></tr></thead><tbody>{}</tbody></table></div>'
    ).format(heads, joined(_flow_row(row, shown) for row in (everything, *rows)))


def _flow_row(row: LedgerRow, shown: Sequence[str]) -> Markup:
    counts = {name: getattr(row, name) for name in shown}
    parts = (
        Markup('<i class="{0}" style="flex:{1}" title="{0}: {2:.1%}"></i>').format(name, count, count / row.rows_read)
        for name, count in counts.items()
        if count and row.rows_read
    )
    cells = (
        Markup('<td class="num{}">{}</td>').format("" if count else " faint", number(count))
        for count in (*counts.values(), row.remapped)
    )
    return Markup('<tr><td>{}</td><td class="num">{}</td><td class="stack"><div>{}</div></td>{}</tr>').format(
        row.source, number(row.rows_read), joined(parts), joined(cells)
    )


def histogram(tally: Tally) -> Markup:
    """Rows of a label and a count. Heights follow the logarithm, or the long tail would not show."""
    top = math.log1p(max(map(weight, tally.rows), default=1))
    column = '<div><b>{}</b><i style="height:{:.0f}px"></i><span>{}</span></div>'
    columns = (
        Markup(column).format(number(weight(row)), 110 * math.log1p(weight(row)) / top, next(iter(row.values())))
        for row in tally.rows
    )
    return Markup('<div class="histogram">{}</div>').format(joined(columns))


def matrix(category_pairs: Tally) -> Markup:
    """The edges between the commonest categories: subjects down, objects across."""
    pairs = {(row["subject"], row["object"]): weight(row) for row in category_pairs.rows}
    if len(pairs) < 3:
        return Markup()
    sides = Counter[Cell](), Counter[Cell]()
    for pair, count in pairs.items():
        for side, name in zip(sides, pair, strict=True):
            side[name] += count
    subjects, objects = ([name for name, _ in side.most_common(_MOST_CATEGORIES)] for side in sides)
    top = max(pairs.values())

    def label(name: Cell) -> Markup:
        return Markup("<th>{}</th>").format(str(name).removeprefix("biolink:"))

    def cell(count: int) -> Markup:
        shade = Markup('<td style="--heat:{:.2f}">{}</td>').format(0.08 + 0.42 * math.sqrt(count / top), number(count))
        return shade if count else Markup("<td></td>")

    lines = (
        Markup("<tr>{}{}</tr>").format(label(first), joined(cell(pairs.get((first, each), 0)) for each in objects))
        for first in subjects
    )
    return Markup(
        '<div class="table"><table class="matrix"><tr><th>subject ↓ object →</th>{}</tr>{}</table></div>'
    ).format(joined(map(label, objects)), joined(lines))
