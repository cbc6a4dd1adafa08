"""Splitting a source's edges into kept, filtered and dangling."""

from collections.abc import Sequence

from kgmerge_assets import sql
from kgmerge_assets.project.filters import Filter
from kgmerge_assets.stages.filters import rule_name

FILTERED = "filtered"
DANGLING = "dangling"
# An end is no node, but the project keeps such edges.
LOOSE = "loose"


def lost_ids(links: str, ids: str) -> str:
    """The ends that are no node: `id`, and `__rule` if a filter removed the node. `ids` is `known_ids`.

    Looking up each distinct end, and then joining the few that are lost, is twice as fast as looking up every end.
    """
    ends = f"select subject as id from ({links}) as t union select object from ({links}) as t"
    return f"""
        select e.id, gone.__rule
        from ({without(ends, f"select id from ({ids}) as t where __rule is null", "id")}) as e
        left join (select * from ({ids}) as t where __rule is not null) as gone on gone.id = e.id"""


def fates(links: str, lost: str, filtered: str | None, rules: Sequence[Filter], prune: bool) -> str:
    """The links that are filtered or lack an end, with `_fate`, `_filter` and `_missing`.

    `lost` is the relation of `lost_ids`. `filtered` has the `__key` and `__rule` of the edges that filters match.
    A filter goes before a missing end, and an earlier filter before a later one.
    """
    first_rule = f"least(s.__rule, o.__rule{', f.__rule' if filtered else ''})"
    subject, object_ = (f"{end}.id is not null and {end}.__rule is null" for end in "so")
    missing = sql.case([(f"{subject} and {object_}", "'both'"), (subject, "'subject'"), (object_, "'object'")])
    fate = sql.case([("__rule is not null", sql.text(FILTERED))], sql.text(DANGLING if prune else LOOSE))
    return f"""
        with judged as (
            select l._row, l.subject, l.predicate, l.object, l.__former_subject, l.__former_object,
                {first_rule} as __rule, {missing} as _missing
            from ({links}) as l
            left join {lost} as s on s.id = l.subject
            left join {lost} as o on o.id = l.object
            {f"left join ({filtered}) as f on f.__key = l._row" if filtered else ""})
        select _row, subject, predicate, object, __former_subject, __former_object, _missing,
            {fate} as _fate, {rule_name(rules, "__rule")} as _filter
        from judged where __rule is not null or _missing is not null"""


def missing_ends(judged: str) -> str:
    """One row for each end that is no node: `_row`, `id`, and `written`, the id as the source wrote it."""
    return sql.union(
        f"""select _row, {end} as id, coalesce(__former_{end}, {end}) as written from {judged}
            where _fate <> {sql.text(FILTERED)} and _missing in ('{end}', 'both')"""
        for end in ("subject", "object")
    )


def without(rows: str, removed: str, key: str = "_row") -> str:
    return f"select t.* from ({rows}) as t anti join ({removed}) as gone on gone.{key} = t.{key}"
