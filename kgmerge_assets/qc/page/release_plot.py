"""Each source's counts across the kept releases."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from kgmerge_assets.model.ledger import LedgerRow, total
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.qc.page.escaping import text
from kgmerge_assets.qc.page.tally_tables import joined, number

_MOST_BARS = 30
_MOST_COLUMNS = 4


def release_plot(ledgers: Mapping[str, Sequence[LedgerRow]]) -> Markup:
    """`ledgers` is keyed by version, oldest first. A source's count is of its rows that were kept or merged."""
    if len(ledgers) < 2:
        return Markup()
    versions = list(ledgers)[-_MOST_BARS:]
    series = {(f"All {kind}", kind): [total(ledgers[each], kind, "kept") for each in versions] for kind in KINDS}
    by_source: dict[tuple[str, str], list[int]] = {}
    for at, version in enumerate(versions):
        for row in ledgers[version]:
            by_source.setdefault((row.source, row.kind), [0] * len(versions))[at] = row.kept + row.merged
    heads = joined(Markup('<th class="num">{}</th>').format(text(each)) for each in versions[-_MOST_COLUMNS:])
    return Markup(
        '<div class="panel table" id="releases"><h3>Rows that each source brought, release by release</h3>'
        '<p class="note">Of {} kept releases, the bars show the newest {}, and the numbers the newest {}.</p>'
        "<table><thead><tr><th>source</th><th>kind</th><th></th>{}</tr></thead><tbody>{}</tbody></table></div>"
    ).format(
        len(ledgers),
        len(versions),
        min(len(versions), _MOST_COLUMNS),
        heads,
        joined(_line(*key, versions, counts) for key, counts in (*series.items(), *sorted(by_source.items()))),
    )


def _line(source: str, kind: str, versions: Sequence[str], counts: Sequence[int]) -> Markup:
    bars = (
        Markup('<i style="height:{:.0f}%" title="{}: {:,}"></i>').format(100 * count / max(*counts, 1), version, count)
        for version, count in zip(versions, counts, strict=True)
    )
    cells = (Markup('<td class="num">{}</td>').format(number(count)) for count in counts[-_MOST_COLUMNS:])
    return Markup('<tr><td class="name">{}</td><td>{}</td><td><div class="trend">{}</div></td>{}</tr>').format(
        text(source), kind, joined(bars), joined(cells)
    )
