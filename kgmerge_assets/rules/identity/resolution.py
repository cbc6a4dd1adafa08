"""Deciding which mapping rows apply.

The rule is defined row by row, but order rarely matters. So SQL first gives each object its best-ranked row. A group
that then breaks no limit, and that no refused row could join instead, is final. Only the rows of the other groups are
taken one at a time, by `in_order`.
"""

from dataclasses import dataclass, replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.in_order import OUTCOMES, Limits, left_out
from kgmerge_assets.rules.identity.replacements import obsolete_ids

# Following chains of mappings. Each round doubles the distance covered, so a chain of a million takes twenty.
# The rows given have `row_rank`, `subject_id` and `object_id`, and no object twice. They are followed by `row_rank`,
# since integers join faster than ids.


def _steps(rows: Relation) -> Query:
    """Each row whose subject maps on, with the rank of the row `ahead` that maps it."""
    return f"select a.row_rank, b.row_rank as ahead from {rows} as a join {rows} as b on a.subject_id = b.object_id"


@dataclass(frozen=True)
class Roots:
    """Where chains end."""

    # The `row_rank` and `root` of each row whose subject maps on. None if there is no such row.
    chained: Relation | None
    # How many rows lead into a cycle. Their root is null.
    endless: int = 0

    def added_to(self, rows: Relation) -> Relation:
        """The rows with `root`, the id at the end of their chain."""
        if not self.chained:
            return Relation.of(f"select *, subject_id as root from {rows} as t")
        return Relation.of(f"""
            select r.*, case when e.row_rank is null then r.subject_id else e.root end as root
            from {rows} as r left join {self.chained} as e on r.row_rank = e.row_rank""")


def follow(space: Workspace, rows: Relation) -> Roots:
    """Find where each row's chain ends. Each round's table is dropped once the next one is made."""
    held = space.enter_context(Workspace(space.engine))
    steps = held.keep(f"select row_rank, ahead, false as ended from ({_steps(rows)}) as t")
    before, unended = None, space.count(steps)
    if not unended:
        return Roots(None)
    # Each round ends some chain until only those that never end are left.
    while unended and unended != before:
        with held:
            following = Workspace(space.engine)
            steps = following.keep(f"""
                select a.row_rank, coalesce(b.ahead, a.ahead) as ahead, coalesce(b.ended, true) as ended
                from {steps} as a left join {steps} as b on a.ahead = b.row_rank where not a.ended
                union all select row_rank, ahead, ended from {steps} where ended""")
        held.push(following)
        before, unended = unended, space.count(steps, "not ended")
    roots = space.keep(f"""
        select l.row_rank, case when l.ended then r.subject_id end as root
        from {steps} as l join {rows} as r on l.ahead = r.row_rank""")
    held.close()
    return Roots(roots, unended)


def onward(space: Workspace, rows: Relation, starts: Relation) -> Relation:
    """The `row_rank` of each row that lies on the way from one of the starting rows to the end of its chain."""
    held = space.enter_context(Workspace(space.engine))
    reached, jumps = held.keep(f"select row_rank from {starts} as t"), held.keep(_steps(rows))
    while space.count(jumps):
        with held:
            following = Workspace(space.engine)
            reached = following.keep(f"""
                select row_rank from {reached}
                union select j.ahead from {reached} as r join {jumps} as j on r.row_rank = j.row_rank""")
            jumps = following.keep(
                f"select a.row_rank, b.ahead from {jumps} as a join {jumps} as b on a.ahead = b.row_rank"
            )
        held.push(following)
    return reached


@dataclass(frozen=True)
class Resolution:
    """Relations that last as long as their workspace."""

    # `row_rank`, `subject_id`, `object_id` (unique), `predicate_id`, `file`, `line`, and `root`: the chain's end.
    applied: Relation
    # `row_rank`, `reason`, and as `cause` the rank of the row or the index of the one-id prefix that stood in the way.
    left_out: Relation
    # Each ambiguous `object_id` with each best `subject_id`, and its entry's `most_matches`. None if there is none.
    matches: Relation | None = None


def resolve(space: Workspace, claims: Query, limits: Limits, *, has_vetoes: bool, two_way: bool) -> Resolution:
    """Resolve the rows of a `claims` query. `two_way` says whether some come from nodes' own columns."""
    every_row = Relation.of(claims)
    usable = every_row.where("unused is null")
    usable = space.keep(_joining_listed_ids(usable)) if two_way else usable
    vetoes = every_row.where(f"unused = {sql.text(reasons.NEGATED)}") if has_vetoes else None
    # An obsolete term and its replacement are one id in all but name, so `one_id_prefixes` counts only the latter.
    limits = replace(limits, exempt=obsolete_ids(claims)) if limits.one_id_prefixes else limits

    with Workspace(space.engine) as scratch:
        rows = scratch.keep(f"select row_rank, subject_id, object_id from {usable} as t")
        refused = space.keep(_later_rows(rows))
        first_try = space.enter_context(Workspace(space.engine))
        roots = follow(first_try, _without(rows, refused))
        firsts = roots.added_to(_without(rows, refused))
        if ranks := _order_matters(first_try, firsts, rows, refused, vetoes, limits, has_cycles=bool(roots.endless)):
            ordered = Relation.of(f"select r.* from {rows} as r semi join {ranks} as p on r.row_rank = p.row_rank")
            decided = _in_order(first_try, ordered, vetoes, limits)
            refused = space.keep(sql.union([_without(refused, ranks).query, decided]))
            first_try.close()
            roots = follow(space, _without(rows, refused))
    return Resolution(roots.added_to(_without(usable, refused)), refused)


def _without(rows: Relation, others: Relation) -> Relation:
    return Relation.of(f"select r.* from {rows} as r anti join {others} as o on r.row_rank = o.row_rank")


def _joining_listed_ids(usable: Relation) -> Query:
    """A node that lists an id which an earlier row has claimed joins that id, instead of being refused."""
    is_reversed = "u.origin = 'from_nodes' and u.subject_id <> f.subject_id"
    return f"""
        with firsts as (
            select object_id, arg_min(subject_id, row_rank) as subject_id from {usable} as t group by object_id)
        select u.row_rank, case when {is_reversed} then u.object_id else u.subject_id end as subject_id,
            case when {is_reversed} then u.subject_id else u.object_id end as object_id, u.predicate_id, u.file, u.line
        from {usable} as u join firsts as f on u.object_id = f.object_id"""


def _later_rows(rows: Relation) -> Query:
    """The rows that are not the first for their object, with the reason that they get if the first one applies."""
    same = [("r.subject_id = f.subject_id", sql.text(reasons.REPEAT))]
    return f"""
        with contested as (
            select object_id, min(row_rank) as row_rank from {rows} group by object_id having count(*) > 1)
        select r.row_rank, {sql.case(same, sql.text(reasons.MAPS_ELSEWHERE))} as reason, c.row_rank as cause
        from contested as c
        join {rows} as f on f.row_rank = c.row_rank
        join {rows} as r on r.object_id = c.object_id and r.row_rank > c.row_rank"""


def members(rooted: Relation) -> Relation:
    """Each `id` of each group, with its `root`."""
    return Relation.of(f"""
        select object_id as id, root from {rooted} as t
        union all select distinct root as id, root from {rooted} as t where root is not null""")


def _order_matters(
    space: Workspace,
    firsts: Relation,
    rows: Relation,
    later: Relation,
    vetoes: Relation | None,
    limits: Limits,
    *,
    has_cycles: bool,
) -> Relation | None:
    """The ranks of the rows that must be taken one by one, if there are any."""
    in_cycles = f"select object_id from {firsts} as t where root is null"

    def rows_of(objects: Query) -> Relation:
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
        return rows_of(f"""
            with reachable as (
                select s.root from {rows} as r join {later} as l on r.row_rank = l.row_rank
                join {ids} as s on r.subject_id = s.id left join {ids} as o on r.object_id = o.id
                where s.root is distinct from o.root),
            unsettled as (select root from {broken} union all select root from reachable)
            select m.id as object_id from {ids} as m semi join unsettled as u on m.root = u.root
            union all {in_cycles}""")


def _broken_groups(ids: Relation, vetoes: Relation | None, limits: Limits) -> Query:
    """The `root` of each group that holds a negated pair or exceeds a limit."""
    broken = []
    if vetoes:
        broken.append(f"""
            select a.root from {vetoes} as v join {ids} as a on v.subject_id = a.id
            join {ids} as b on v.object_id = b.id where a.root = b.root""")
    if limits.max_size:
        broken.append(f"select root from {ids} group by root having count(*) > {limits.max_size}")
    if limits.one_id_prefixes:
        broken.append(f"""
            select root from {_guarded(ids, limits)} as t group by root, {sql.prefix("id")} having count(*) > 1""")
    return sql.union(broken)


def _guarded(ids: Relation, limits: Limits) -> Relation:
    """The ids that count for `one_id_prefixes`."""
    if limits.exempt:
        ids = Relation.of(f"select i.* from {ids} as i anti join {limits.exempt} as e on e.id = i.id")
    return ids.where(sql.one_of(f"lower({sql.prefix('id')})", map(str.lower, limits.one_id_prefixes)))


def _in_order(space: Workspace, rows: Relation, vetoes: Relation | None, limits: Limits) -> Query:
    """The rows that are left out when these are taken one at a time. Ids leave the engine as integer codes."""
    with Workspace(space.engine) as coding:
        codes = coding.keep(f"""
            with sides as (
                select subject_id as id, row_rank * 2 as code from {rows} as t
                union all select object_id as id, row_rank * 2 + 1 as code from {rows} as t)
            select id, min(code) as code from sides group by id""")
        pairs, barred = (space.engine.arrow(_coded(part, codes)) for part in (rows, vetoes or rows.where("false")))
        marks = (
            (f"lower({sql.prefix('id')}) = {sql.text(prefix.lower())}", str(index))
            for index, prefix in enumerate(limits.one_id_prefixes)
        )
        marked = space.engine.arrow(
            f"select code, cast({sql.case(marks, '0')} as bigint) as mark from {_guarded(codes, limits)} as t"
        )
    refused = space.upload(left_out(pairs, barred, marked, limits))
    reason = sql.case((f"outcome = {index}", sql.text(outcome)) for index, outcome in enumerate(OUTCOMES))
    return f"select row_rank, {reason} as reason, cause from {refused}"


def _coded(rows: Relation, codes: Relation) -> Query:
    return f"""
        select r.row_rank, s.code as subject, o.code as object
        from {rows} as r join {codes} as s on r.subject_id = s.id join {codes} as o on r.object_id = o.id"""
