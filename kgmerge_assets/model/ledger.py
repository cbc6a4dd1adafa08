"""The row ledger: where each source's rows went."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields

from kgmerge_assets.model.schema import KINDS, Kind

OUTCOMES = ("rejected", "filtered", "dangling", "merged", "singleton", "kept")


@dataclass(frozen=True)
class LedgerRow:
    """`rows_in` is counted before any transformer and `rows_read` after. `remapped` cuts across the outcomes."""

    source: str
    kind: Kind
    rows_read: int
    rejected: int
    filtered: int
    dangling: int
    merged: int
    singleton: int
    kept: int
    rows_in: int
    remapped: int
    # The rows that `ambiguous: each` added to those read.
    copies: int = 0

    @property
    def rows(self) -> int:
        """All that the outcomes must add up to."""
        return self.rows_read + self.copies

    @property
    def balances(self) -> bool:
        return self.rows == sum(getattr(self, outcome) for outcome in OUTCOMES)


def total(rows: Iterable[LedgerRow], kind: Kind, column: str) -> int:
    return sum(getattr(row, column) for row in rows if row.kind == kind)


def with_others_summed(rows: Sequence[LedgerRow], sources: Collection[str]) -> list[LedgerRow]:
    """An earlier ledger of an edition: its totals are true, but it names no source that is now left out."""
    others = [row for row in rows if row.source not in sources]
    counts = [field.name for field in fields(LedgerRow)[2:]]
    summed = (
        LedgerRow("(sources now left out)", kind, *(total(others, kind, column) for column in counts))
        for kind in KINDS
        if any(row.kind == kind for row in others)
    )
    return [*(row for row in rows if row.source in sources), *summed]


def ledger_figures(rows: Sequence[LedgerRow]) -> dict[str, int]:
    """Totals by names such as `nodes` (those kept) and `dangling_edges`."""
    return {
        kind if outcome == "kept" else f"{outcome}_{kind}": total(rows, kind, outcome)
        for outcome in reversed(OUTCOMES)
        for kind in KINDS
        if (outcome, kind) not in (("dangling", "nodes"), ("singleton", "edges"))
    }
