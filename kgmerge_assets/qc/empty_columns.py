"""The columns that a source's files have and never fill. Parsing has already noted them."""

from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.qc.tally import Findings, Tally


def empty_columns(build: Build, source: str) -> Findings:
    """A column that a transformer or the ontology reader made is no fault of the files, and is left out."""
    summary = joined_graph(build, source).summary
    read = {kind: rows.ingested for kind, rows in summary.kinds.items() if kind not in summary.transformed}
    found = Tally.of(
        {"source": source, "kind": kind, "column": name}
        for kind, rows in read.items()
        for name, column in rows.accepted.columns.items()
        if rows.accepted.rows and not rows.ontologies and column.item in ("none", "blank")
    )
    return Findings({}, {"empty_columns": found} if found.rows else {})
