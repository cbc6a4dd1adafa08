"""Deciding which mapping rows apply.

The rule takes rows one by one, but order rarely matters. Give each object its first row: a group that then breaks
no limit, and that no refused row could reach, is final. Only the other groups' rows go through `in_order`.
"""

from dataclasses import dataclass

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.chains import follow
from kgmerge_assets.rules.identity.in_order import OUTCOMES, Limits, left_out


@dataclass(frozen=True)
class Resolution:
    """Relations that last as long as their workspace."""

    # `place`, `subject_id`, `object_id` (unique), `predicate_id`, `file`, `line`, and `root`: the chain's end.
    applied: str
    # `place`, `reason`, and as `cause` the place of the row or the one-id prefix that stood in the way.
    left_out: str


def resolve(space: Workspace, claims: str, limits: Limits, *, has_vetoes: bool, two_way: bool) -> Resolution:
    """Resolve the rows of a `claims` query. `two_way` says whether some come from nodes' own columns."""
    usable = f"(select * from ({claims}) as t where unused is null)"
    usable = space.keep(_turned(usable)) if two_way else usable
    vetoes = f"(select * from ({claims}) as t where unused = {sql.text(reasons.NEGATED)})" if has_vetoes else None
    with Workspace(space.engine) as scratch:
        rows = scratch.keep(f"select place, subject_id, object_id from {usable} as t")
        refused = space.keep(_later_rows(rows))
        first_try = space.enter_context(Workspace(space.engine))
        roots = follow(first_try, _without(rows, refused))
        firsts = roots.added_to(_without(rows, refused))
        if places := _order_matters(first_try, firsts, rows, refused, vetoes, limits, has_cycles=bool(roots.endless)):
            ordered = f"(select r.* from {rows} as r semi join {places} as p on r.place = p.place)"
            decided = _in_order(first_try, ordered, vetoes, limits)
            refused = space.keep(f"select * from {_without(refused, places)} as t union all {decided}")
            first_try.close()
            roots = follow(space, _without(rows, refused))
    return Resolution(roots.added_to(_without(usable, refused)), refused)


def _without(rows: str, others: str) -> str:
    return f"(select r.* from {rows} as r anti join {others} as o on r.place = o.place)"


def _turned(usable: str) -> str:
    """A node that lists an id which an earlier row has claimed joins that id, instead of being refused."""
    turns = "u.origin = 'from_nodes' and u.subject_id <> f.subject_id"
    return f"""
        select u.place, case when {turns} then u.object_id else u.subject_id end as subject_id,
            case when {turns} then u.subject_id else u.object_id end as object_id, u.predicate_id, u.file, u.line
        from {usable} as u join (
            select object_id, arg_min(subject_id, place) as subject_id from {usable} as t group by object_id
        ) as f on u.object_id = f.object_id"""


def _later_rows(rows: str) -> str:
    """The rows that are not the first for their object, as they fare if the first applies."""
    same = [("r.subject_id = f.subject_id", sql.text(reasons.REPEAT))]
    return f"""
        select r.place, {sql.case(same, sql.text(reasons.MAPS_ELSEWHERE))} as reason, c.place as cause
        from (select object_id, min(place) as place from {rows} group by object_id having count(*) > 1) as c
        join {rows} as f on f.place = c.place
        join {rows} as r on r.object_id = c.object_id and r.place > c.place"""


def members(rooted: str) -> str:
    """Each `id` of each group, with its `root`."""
    return f"""(
        select object_id as id, root from {rooted} as t
        union all select distinct root as id, root from {rooted} as t where root is not null)"""


def _order_matters(
    space: Workspace, firsts: str, rows: str, later: str, vetoes: str | None, limits: Limits, *, has_cycles: bool
) -> str | None:
    """The places of the rows that must be taken one by one, if there are any."""
    in_cycles = f"select object_id from {firsts} as t where root is null"

    def rows_of(objects: str) -> str:
        return space.keep(f"select r.place from {rows} as r semi join ({objects}) as o on r.object_id = o.object_id")

    if not vetoes and limits == Limits():
        return rows_of(in_cycles) if has_cycles else None
    with Workspace(space.engine) as scratch:
        # A hash names a group in less memory. If two collide, that only sends more rows the slow way.
        ids = scratch.keep(f"select id, hash(root) as root from {members(firsts)} as t where root is not null")
        broken = scratch.keep(_broken_groups(ids, vetoes, limits))
        if not has_cycles and not space.count(broken):
            return None
        # A refusal frees an object for its later rows, and those can push other groups over a limit.
        reachable = f"""
            select s.root from {rows} as r join {later} as l on r.place = l.place
            join {ids} as s on r.subject_id = s.id left join {ids} as o on r.object_id = o.id
            where s.root is distinct from o.root"""
        return rows_of(f"""
            {in_cycles} union all select m.id from {ids} as m
            semi join (select root from {broken} union all {reachable}) as b on m.root = b.root""")


def _broken_groups(ids: str, vetoes: str | None, limits: Limits) -> str:
    found = []
    if vetoes:
        found.append(f"""
            select a.root from {vetoes} as v join {ids} as a on v.subject_id = a.id
            join {ids} as b on v.object_id = b.id where a.root = b.root""")
    if limits.max_size:
        found.append(f"select root from {ids} group by root having count(*) > {limits.max_size}")
    if limits.one_id_prefixes:
        guarded = sql.one_of(f"lower({sql.prefix('id')})", map(str.lower, limits.one_id_prefixes))
        found.append(f"select root from {ids} where {guarded} group by root, {sql.prefix('id')} having count(*) > 1")
    return sql.union(found)


def _in_order(space: Workspace, rows: str, vetoes: str | None, limits: Limits) -> str:
    """A query for those of the rows that the rule, followed to the letter, leaves out."""
    with Workspace(space.engine) as coding:
        codes = coding.keep(f"""
            select id, min(code) as code from (
                select subject_id as id, place * 2 as code from {rows} as t
                union all select object_id as id, place * 2 + 1 as code from {rows} as t
            ) as t group by id""")
        nothing = sql.empty({"place": "bigint", "subject_id": "text", "object_id": "text"})
        pairs = [space.engine.arrow(_coded(each, codes)) for each in (rows, vetoes or f"({nothing})")]
        prefix, guarded = f"lower({sql.prefix('id')})", [each.lower() for each in limits.one_id_prefixes]
        marks = ((f"{prefix} = {sql.text(each)}", str(place)) for place, each in enumerate(guarded))
        marked = space.engine.arrow(
            f"select code, cast({sql.case(marks, '0')} as bigint) as mark from {codes} "
            f"where {sql.one_of(prefix, guarded)}"
        )
    found = space.upload(left_out(pairs[0], pairs[1], marked, limits))
    reason = sql.case((f"outcome = {place}", sql.text(each)) for place, each in enumerate(OUTCOMES))
    return f"select place, {reason} as reason, cause from {found}"


def _coded(rows: str, codes: str) -> str:
    return f"""
        select r.place, s.code as subject, o.code as object
        from {rows} as r join {codes} as s on r.subject_id = s.id join {codes} as o on r.object_id = o.id"""
