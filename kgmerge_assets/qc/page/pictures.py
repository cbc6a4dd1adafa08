"""The page's pictures, drawn with CSS: where the rows went, histograms, and the edges between categories."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from markupsafe import Markup

from kgmerge_assets.model.ledger import OUTCOMES, LedgerRow, total
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.qc.page.escaping import text
from kgmerge_assets.qc.page.tally_tables import joined, number
from kgmerge_assets.qc.tally import Cell, Tally, weight
from kgmerge_assets.qc.wording import inflected

_MOST_BARS = 40
_MOST_CATEGORIES = 8
_ORDER = ("kept", "merged", "dangling", *(name for name in OUTCOMES if name not in ("kept", "merged", "dangling")))


def _summed(name: str, rows: Sequence[LedgerRow]) -> LedgerRow:
    counts = {column: total(rows, rows[0].kind, column) for column in ("rows_read", "remapped", *OUTCOMES)}
    return replace(rows[0], source=name, **counts)  # type: ignore[arg-type]


def flow(ledger: Sequence[LedgerRow], kind: Kind, anchors: Mapping[str, str]) -> Markup:
    """A bar for each source, split by what became of its rows. `anchors` names the sources' sections."""
    rows = sorted((row for row in ledger if row.kind == kind), key=lambda row: -row.rows_read)
    if not rows:
        return Markup()
    everything = _summed(f"All {kind}", rows)
    if len(rows) > _MOST_BARS + 1:
        rows = [*rows[:_MOST_BARS], _summed(f"{len(rows) - _MOST_BARS:,} other sources", rows[_MOST_BARS:])]
    shown = [name for name in _ORDER if name == "kept" or getattr(everything, name)]
    heads = joined(Markup('<th class="num"><i class="key {0}"></i>{0}</th>').format(name) for name in shown)
    return Markup(
        '<div class="panel table"><table class="flow"><thead><tr><th>source</th><th class="num">read</th>'
        '<th class="stack"></th>{}<th class="num">remapped</th></tr></thead><tbody>{}</tbody></table></div>'
    ).format(heads, joined(_flow_row(row, shown, anchors.get(row.source)) for row in (everything, *rows)))


def _flow_row(row: LedgerRow, shown: Sequence[str], anchor: str | None) -> Markup:
    name = Markup('<a href="#{}">{}</a>').format(anchor, text(row.source)) if anchor else row.source
    counts = {name: getattr(row, name) for name in shown}
    parts = (
        Markup('<i class="{0}" style="flex:{1}" title="{0}: {2:.1%}"></i>').format(each, count, count / row.rows_read)
        for each, count in counts.items()
        if count and row.rows_read
    )
    cells = map(_count, (*counts.values(), row.remapped))
    return Markup(
        '<tr><td class="name">{}</td><td class="num">{}</td><td class="stack"><div>{}</div></td>{}</tr>'
    ).format(name, number(row.rows_read), joined(parts), joined(cells))


def source_ledger(ledger: Sequence[LedgerRow], source: str) -> Markup:
    """All of a source's counts, with a column for its nodes and one for its edges."""
    rows = [row for row in ledger if row.source == source]
    is_transformed = any(row.rows_in != row.rows_read for row in rows)
    labels = {"rows_in": "before the transformer"} if is_transformed else {}
    labels |= {"rows_read": "read", **{name: name for name in _ORDER}, "remapped": "remapped"}
    lines = (
        Markup("<tr><td>{}</td>{}</tr>").format(label, joined(_count(getattr(row, name)) for row in rows))
        for name, label in labels.items()
    )
    return Markup('<table class="ledger"><thead><tr><th>rows</th>{}</tr></thead><tbody>{}</tbody></table>').format(
        joined(Markup('<th class="num">{}</th>').format(row.kind) for row in rows), joined(lines)
    )


def _count(rows: int) -> Markup:
    return Markup('<td class="num{}">{}</td>').format("" if rows else " faint", number(rows))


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
    ends = Counter[Cell](), Counter[Cell]()
    for pair, count in pairs.items():
        for end, name in zip(ends, pair, strict=True):
            end[name] += count
    subjects, objects = ([name for name, _ in end.most_common(_MOST_CATEGORIES)] for end in ends)
    rest = category_pairs.total - sum(pairs.get(pair, 0) for pair in product(subjects, objects))
    top = max(pairs.values())

    def label(name: Cell) -> Markup:
        return Markup("<th>{}</th>").format(text(str(name).removeprefix("biolink:")))

    def cell(count: int) -> Markup:
        shade = Markup('<td style="--heat:{:.2f}">{}</td>').format(0.08 + 0.42 * math.sqrt(count / top), number(count))
        return shade if count else Markup("<td></td>")

    lines = (
        Markup("<tr>{}{}</tr>").format(label(first), joined(cell(pairs.get((first, each), 0)) for each in objects))
        for first in subjects
    )
    note = Markup('<p class="note cut">{}</p>').format(inflected(rest, "Not shown: # [edge|edges] of rarer pairs."))
    return Markup(
        '<div class="table"><table class="matrix"><tr><th>subject ↓ object →</th>{}</tr>{}</table></div>{}'
    ).format(joined(map(label, objects)), joined(lines), note if rest else "")
