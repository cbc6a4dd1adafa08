"""Splitting a source's edges into kept, filtered and dangling."""

from collections.abc import Mapping, Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.filters import rule_name
from kgmerge_assets.settings.filter_settings import Filter

FILTERED = "filtered"
DANGLING = "dangling"
# An end is no node, but the project keeps such edges.
LOOSE = "loose"


def fates(
    edges: Query, ids: Mapping[str, Relation], filtered: Query | None, rules: Sequence[Filter], prune: bool
) -> Query:
    """The edges that are filtered or lack an end, with their ends, `_fate`, `_filter` and `_missing`.

    `ids` has the `known_ids` for each end. `filtered` has the `__key` and `__rule` of the edges that filters match.
    A filter goes before a missing end, and an earlier filter before a later one.
    """
    first_rule = f"least(s.__rule, o.__rule{', f.__rule' if filtered else ''})"
    subject, object_ = "s.__known is null", "o.__known is null"
    missing = sql.case([(f"{subject} and {object_}", "'both'"), (subject, "'subject'"), (object_, "'object'")])
    outcome = sql.case([("__rule is not null", sql.text(FILTERED))], sql.text(DANGLING if prune else LOOSE))
    return f"""
        with source_edges as ({edges}),
        subjects as (select id, __rule, true as __known from {ids["subject"]} as t),
        objects as (select id, __rule, true as __known from {ids["object"]} as t),
        judged as (
            select e._row, e._file, e.subject, e.predicate, e.object, e.__former_subject, e.__former_object,
                {first_rule} as __rule, {missing} as _missing
            from source_edges as e
            left join subjects as s on s.id = e.subject
            left join objects as o on o.id = e.object
            {f"left join ({filtered}) as f on f.__key = e._row" if filtered else ""})
        select _row, _file, subject, predicate, object, __former_subject, __former_object, _missing,
            {outcome} as _fate, {rule_name(rules, "__rule")} as _filter
        from judged where __rule is not null or _missing is not null"""


def missing_ends(judged: Relation) -> Query:
    """One row for each end that is no node: `_row`, `id`, and `written`, the id as the source wrote it."""
    return sql.union(
        f"""select _row, {end} as id, coalesce(__former_{end}, {end}) as written from {judged}
            where _fate <> {sql.text(FILTERED)} and _missing in ('{end}', 'both')"""
        for end in ("subject", "object")
    )


def without(rows: Query, removed: Query, key: str = "_row") -> Query:
    """The rows whose key is not among the removed. An anti join would not pass a condition on the key to `removed`."""
    return f"""
        select t.* from ({rows}) as t left join ({removed}) as gone on gone.{key} = t.{key} where gone.{key} is null"""
