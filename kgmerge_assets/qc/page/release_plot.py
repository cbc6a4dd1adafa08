"""Each source's counts across the kept releases."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from kgmerge_assets.model.ledger import LedgerRow, total
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.qc.page.escaping import text
from kgmerge_assets.qc.page.tally_tables import folded, joined, number

_MOST_BARS = 30
_MOST_COLUMNS = 4


def release_plot(ledgers: Mapping[str, Sequence[LedgerRow]]) -> Markup:
    """`ledgers` is keyed by version, oldest first. A source's count is of its rows that were kept or merged."""
    if len(ledgers) < 2:
        return Markup()
    versions = list(ledgers)[-_MOST_BARS:]
    series: dict[tuple[str, str], list[int]]
    series = {(f"All {kind}", kind): [total(ledgers[each], kind, "kept") for each in versions] for kind in KINDS}
    by_source: dict[tuple[str, str], list[int]] = {}
    for at, version in enumerate(versions):
        for row in ledgers[version]:
            by_source.setdefault((row.source, row.kind), [0] * len(versions))[at] = row.kept + row.merged
    # The sources that changed the most come first, since the rest are folded away.
    series |= sorted(by_source.items(), key=lambda each: (-abs(each[1][-1] - each[1][-2]), each[0]))
    heads = [("", "source"), ("", "kind"), ("", ""), *(("num", text(each)) for each in versions[-_MOST_COLUMNS:])]
    cut = Markup('<p class="note cut">Of {} kept releases, the newest {} have bars and the newest {} numbers.</p>')
    note = cut.format(len(ledgers), len(versions), _MOST_COLUMNS) if len(ledgers) > _MOST_COLUMNS else Markup()
    table = folded(heads, [_line(*key, versions, counts) for key, counts in series.items()], note)
    title = "Rows that each source brought, release by release"
    return Markup('<div class="panel" id="releases"><h3>{}</h3>{}</div>').format(title, table)


def _line(source: str, kind: str, versions: Sequence[str], counts: Sequence[int]) -> Markup:
    bars = (
        Markup('<i style="height:{:.0f}%" title="{}: {:,}"></i>').format(100 * count / max(*counts, 1), version, count)
        for version, count in zip(versions, counts, strict=True)
    )
    cells = (Markup('<td class="num">{}</td>').format(number(count)) for count in counts[-_MOST_COLUMNS:])
    return Markup('<td class="name">{}</td><td>{}</td><td><div class="trend">{}</div></td>{}').format(
        text(source), kind, joined(bars), joined(cells)
    )
