"""Finding the input row that changed a merged node or edge, which need not be its first."""

from collections.abc import Sequence
from dataclasses import replace

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.model import sql

_DETAILS = {"is_new = 0": "this row no longer merges into it", "not is_first": "through this row, which merges into it"}


def differing_members(
    space: Workspace, changed: Sequence[str], graphs: Sequence[ComparedGraph], content: Content
) -> str:
    """The relation of each `__pair` that is merged in either graph, with the input row that differs and a `__detail`.

    `changed` has a query of the changed rows of the old graph and one of the new. Each row has its `__pair`.
    """
    merged = [space.keep(_members(rows, content, graph)) for rows, graph in zip(changed, graphs, strict=True)]
    members = sql.union(
        f"""select *, {is_new} as is_new from {own}
            union all select c.__pair, c._source, c._file, c._line, {content.whole()}, true, {is_new} from ({rows}) as c
            semi join {other} as m on m.__pair = c.__pair anti join {own} as o on o.__pair = c.__pair"""
        for is_new, (rows, own, other) in enumerate(zip(changed, merged, reversed(merged), strict=True))
    )

    def in_one_graph(*columns: str) -> str:
        window = f"over (partition by {', '.join(columns)})"
        return f"min(is_new) {window} = max(is_new) {window}"

    marked = f"""
        select *, {in_one_graph("__pair", "_source", "__content")} as differs,
            {in_one_graph("__pair", "_source")} as source_differs
        from ({members}) as t"""
    detail = sql.case((condition, sql.text(words)) for condition, words in _DETAILS.items())
    # A node that is one row has gained defaults, so a first row can seem to differ when it does not. It goes last.
    return space.keep(f"""
        select __pair, _source, _file, _line, {detail} as __detail from ({marked}) as t where differs
        qualify row_number() over (
            partition by __pair order by source_differs desc, is_first, is_new desc, _source, _file, _line) = 1""")


def _members(changed: str, content: Content, graph: ComparedGraph) -> str:
    """The input rows of those of a graph's changed rows that are merged."""
    merged = graph.rows(f"duplicate_{content.kind}", content.kind)
    merged = replace(merged, query=merged.where(f"__detail in (select id from ({changed}) as t)").query)
    rows = f"select *, {content.whole()} as __content from ({content.comparable(merged).query}) as t"
    return f"""
        select c.__pair, m._source, m._file, m._line, m.__content,
            m._source = c._source and m._file = c._file and m._line = c._line as is_first
        from ({changed}) as c join ({rows}) as m on m.__detail = c.id"""
