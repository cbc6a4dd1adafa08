"""Edges with canonical endpoints.

Wide rows are never stored twice. A *link* is the narrow part of an edge: `_row`, `subject`, `predicate`, `object`
and whichever other columns were rewritten. `overlaid` puts links and wide rows together again.
"""

from collections.abc import Iterable

from kgmerge_assets import sql
from kgmerge_assets.stages.identifiers import Rewrite, former
from kgmerge_assets.stages.rows import Rows

ENDS = ("subject", "object")
TRIPLE = ("subject", "predicate", "object")


def normalized_links(edges: Rows, rewrite: Rewrite, carried: Iterable[str]) -> str:
    """Links with canonical ends, and `__former_subject` and `__former_object` where those were rewritten."""
    values = {"_row": "e._row"} | {name: edges.value(name, "e") for name in (*TRIPLE, *carried)}
    joins = []
    for end in ENDS:
        values[end], join = rewrite.lookup(f"e.{end}", f"{end}_map")
        values[f"__former_{end}"] = former(f"e.{end}", values[end])
        joins.append(join)
    return f"select {sql.select_list(values)} from ({edges.query}) as e {' '.join(joins)}"


def overlaid(edges: Rows, links: str, carried: Iterable[str]) -> Rows:
    """The wide rows of these links. A rewritten end fills `original_*`, unless the input already had."""
    narrow = {name.lower(): name for name in (*ENDS, *carried)}
    values = {name: value for name, value in edges.values("e").items() if name.lower() not in narrow}
    values |= {name: sql.names([name], "l") for name in narrow.values()}
    for end in ENDS:
        given = values.get(f"original_{end}")
        values[f"original_{end}"] = f"coalesce({given}, l.__former_{end})" if given else f"l.__former_{end}"
    query = f"""
        select e._row, e._file, {sql.select_list(values)}
        from ({edges.query}) as e join ({links}) as l on l._row = e._row"""
    return Rows(query, tuple(values))
