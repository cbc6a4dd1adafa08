"""The release that a build is compared with."""

from dataclasses import dataclass

from kgmerge_assets.inspection.changes import ReleaseDiff
from kgmerge_assets.model.ledger import LedgerRow


@dataclass(frozen=True)
class Baseline:
    graph_digest: str
    created: str
    ledger: list[LedgerRow]
    # None if that release's tables could not be read.
    changes: ReleaseDiff | None
    # The reports of earlier versions of kgmerge lack it.
    version: str = ""
