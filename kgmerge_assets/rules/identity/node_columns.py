"""The other ids that nodes list in columns such as `same_as`, as mapping rows."""

from collections.abc import Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import IDENTIFIER
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.sql import Query
from kgmerge_assets.rules.identity.claims import equivalences


def listed_ids(nodes: Rows, columns: Sequence[str]) -> Query:
    """A row from each id in columns such as `same_as` to its node's id. The column's name stands as the predicate."""
    by_column = (
        f"""select _row, _file, id as subject_id, {sql.text(column)} as predicate_id,
                unnest({sql.items(nodes.value(column))}) as object_id
            from {nodes.relation} as t"""
        for column in columns
    )
    return equivalences(f"""
        with listed as ({sql.union(by_column)})
        select * from listed where object_id <> subject_id and regexp_matches(object_id, {sql.text(IDENTIFIER)})""")
