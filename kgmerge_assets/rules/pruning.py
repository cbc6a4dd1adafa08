"""Splitting a source's edges into kept, filtered and dangling."""

from collections.abc import Mapping, Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.rules.filters import rule_name
from kgmerge_assets.settings.filter_settings import Filter

FILTERED = "filtered"
DANGLING = "dangling"
# An end is no node, but the project keeps such edges.
LOOSE = "loose"


def fates(edges: str, ids: Mapping[str, str], filtered: str | None, rules: Sequence[Filter], prune: bool) -> str:
    """The edges that are filtered or lack an end, with their ends, `_fate`, `_filter` and `_missing`.

    `ids` has for each end a relation of `known_ids`. `filtered` has the `__key` and `__rule` of the edges that filters
    match. A filter goes before a missing end, and an earlier filter before a later one.
    """
    first_rule = f"least(s.__rule, o.__rule{', f.__rule' if filtered else ''})"
    subject, object_ = "s.__known is null", "o.__known is null"
    known = {end: f"(select id, __rule, true as __known from {relation} as t)" for end, relation in ids.items()}
    missing = sql.case([(f"{subject} and {object_}", "'both'"), (subject, "'subject'"), (object_, "'object'")])
    fate = sql.case([("__rule is not null", sql.text(FILTERED))], sql.text(DANGLING if prune else LOOSE))
    return f"""
        with judged as (
            select l._row, l._file, l.subject, l.predicate, l.object, l.__former_subject, l.__former_object,
                {first_rule} as __rule, {missing} as _missing
            from ({edges}) as l
            left join {known["subject"]} as s on s.id = l.subject
            left join {known["object"]} as o on o.id = l.object
            {f"left join ({filtered}) as f on f.__key = l._row" if filtered else ""})
        select _row, _file, subject, predicate, object, __former_subject, __former_object, _missing,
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
    """Unlike an anti join, this lets a condition on the key narrow `removed` too."""
    return f"""
        select t.* from ({rows}) as t left join ({removed}) as gone on gone.{key} = t.{key} where gone.{key} is null"""
