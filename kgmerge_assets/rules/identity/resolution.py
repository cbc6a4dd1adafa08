"""Deciding which mapping rows apply.

The rule is defined row by row, but order rarely matters. So SQL first gives each object its best-ranked row. A group
that then breaks no limit, and that no refused row could join instead, is final. Only the rows of the other groups are
taken one at a time, by `in_order`.
"""

from dataclasses import dataclass, replace

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.chains import follow
from kgmerge_assets.rules.identity.in_order import OUTCOMES, Limits, left_out
from kgmerge_assets.rules.identity.replacements import obsolete_ids


@dataclass(frozen=True)
class Resolution:
    """Relations that last as long as their workspace."""

    # `row_rank`, `subject_id`, `object_id` (unique), `predicate_id`, `file`, `line`, and `root`: the chain's end.
    applied: str
    # `row_rank`, `reason`, and as `cause` the rank of the row or the index of the one-id prefix that stood in the way.
    left_out: str


def resolve(space: Workspace, claims: str, limits: Limits, *, has_vetoes: bool, two_way: bool) -> Resolution:
    """Resolve the rows of a `claims` query. `two_way` says whether some come from nodes' own columns."""
    usable = f"(select * from ({claims}) as t where unused is null)"
    usable = space.keep(_joining_listed_ids(usable)) if two_way else usable
    vetoes = f"(select * from ({claims}) as t where unused = {sql.text(reasons.NEGATED)})" if has_vetoes else None
    # An obsolete term and its replacement are one id in all but name, so `one_id_prefixes` counts only the latter.
    limits = replace(limits, exempt=obsolete_ids(claims)) if limits.one_id_prefixes else limits
    with Workspace(space.engine) as scratch:
        rows = scratch.keep(f"select row_rank, subject_id, object_id from {usable} as t")
        refused = space.keep(_later_rows(rows))
        first_try = space.enter_context(Workspace(space.engine))
        roots = follow(first_try, _without(rows, refused))
        firsts = roots.added_to(_without(rows, refused))
        if ranks := _order_matters(first_try, firsts, rows, refused, vetoes, limits, has_cycles=bool(roots.endless)):
            ordered = f"(select r.* from {rows} as r semi join {ranks} as p on r.row_rank = p.row_rank)"
            decided = _in_order(first_try, ordered, vetoes, limits)
            refused = space.keep(f"select * from {_without(refused, ranks)} as t union all {decided}")
            first_try.close()
            roots = follow(space, _without(rows, refused))
    return Resolution(roots.added_to(_without(usable, refused)), refused)


def _without(rows: str, others: str) -> str:
    return f"(select r.* from {rows} as r anti join {others} as o on r.row_rank = o.row_rank)"


def _joining_listed_ids(usable: str) -> str:
    """A node that lists an id which an earlier row has claimed joins that id, instead of being refused."""
    is_reversed = "u.origin = 'from_nodes' and u.subject_id <> f.subject_id"
    return f"""
        select u.row_rank, case when {is_reversed} then u.object_id else u.subject_id end as subject_id,
            case when {is_reversed} then u.subject_id else u.object_id end as object_id, u.predicate_id, u.file, u.line
        from {usable} as u join (
            select object_id, arg_min(subject_id, row_rank) as subject_id from {usable} as t group by object_id
        ) as f on u.object_id = f.object_id"""


def _later_rows(rows: str) -> str:
    """The rows that are not the first for their object, with the reason that they get if the first one applies."""
    same = [("r.subject_id = f.subject_id", sql.text(reasons.REPEAT))]
    return f"""
        select r.row_rank, {sql.case(same, sql.text(reasons.MAPS_ELSEWHERE))} as reason, c.row_rank as cause
        from (select object_id, min(row_rank) as row_rank from {rows} group by object_id having count(*) > 1) as c
        join {rows} as f on f.row_rank = c.row_rank
        join {rows} as r on r.object_id = c.object_id and r.row_rank > c.row_rank"""


def members(rooted: str) -> str:
    """Each `id` of each group, with its `root`."""
    return f"""(
        select object_id as id, root from {rooted} as t
        union all select distinct root as id, root from {rooted} as t where root is not null)"""


def _order_matters(
    space: Workspace, firsts: str, rows: str, later: str, vetoes: str | None, limits: Limits, *, has_cycles: bool
) -> str | None:
    """The ranks of the rows that must be taken one by one, if there are any."""
    in_cycles = f"select object_id from {firsts} as t where root is null"

    def rows_of(objects: str) -> str:
        return space.keep(f"select r.row_rank from {rows} as r semi join ({objects}) as o on r.object_id = o.object_id")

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
            select s.root from {rows} as r join {later} as l on r.row_rank = l.row_rank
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
        counted = _counted(ids, limits)
        found.append(
            f"select root from {counted} where {guarded} group by root, {sql.prefix('id')} having count(*) > 1"
        )
    return sql.union(found)


def _counted(ids: str, limits: Limits) -> str:
    """The ids that count for `one_id_prefixes`."""
    return f"(select i.* from {ids} as i anti join {limits.exempt} as e on e.id = i.id) as t" if limits.exempt else ids


def _in_order(space: Workspace, rows: str, vetoes: str | None, limits: Limits) -> str:
    """A query for the rows that are left out when these are taken one at a time."""
    with Workspace(space.engine) as coding:
        codes = coding.keep(f"""
            select id, min(code) as code from (
                select subject_id as id, row_rank * 2 as code from {rows} as t
                union all select object_id as id, row_rank * 2 + 1 as code from {rows} as t
            ) as t group by id""")
        nothing = sql.empty({"row_rank": "bigint", "subject_id": "text", "object_id": "text"})
        pairs = [space.engine.arrow(_coded(each, codes)) for each in (rows, vetoes or f"({nothing})")]
        prefix, guarded = f"lower({sql.prefix('id')})", [each.lower() for each in limits.one_id_prefixes]
        marks = ((f"{prefix} = {sql.text(each)}", str(index)) for index, each in enumerate(guarded))
        marked = space.engine.arrow(
            f"select code, cast({sql.case(marks, '0')} as bigint) as mark from {_counted(codes, limits)} "
            f"where {sql.one_of(prefix, guarded)}"
        )
    found = space.upload(left_out(pairs[0], pairs[1], marked, limits))
    reason = sql.case((f"outcome = {index}", sql.text(each)) for index, each in enumerate(OUTCOMES))
    return f"select row_rank, {reason} as reason, cause from {found}"


def _coded(rows: str, codes: str) -> str:
    return f"""
        select r.row_rank, s.code as subject, o.code as object
        from {rows} as r join {codes} as s on r.subject_id = s.id join {codes} as o on r.object_id = o.id"""
