"""Choosing each group's canonical id after grouping: a core source's, else the one with the best prefix."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from kgmerge_assets import biolink
from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity.resolution import members, onward

_CLASHES_SHOWN = 3
_MAPPINGS_SHOWN = 20


@dataclass(frozen=True)
class Preferences:
    """What makes an id a better leader than the end of its chain, strongest first."""

    # The core sources' ids: `id` (unique) and `source`.
    core: Relation | None
    # In lower case, best first.
    prefixes: Sequence[str]
    # `id`, `category` (one item) and `precedence`, if Biolink's prefix orders count.
    categories: Relation | None
    # Each obsolete `id`. None of them leads while its group has another id.
    obsolete: Relation | None = None


def with_leaders(
    space: Workspace, applied: Relation, claims: Query, wanted: Preferences, synonyms: Synonyms
) -> Relation:
    """The applied rows with the leader as `root`. Rows between it and the former root are reversed to point at it."""
    if not (wanted.core or wanted.prefixes or wanted.categories):
        return applied
    rows = space.keep(f"select row_rank, subject_id, object_id, root from {applied} as t")
    if wanted.core:
        _refuse_core_clashes(space, rows, claims, wanted.core)
    leaders = space.keep(_new_leaders(space, members(rows), wanted, synonyms))
    moved = Relation.of(f"select r.* from {rows} as r semi join {leaders} as l on r.root = l.root")
    from_leaders = Relation.of(f"select r.row_rank from {rows} as r join {leaders} as l on r.object_id = l.id")
    on_path = onward(space, moved, from_leaders)
    return Relation.of(f"""
        select r.row_rank, case when t.row_rank is null then r.subject_id else r.object_id end as subject_id,
            case when t.row_rank is null then r.object_id else r.subject_id end as object_id,
            r.predicate_id, r.file, r.line, coalesce(l.id, r.root) as root
        from {applied} as r left join {leaders} as l on r.root = l.root
        left join {on_path} as t on r.row_rank = t.row_rank""")


def _new_leaders(space: Workspace, ids: Relation, wanted: Preferences, synonyms: Synonyms) -> Query:
    """The `root` and the best `id` of each group in which the two differ."""
    prefix = f"lower({sql.prefix('m.id')})"
    joins, order = [], []
    if wanted.obsolete:
        joins.append(f"left join {wanted.obsolete} as o on m.id = o.id")
        order.append("o.id is not null")
    if wanted.core:
        joins.append(f"left join {wanted.core} as c on m.id = c.id")
        order.append("c.id is null")
    if wanted.prefixes:
        ranks = ((f"{prefix} = {sql.text(name)}", str(rank)) for rank, name in enumerate(wanted.prefixes))
        order.append(sql.case(ranks, str(len(wanted.prefixes))))
    if wanted.categories:
        orders = space.upload(_biolink_orders(synonyms))
        joins.append(f"left join ({_group_categories(ids, wanted.categories, orders)}) as g on m.root = g.root")
        joins.append(f"left join {orders} as b on g.category = b.category and {prefix} = b.prefix")
        order.append("b.preference nulls last")
    return f"""
        with best as (
            select m.root, m.id from {ids} as m {" ".join(joins)}
            qualify row_number() over (partition by m.root order by {", ".join(order)}, m.id <> m.root, m.id) = 1)
        select * from best where id <> root"""


def _group_categories(ids: Relation, categories: Relation, orders: Relation) -> Query:
    """Of the first row in each group that has categories with a prefix order, the most specific such category."""
    return f"""
        with depths as (select distinct category, depth from {orders})
        select m.root, c.category from {ids} as m join {categories} as c on m.id = c.id
        join depths as b on c.category = b.category
        qualify row_number() over (partition by m.root order by c.precedence, b.depth desc, c.category) = 1"""


def _biolink_orders(synonyms: Synonyms) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {"category": name, "depth": len(biolink.ancestors(name)), "prefix": prefix, "preference": rank}
            for name, category in biolink.CATEGORIES.items()
            for rank, prefix in enumerate(synonyms.families(category.id_prefixes))
        ]
    )


def _refuse_core_clashes(space: Workspace, rows: Relation, claims: Query, core: Relation) -> None:
    clashes = space.keep(f"""
        select min(m.id) as one, max(m.id) as other, arg_min(c.source, m.id) as source_of_one,
            arg_max(c.source, m.id) as source_of_other
        from {members(rows)} as m join {core} as c on m.id = c.id group by m.root having count(*) > 1""")
    if not (total := space.count(clashes)):
        return
    lines = []
    for one, other, *sources in space.engine.rows(f"select * from {clashes} order by one limit {_CLASHES_SHOWN}"):
        lines.append(f"The core ids {one} (of {sources[0]}) and {other} (of {sources[1]}) are joined by:")
        lines += _path(space, rows, claims, (one, other))
    if total > _CLASHES_SHOWN:
        lines.append(f"{total - _CLASHES_SHOWN} more groups hold several core ids.")
    advice = "A group may hold one core id. Remove a mapping from each path, or add a `Not` row for the two ids."
    raise DataError("\n".join([*lines, advice]))


def _path(space: Workspace, rows: Relation, claims: Query, ends: tuple[str, str]) -> list[str]:
    """The mappings between two ids of one group: those on the way to the root from one but not from the other."""
    group = space.keep(f"""
        with roots as (select root from {rows} where {sql.one_of("object_id", ends)})
        select r.* from {rows} as r semi join roots as g on r.root = g.root""")
    starts = (Relation.of(f"select row_rank from {group} where object_id = {sql.text(end)}") for end in ends)
    path = space.engine.rows(f"""
        with claims as ({claims}),
        ways as ({sql.union(onward(space, group, start).query for start in starts)}),
        on_one_way as (select row_rank from ways group by row_rank having count(*) = 1)
        select c.file, c.line, c.object_id, c.subject_id, count(*) over ()
        from claims as c join on_one_way as p on c.row_rank = p.row_rank
        order by c.row_rank limit {_MAPPINGS_SHOWN}""")
    lines = [f"  {file}{f', line {line}' if line else ''}: {old} -> {new}" for file, line, old, new, _ in path]
    return lines + ([f"  and {more} more"] if (more := path[0][-1] - len(path)) else [])
