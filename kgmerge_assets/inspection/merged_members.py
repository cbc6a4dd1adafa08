"""Finding the input row that changed a merged node or edge, which need not be its first."""

from dataclasses import replace

from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content
from kgmerge_assets.model import sql


def members(changed: str, content: Content, graph: ComparedGraph) -> str:
    """The input rows behind one release's changed rows. `changed` is a query of those, each with its `__pair`."""
    merged = graph.rows(f"duplicate_{content.kind}", content.kind)
    merged = replace(merged, query=merged.where(f"__detail in (select id from ({changed}) as t)").query)
    rows = f"select *, {content.whole()} as __content from ({content.comparable(merged).query}) as t"
    columns = (f"coalesce(m.{name}, c.{name}) as {name}" for name in ("_source", "_file", "_line", "__content"))
    return f"""
        select c.__pair, {", ".join(columns)}, m.__content is not null as is_merged,
            coalesce(m._source = c._source and m._file = c._file and m._line = c._line, true) as is_first
        from (select *, {content.whole()} as __content from ({changed}) as t) as c
        left join ({rows}) as m on m.__detail = c.id"""


def differing_members(old: str, new: str) -> str:
    """For each `__pair` that a merged row changed: where that row was read, and a `__detail`. Takes two `members`."""
    both = sql.union(f"select *, {is_new} as is_new from ({rows}) as t" for is_new, rows in enumerate((old, new)))

    def one_sided(*columns: str) -> str:
        window = f"over (partition by {', '.join(columns)})"
        return f"min(is_new) {window} = max(is_new) {window}"

    marked = f"""
        select *, {one_sided("__pair", "_source", "__content")} as differs,
            {one_sided("__pair", "_source")} as is_alone,
            bool_or(is_merged) over (partition by __pair) as has_members
        from ({both}) as t"""
    details = {
        "is_new = 0": "this row no longer merges into it",
        "not is_first": "through this row, which merges into it",
    }
    detail = sql.case((condition, sql.text(words)) for condition, words in details.items())
    # A node that was one row has gained defaults, so its first row can seem to differ when it does not. It goes last.
    return f"""
        select __pair, _source, _file, _line, {detail} as __detail from ({marked}) as t where differs and has_members
        qualify row_number() over (
            partition by __pair order by is_alone desc, is_first, is_new desc, _source, _file, _line) = 1"""
