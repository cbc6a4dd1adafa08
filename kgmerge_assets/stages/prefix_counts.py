"""Counting the prefixes of a source's ids, which decides how each prefix is spelt."""

from kgmerge_assets import sql
from kgmerge_assets.schema import Kind
from kgmerge_assets.stages.rows import Rows

ID_COLUMNS: dict[Kind, tuple[str, ...]] = {"nodes": ("id",), "edges": ("subject", "object")}


def count_prefixes(rows: Rows, kind: Kind) -> str:
    """Each prefix with its number of ids, in order of first sight."""
    per_column = sql.union(
        f"select {sql.prefix(column)} as prefix, count(*) as ids, min(_row) * 2 + {place} as seen "
        f"from ({rows.query}) as t group by 1"
        for place, column in enumerate(ID_COLUMNS[kind])
    )
    return f"select prefix, cast(sum(ids) as bigint) from ({per_column}) as t group by prefix order by min(seen)"
