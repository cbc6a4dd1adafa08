"""The row ledger: where each source's rows went."""

from dataclasses import dataclass

from kgmerge_assets.schema import Kind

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

    @property
    def balances(self) -> bool:
        return self.rows_read == sum(getattr(self, outcome) for outcome in OUTCOMES)
