"""The QC report's figures as metadata, for a source or for the whole graph."""

from collections.abc import Sequence
from dataclasses import astuple, fields

from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.metadata import Metadata, grid
from kgmerge_assets.qc.report import ROWS_SHOWN_PER_SOURCE
from kgmerge_assets.qc.tally import Findings


def described(findings: Findings, rows: Sequence[LedgerRow]) -> Metadata:
    values: Metadata = {"ledger": grid([each.name for each in fields(LedgerRow)], map(astuple, rows))}
    for name, tally in findings.first(ROWS_SHOWN_PER_SOURCE).tables.items():
        if tally.rows:
            header = list(tally.rows[0])
            others = [[tally.others if column == "count" else "(others)" for column in header]] if tally.others else []
            values[f"{name}_table"] = grid(
                header, [*([row[column] for column in header] for row in tally.rows), *others]
            )
    return {**findings.figures, **values}
