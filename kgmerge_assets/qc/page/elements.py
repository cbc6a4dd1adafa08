"""The page's tables and pictures, as HTML. `Markup` escapes every value that is put into it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

from markupsafe import Markup, escape

from kgmerge_assets.model.ledger import OUTCOMES, LedgerRow, total
from kgmerge_assets.model.schema import ITEM_SEPARATOR, KINDS, Kind
from kgmerge_assets.qc.tables import QcTable
from kgmerge_assets.qc.tally import Cell, Entry, Findings, Tally, amount, inflected, weight

# Hebrew, Arabic and their neighbours, and the characters that set a direction.
_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\u200f\u202a-\u202e\u2066-\u2069"
_RTL_RUN = re.compile(rf"([{_RTL}](?:[{_RTL}\d _.'\"/-]*[{_RTL}\d])?)")


def text(value: object) -> object:
    """Right-to-left words are isolated. Otherwise two of them would swap places around the arrow of "old → new"."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isascii():
        return value
    parts = enumerate(_RTL_RUN.split(value))
    return Markup("").join(Markup("<bdi>{}</bdi>").format(part) if at % 2 else part for at, part in parts)


def with_code(message: str) -> Markup:
    """Messages are written for the terminal, where the names of settings stand in backticks."""
    return Markup(re.sub(r"`([a-z_.: ]+)`", r"<code>\1</code>", str(escape(text(message)))))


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


def panels(specs: Iterable[QcTable], findings: Findings, *, of_source: bool = False) -> Markup:
    """The tables that have rows, then one line for each whose being empty is good news."""
    filled, clean = [], []
    for spec in specs:
        if findings.table(spec.name) != Tally():
            filled.append(_panel(spec, findings, of_source))
        elif spec.if_empty:
            clean.append(Markup("<li>{}</li>").format(spec.if_empty))
    grid = Markup('<div class="grid">{}</div>').format(joined(filled)) if filled else Markup()
    return grid + (Markup('<ul class="clean">{}</ul>').format(joined(clean)) if clean else "")


def _panel(spec: QcTable, findings: Findings, of_source: bool) -> Markup:
    tally, out_of = findings.table(spec.name), spec.out_of(findings.figures) if spec.out_of else None
    has_total = spec.unit and not (spec.out_of or spec.overlaps)
    return Markup('<div class="panel{}"{}><h3>{}<span>{}</span></h3>{}{}</div>').format(
        " wide" if spec.is_wide else "",
        "" if of_source else Markup(' id="t-{}"').format(spec.name),
        spec.title,
        amount(tally.total, spec.unit) if has_total else "",
        Markup('<p class="note">{}</p>').format(with_code(spec.note)) if spec.note else "",
        table(tally, spec.unit, without="source" if of_source else "", out_of=out_of),
    )


_MOST_BARS = 40
_MOST_CATEGORIES = 8
_ORDER = ("kept", "merged", "dangling", *(name for name in OUTCOMES if name not in ("kept", "merged", "dangling")))


def _summed(name: str, rows: Sequence[LedgerRow]) -> LedgerRow:
    counts = {column: total(rows, rows[0].kind, column) for column in ("rows_read", "copies", "remapped", *OUTCOMES)}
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
        Markup('<i class="{0}" style="flex:{1}" title="{0}: {2:.1%}"></i>').format(outcome, count, count / row.rows)
        for outcome, count in counts.items()
        if count and row.rows
    )
    copies = f" + {row.copies:,} copies" if row.copies else ""
    cells = map(_count, (*counts.values(), row.remapped))
    return Markup(
        '<tr><td class="name">{}</td><td class="num">{}</td><td class="stack"><div>{}</div></td>{}</tr>'
    ).format(name, number(row.rows_read) + copies, joined(parts), joined(cells))


def source_ledger(ledger: Sequence[LedgerRow], source: str) -> Markup:
    """All of a source's counts, with a column for its nodes and one for its edges."""
    rows = [row for row in ledger if row.source == source]
    is_transformed = any(row.rows_in != row.rows_read for row in rows)
    labels = {"rows_in": "before the transformer"} if is_transformed else {}
    copies = ["copies"] if any(row.copies for row in rows) else []
    labels |= {"rows_read": "read", **{name: name for name in (*copies, *_ORDER, "remapped")}}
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
        Markup("<tr>{}{}</tr>").format(label(first), joined(cell(pairs.get((first, second), 0)) for second in objects))
        for first in subjects
    )
    note = Markup('<p class="note cut">{}</p>').format(inflected(rest, "Not shown: # [edge|edges] of rarer pairs."))
    return Markup(
        '<div class="table"><table class="matrix"><tr><th>subject ↓ object →</th>{}</tr>{}</table></div>{}'
    ).format(joined(map(label, objects)), joined(lines), note if rest else "")


_MOST_RELEASES = 30
_MOST_NUMBERED_RELEASES = 4


def release_plot(ledgers: Mapping[str, Sequence[LedgerRow]]) -> Markup:
    """`ledgers` is keyed by version, oldest first. A source's count is of its rows that were kept or merged."""
    if len(ledgers) < 2:
        return Markup()
    versions = list(ledgers)[-_MOST_RELEASES:]
    series: dict[tuple[str, str], list[int]]
    series = {(f"All {kind}", kind): [total(ledgers[version], kind, "kept") for version in versions] for kind in KINDS}
    by_source: dict[tuple[str, str], list[int]] = {}
    for at, version in enumerate(versions):
        for row in ledgers[version]:
            by_source.setdefault((row.source, row.kind), [0] * len(versions))[at] = row.kept + row.merged
    # The sources that changed the most come first, since the rest are folded away.
    series |= sorted(by_source.items(), key=lambda line: (-abs(line[1][-1] - line[1][-2]), line[0]))
    heads = [
        ("", "source"),
        ("", "kind"),
        ("", ""),
        *(("num", text(version)) for version in versions[-_MOST_NUMBERED_RELEASES:]),
    ]
    cut = Markup('<p class="note cut">Of {} kept releases, the newest {} have bars and the newest {} numbers.</p>')
    note = (
        cut.format(len(ledgers), len(versions), _MOST_NUMBERED_RELEASES)
        if len(ledgers) > _MOST_NUMBERED_RELEASES
        else Markup()
    )
    table = folded(heads, [_line(*key, versions, counts) for key, counts in series.items()], note)
    title = "Rows that each source brought, release by release"
    return Markup('<div class="panel" id="releases"><h3>{}</h3>{}</div>').format(title, table)


def _line(source: str, kind: str, versions: Sequence[str], counts: Sequence[int]) -> Markup:
    bars = (
        Markup('<i style="height:{:.0f}%" title="{}: {:,}"></i>').format(100 * count / max(*counts, 1), version, count)
        for version, count in zip(versions, counts, strict=True)
    )
    cells = (Markup('<td class="num">{}</td>').format(number(count)) for count in counts[-_MOST_NUMBERED_RELEASES:])
    return Markup('<td class="name">{}</td><td>{}</td><td><div class="trend">{}</div></td>{}').format(
        text(source), kind, joined(bars), joined(cells)
    )
