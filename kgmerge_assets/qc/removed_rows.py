"""A source's rows that were rejected, filtered, merged or removed as singletons: counted by reason, with an example."""

from collections.abc import Iterable, Iterator

from kgmerge_assets.graph.final_graph import Graph, table_rows
from kgmerge_assets.graph.joined_graph import rejected_rows
from kgmerge_assets.model import sql
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.query import Rows
from kgmerge_assets.qc.tally import Listing, counted

_SOURCE_AND_KIND = {"source": "source", "kind": "kind"}
# By outcome: what its rows are counted by.
_KEYS = {
    "rejected": _SOURCE_AND_KIND | {"reason": "reason"},
    "filtered": {"filter": "reason"} | _SOURCE_AND_KIND,
    "merged": _SOURCE_AND_KIND,
    "singleton": {"source": "source"},
}
_FIRST = f"arg_min(concat(_file, ', line ', {sql.LINE}, ': ' || label), _row)"


def listings(graph: Graph, ledger: Iterable[LedgerRow]) -> dict[str, Listing]:
    found = {}
    for outcome, keys in _KEYS.items():
        queries = [
            rows.select([], source=sql.text(row.source), kind=sql.text(row.kind), _file="_file", _row="_row", **values)
            for row in ledger
            if getattr(row, outcome)
            for rows, values in _rows(graph, row, outcome)
        ]
        if queries:
            found[f"{outcome}_rows"] = counted(sql.union(queries), keys, example=_FIRST)
    return found


def _rows(graph: Graph, row: LedgerRow, outcome: str) -> Iterator[tuple[Rows, dict[str, str]]]:
    """The rows with an outcome, and expressions for each one's `reason` and `label`."""
    label = "id" if row.kind == "nodes" else "concat_ws(' ', subject, predicate, object)"
    if outcome == "rejected":
        yield rejected_rows(graph.build, row.source, row.kind), {"reason": "reason", "label": sql.NULL_TEXT}
    elif outcome == "merged":
        label = "concat(_former_id || ' → ', id)" if row.kind == "nodes" else label
        for rows in table_rows(graph, f"duplicate_{row.kind}", row.source):
            yield rows.where("not _first"), {"label": label}
    else:
        reason = {"reason": "_filter"} if outcome == "filtered" else {}
        yield from (
            (rows, reason | {"label": label}) for rows in table_rows(graph, f"{outcome}_{row.kind}", row.source)
        )
