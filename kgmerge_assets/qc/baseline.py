"""The release that a build is compared with."""

from dataclasses import dataclass
from typing import Any

from kgmerge_assets.qc.ledger import LedgerRow


@dataclass(frozen=True)
class Baseline:
    graph_digest: str
    created: str
    ledger: list[LedgerRow]
    # As `kgmerge diff --json` gives them. None if that release has no database.
    changes: dict[str, Any] | None = None
