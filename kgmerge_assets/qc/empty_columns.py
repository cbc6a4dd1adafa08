"""The columns that a source's files have and never fill. Parsing has already noted them."""

from kgmerge_assets.graph.joined_graph import joined
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.qc.tally import Findings, Tally


def empty_columns(build: Build, source: str) -> Findings:
    read = {kind: joined(build, source, kind).ingested.accepted for kind in KINDS}
    found = Tally.of(
        {"source": source, "kind": kind, "column": name}
        for kind, rows in read.items()
        for name, column in rows.columns.items()
        if rows.rows and column.item in ("none", "blank")
    )
    return Findings({}, {"empty_columns": found} if found.rows else {})
