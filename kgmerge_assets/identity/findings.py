"""What is always reported about groups, since a single wrong mapping can fuse many things."""

from collections import defaultdict
from dataclasses import dataclass

from kgmerge_assets import sql
from kgmerge_assets.engines.base import Engine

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


def group_findings(engine: Engine, mappings: str) -> GroupFindings:
    """The findings for a relation with `object_id` and its canonical `subject_id`."""
    sizes = f"select subject_id, {sql.NULL_TEXT} as prefix, count(*) + 1 as size from {mappings} as t group by 1"
    prefix = sql.prefix("object_id")
    crowded = f"""
        select * from (
            select subject_id, prefix, others + case when prefix = {sql.prefix("subject_id")} then 1 else 0 end as size
            from (select subject_id, {prefix} as prefix, count(*) as others from {mappings} as t group by 1, 2) as t
        ) as t where size > 1 and prefix <> ''"""
    with engine.kept(f"select * from ({sizes}) as t union all {crowded}") as found:
        [(groups, same_prefix_groups)] = engine.rows(f"""
            select count(*) filter (where prefix is null), count(distinct case when prefix <> '' then subject_id end)
            from {found}""")
        shown = _shown(engine, mappings, found)
    largest = tuple(group for group in shown if group.prefix is None)
    return GroupFindings(groups, largest, same_prefix_groups, tuple(group for group in shown if group.prefix))


def _shown(engine: Engine, mappings: str, found: str) -> list[Group]:
    top = sql.union(
        f"select * from {found} where prefix {test} order by size desc, subject_id, prefix limit {GROUPS_SHOWN}"
        for test in ("is null", "is not null")
    )
    others = defaultdict(list)
    for leader, prefix, size, member in engine.rows(f"""
        select g.subject_id, g.prefix, g.size, m.object_id
        from ({top}) as g join {mappings} as m on g.subject_id = m.subject_id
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
