"""Finding the input row that changed a merged node or edge, which need not be its first."""

from collections.abc import Sequence
from dataclasses import replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.inspection.compared_graph import LOCATION, ComparedGraph
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.inspection.matching import key_values
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows


def differing_members(
    space: Workspace, changed: Sequence[Rows], graphs: Sequence[ComparedGraph], content: Content
) -> Rows:
    """For each pair that is merged in either graph, the input row that differs, with the pair's number as `__n`.

    `changed` has the changed rows of the old graph and those of the new, each with its `__pair`. The result tells
    whether the row `__is_new` and `__is_first`, and whether it `__is_extra`: its source gives the other graph fewer.
    """
    columns = changed[0].columns
    values = sql.names(["__pair", *LOCATION, *columns], "c")
    merged = [space.keep(_members(rows.query, content, graph)) for rows, graph in zip(changed, graphs, strict=True)]
    members = sql.union(
        f"""select {values}, __is_first, {is_new} as __is_new from {own} as c
            union all select {values}, true, {is_new} from ({rows.query}) as c
            semi join {other} as m on m.__pair = c.__pair anti join {own} as o on o.__pair = c.__pair"""
        for is_new, (rows, own, other) in enumerate(zip(changed, merged, reversed(merged), strict=True))
    )

    def is_surplus(group: str) -> str:
        return f"2 * count(*) over (partition by {group}, __is_new) > count(*) over (partition by {group})"

    marked = f"""
        select *, {is_surplus("__pair, _source, __content")} as __differs, {is_surplus("__pair, _source")} as __is_extra
        from (select *, {content.whole()} as __content from ({members}) as t) as t"""
    # A node that is one row has gained defaults, so a first row can seem to differ when it does not. It goes last.
    relation = space.keep(f"""
        select *, __pair as __n from ({marked}) as t where __differs
        qualify row_number() over (
            partition by __pair order by __is_extra desc, __is_first, __is_new desc, _source, _file, _line) = 1""")
    return Rows(f"select * from {relation}", columns)


def _members(changed: str, content: Content, graph: ComparedGraph) -> str:
    """The input rows of those of a graph's changed rows that are merged."""
    merged = graph.rows(f"duplicate_{content.kind}", content.kind)
    merged = replace(merged, query=merged.where(f"__detail in (select id from ({changed}) as t)").query)
    return f"""
        select c.__pair, m.*, m._source = c._source and m._file = c._file and m._line = c._line as __is_first
        from ({changed}) as c join ({content.comparable(merged).query}) as m on m.__detail = c.id"""


def moved_members(members: Rows, other: ComparedGraph, unpaired: Rows, content: Content) -> str:
    """The `__n` of each member that the other graph has elsewhere, and whether it `is_remapped` there.

    It is then part of another merged row, or among that graph's `unpaired` rows.
    """
    merged = other.rows(f"duplicate_{content.kind}", content.kind)
    merged = replace(merged, query=merged.where(f"_source in (select _source from ({members.query}) as t)").query)

    def keys(rows: Rows, more: str) -> str:
        values = key_values(rows, content)
        return f"""
            select distinct _source, {values["__written"]} as written, {values["__ids"]} as ids,
                coalesce({rows.value("predicate")}, '') as predicate, {more}
            from ({rows.query}) as t"""

    places = sql.union([keys(content.comparable(merged), "false as is_alone"), keys(unpaired, "true")])
    return f"""
        select m.__n, bool_or(p.ids <> m.ids) as is_remapped from ({keys(members, "__n")}) as m
        join ({places}) as p on p._source = m._source and p.written = m.written and p.predicate = m.predicate
        where p.is_alone or p.ids <> m.ids group by 1"""
