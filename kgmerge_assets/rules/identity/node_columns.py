"""The other ids that nodes list in columns such as `same_as`, as mapping rows."""

from collections.abc import Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import IDENTIFIER
from kgmerge_assets.model.query import Rows
from kgmerge_assets.rules.identity.claims import equivalences


def listed_ids(nodes: Rows, columns: Sequence[str]) -> str:
    """A row from each listed id to the id of the node that lists it. The column's name stands as the predicate."""
    items = sql.union(
        f"select _row, _file, id as subject_id, {sql.text(column)} as predicate_id, "
        f"unnest({sql.items(nodes.value(column))}) as object_id from ({nodes.query}) as t"
        for column in columns
    )
    return equivalences(
        f"select * from ({items}) as t "
        f"where object_id <> subject_id and regexp_matches(object_id, {sql.text(IDENTIFIER)})"
    )
