"""The `mappings` and `mapping_conflicts` tables, from resolved rows, and the findings on their groups."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kgmerge_assets.engines.base import Engine, Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.ambiguity import match_lists
from kgmerge_assets.rules.identity.in_order import Limits
from kgmerge_assets.rules.identity.resolution import Resolution, members


def mappings(applied: Relation) -> Query:
    """Each rewritten id with its canonical one, the next id on the way there, and the row that joins the two."""
    return f"select object_id, root as subject_id, subject_id as via_id, predicate_id, file, line from {applied} as t"


def left_out(space: Workspace, resolution: Resolution, claims: Query, limits: Limits, *, has_cliques: bool) -> Relation:
    """The rows left out, with `reason` and `detail`. A `REPEAT` is no conflict."""
    if not space.count(resolution.left_out):
        columns = dict.fromkeys(("subject_id", "object_id", "reason", "detail", "predicate_id", "file"), "text")
        return Relation.of(sql.empty(columns | {"line": "bigint"}))
    reason, joins = "l.reason", ""
    if has_cliques:
        # A clique says which ids belong together and nothing more, so it cannot conflict with a group that holds them.
        reason = f"case when c.origin <> 'file' and s.root = o.root then {sql.text(reasons.REPEAT)} else l.reason end"
        ids = members(resolution.applied)
        joins = f"left join {ids} as s on c.subject_id = s.id left join {ids} as o on c.object_id = o.id"
    detail = _detail(limits)
    if resolution.matches:
        detail = f"coalesce(a.detail, {detail})"
        joins += f" left join ({match_lists(resolution.matches)}) as a on a.object_id = c.object_id"
    return space.keep(f"""
        with claims as not materialized ({claims})
        select c.subject_id, c.object_id, {reason} as reason, {detail} as detail,
            c.predicate_id, c.file, c.line
        from {resolution.left_out} as l join claims as c on l.row_rank = c.row_rank
        left join claims as cause on l.cause = cause.row_rank {joins}""")


def _detail(limits: Limits) -> str:
    where = "cause.file || coalesce(', line ' || cast(cause.line as text), '')"
    prefixes = enumerate(limits.one_id_prefixes)
    details = {
        reasons.MAPS_ELSEWHERE: f"{where} || ' joins ' || cause.object_id || ' to ' || cause.subject_id",
        reasons.CYCLE: "'earlier mappings lead from ' || c.subject_id || ' to ' || c.object_id",
        reasons.VETOED: f"{where} || ' says that ' || cause.subject_id || ' is not ' || cause.object_id",
        reasons.SAME_PREFIX: sql.case(
            (f"l.cause = {index}", sql.text(f"both groups have an id with the prefix {prefix}"))
            for index, prefix in prefixes
        ),
        reasons.TOO_LARGE: sql.text(f"a group may hold {limits.max_size} ids"),
    }
    return sql.case((f"l.reason = {sql.text(reason)}", detail) for reason, detail in details.items())


def labels(given: Sequence[Query], mappings: Relation, exempt: Relation | None = None) -> Query:
    """One name and category for each canonical id, from queries of `id`, `name` and `category` in order of precedence.

    A label of the canonical id itself comes before those of ids that map to it. The `exempt` ids get none.
    """
    numbered = (f"select *, {rank} as precedence from ({query}) as t" for rank, query in enumerate(given))
    order = "partition by coalesce(m.subject_id, l.id) order by m.subject_id is not null, l.precedence, l.id, l.name"
    return f"""
        with given as ({sql.union(numbered)}),
        ranked as (
            select coalesce(m.subject_id, l.id) as id, l.name, l.category, row_number() over ({order}) as row_rank
            from given as l left join {mappings} as m on l.id = m.object_id),
        best as (
            select id, {sql.first_value("name", "row_rank")} as name,
                {sql.first_value("category", "row_rank")} as category
            from ranked where name is not null or category is not null group by id)
        select l.* from best as l {f"anti join {exempt} as e on e.id = l.id" if exempt else ""}"""


# What is always reported about groups, since a single wrong mapping can fuse many things.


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
