"""What is always reported about groups, since a single wrong mapping can fuse many things."""

from collections import defaultdict
from dataclasses import dataclass

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Relation

GROUPS_SHOWN = 20
IDS_SHOWN = 10


@dataclass(frozen=True)
class Group:
    """`size` ids that share the canonical id `leader`: all of them, or those with `prefix`. `ids` has the first few."""

    leader: str
    size: int
    ids: tuple[str, ...]
    prefix: str | None = None


@dataclass(frozen=True)
class GroupFindings:
    """Groups are those that the mappings make, whether or not the graph uses all their ids."""

    groups: int = 0
    largest: tuple[Group, ...] = ()
    # How many groups join several ids of one prefix, and those that join the most.
    same_prefix_groups: int = 0
    same_prefix: tuple[Group, ...] = ()


def group_findings(engine: Engine, mappings: Relation, rows: int) -> GroupFindings:
    """The findings for so many rows of `object_id` and its canonical `subject_id`."""
    prefix, own = sql.prefix("object_id"), sql.prefix("subject_id")
    # Most groups are a pair of ids with two prefixes. Only as many of those as could be shown are looked at.
    by_prefix = f"""
        with notable as (
            select subject_id from {mappings} as t group by 1 having count(*) > 1 or bool_or({prefix} = {own})
            union (select subject_id from {mappings} as t order by 1 limit {GROUPS_SHOWN}))
        select m.subject_id, {prefix} as prefix, count(*) as others
        from {mappings} as m semi join notable as n on m.subject_id = n.subject_id group by 1, 2"""
    with engine.kept(by_prefix) as counts:
        sizes = Relation.of(f"""
            select subject_id, {sql.NULL_TEXT} as prefix, cast(sum(others) + 1 as bigint) as size
            from {counts} group by 1
            union all select subject_id, prefix, others + case when prefix = {own} then 1 else 0 end
            from {counts} where prefix <> '' and (others > 1 or prefix = {own})""")
        [(beyond_pairs, same_prefix_groups)] = engine.rows(f"""
            select sum(case when prefix is null then size - 2 end),
                count(distinct case when prefix is not null then subject_id end)
            from {sizes} as t""")
        shown = _largest_groups(engine, mappings, sizes)
    largest = tuple(group for group in shown if group.prefix is None)
    return GroupFindings(
        rows - int(beyond_pairs), largest, same_prefix_groups, tuple(group for group in shown if group.prefix)
    )


def _largest_groups(engine: Engine, mappings: Relation, sizes: Relation) -> list[Group]:
    top = sql.union(
        f"select * from {sizes} as t where prefix {test} order by size desc, subject_id, prefix limit {GROUPS_SHOWN}"
        for test in ("is null", "is not null")
    )
    others = defaultdict(list)
    for leader, prefix, size, member in engine.rows(f"""
        with largest as ({top})
        select g.subject_id, g.prefix, g.size, m.object_id
        from largest as g join {mappings} as m on g.subject_id = m.subject_id
        where g.prefix is null or g.prefix = {sql.prefix("m.object_id")}
        qualify row_number() over (partition by g.subject_id, g.prefix order by m.object_id) <= {IDS_SHOWN}
        order by g.size desc, g.subject_id, g.prefix, m.object_id"""):
        others[leader, prefix, size].append(member)
    return [
        Group(
            leader,
            size,
            (*([leader] if not prefix or leader.startswith(f"{prefix}:") else []), *ids)[:IDS_SHOWN],
            prefix,
        )
        for (leader, prefix, size), ids in others.items()
    ]
