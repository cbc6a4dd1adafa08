"""Why a source's rows were rejected or filtered."""

from collections.abc import Iterable

from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.joined_graph import rejected_rows
from kgmerge_assets.graph.side_tables import table_rows
from kgmerge_assets.model import sql
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.qc.tally import Listing, counted


def listings(graph: Graph, ledger: Iterable[LedgerRow]) -> dict[str, Listing]:
    rejected, filtered = [], []
    for row in ledger:
        place = {"source": sql.text(row.source), "kind": sql.text(row.kind)}
        if row.rejected:
            rows = rejected_rows(graph.build, row.source, row.kind)
            rejected.append(rows.select(["reason"], _file="_file", _row="_row", **place))
        if row.filtered:
            pieces = table_rows(graph, f"filtered_{row.kind}", row.source)
            filtered += [each.select([], _filter="_filter", **place) for each in pieces]
    keys, found = {"source": "source", "kind": "kind"}, {}
    if rejected:
        first = f"arg_min(concat(_file, ', line ', {sql.LINE}), _row)"
        found["rejected_rows"] = counted(sql.union(rejected), keys | {"reason": "reason"}, example=first)
    if filtered:
        found["filtered_rows"] = counted(sql.union(filtered), {"filter": "_filter"} | keys)
    return found
