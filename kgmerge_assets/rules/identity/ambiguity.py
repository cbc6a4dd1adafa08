"""Ids with several equally good matches, such as the one protein of two genes.

An id is ambiguous if its best rows, those of one file and confidence, give it subjects that do not end in one group.
No match is a safe guess, so all the id's rows are held back. With `ambiguous: each`, its edges go to every match.
"""

from dataclasses import replace

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ROW_BITS
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.in_order import Limits
from kgmerge_assets.rules.identity.resolution import Resolution, resolve

# Holding an id back can split the matches of another. Real mappings settle in two or three rounds.
MOST_ROUNDS = 25
_MATCHES_SHOWN = 5


def resolve_without_guessing(
    space: Workspace, claims: Query, limits: Limits, *, has_vetoes: bool, two_way: bool
) -> Resolution:
    """As `resolve`, but the rows of ambiguous ids are left out, and their `matches` are listed."""
    matches: Relation | None = None
    for _ in range(MOST_ROUNDS):
        attempt = space.enter_context(Workspace(space.engine))
        free = f"select * from {_marked(claims, matches)} as t where not is_held" if matches else claims
        resolution = resolve(attempt, free, limits, has_vetoes=has_vetoes, two_way=two_way)
        if not space.count(resolution.left_out) or not space.count(split := space.keep(_split(claims, resolution))):
            return _with_held_rows(space, resolution, claims, matches) if matches else resolution
        matches = space.keep(sql.union([matches.query, split.query])) if matches else split
        attempt.close()
    [(example,)] = space.engine.rows(f"select min(object_id) from {split}")
    raise DataError(
        f"{example} has several matches, which have several matches in turn, more than {MOST_ROUNDS} steps deep. "
        "Check that the mappings say that ids are the same thing, or set `ambiguous: first` on their entry."
    )


def _marked(claims: Query, matches: Relation) -> Relation:
    """The claims with `is_held`: whether the row would map an ambiguous id."""
    return Relation.of(f"""
        with claims as ({claims}),
        ambiguous_ids as (select distinct object_id from {matches})
        select c.*, c.unused is null and a.object_id is not null as is_held
        from claims as c left join ambiguous_ids as a on a.object_id = c.object_id""")


def _with_held_rows(space: Workspace, resolution: Resolution, claims: Query, matches: Relation) -> Resolution:
    held = f"""
        select row_rank, {sql.text(reasons.AMBIGUOUS)} as reason, cast(null as bigint) as cause
        from {_marked(claims, matches)} as t where is_held"""
    return replace(resolution, left_out=space.keep(sql.union([resolution.left_out.query, held])), matches=matches)


def _split(claims: Query, resolution: Resolution) -> Query:
    """The `matches` of each id whose applied row has an equally good rival that ends in another group."""
    return f"""
        with claims as not materialized ({claims}),
        rivals as (
            select r.object_id, r.subject_id, a.subject_id as applied_subject, r.most_matches
            from {resolution.left_out} as l
            join claims as r on r.row_rank = l.row_rank join claims as a on a.row_rank = l.cause
            where l.reason = {sql.text(reasons.MAPS_ELSEWHERE)} and r.most_matches is not null
                and (r.row_rank >> {ROW_BITS}) = (a.row_rank >> {ROW_BITS})
                and r.file = a.file and r.confidence = a.confidence),
        denials as (select subject_id, object_id from claims where unused = {sql.text(reasons.NEGATED)}),
        undenied as (
            select r.* from rivals as r
            anti join denials as d on d.object_id = r.object_id and d.subject_id = r.subject_id
            anti join denials as b on b.object_id = r.subject_id and b.subject_id = r.object_id),
        split as (
            select r.object_id from undenied as r
            join {resolution.applied} as o on o.object_id = r.object_id
            left join {resolution.applied} as s on s.object_id = r.subject_id
            where coalesce(s.root, r.subject_id) <> o.root),
        best as (
            select object_id, subject_id, most_matches from undenied
            union select object_id, applied_subject, most_matches from undenied)
        select m.* from best as m semi join split as s on s.object_id = m.object_id"""


def match_lists(matches: Relation) -> Query:
    """Each ambiguous `object_id` with a `detail` that names its first few matches."""
    names = f"replace({sql.list_union('subject_id', 'nth')}, {sql.SEPARATOR}, ', ')"
    more = f"case when max(total) > {_MATCHES_SHOWN} then concat(' and ', max(total) - {_MATCHES_SHOWN}, ' more') end"
    return f"""
        with numbered as (
            select object_id, subject_id, count(*) over (partition by object_id) as total,
                row_number() over (partition by object_id order by subject_id) as nth
            from {matches})
        select object_id, concat(object_id, ' matches ', {names}, {more}) as detail
        from numbered where nth <= {_MATCHES_SHOWN} group by object_id"""


def canonical_matches(matches: Relation, mappings: Relation) -> Query:
    """Each ambiguous `id` with each `match_id`, both canonical, their `total`, and its entry's `most_matches`."""
    return f"""
        with canonical as (
            select distinct coalesce(o.subject_id, m.object_id) as id,
                coalesce(s.subject_id, m.subject_id) as match_id, m.most_matches
            from {matches} as m
            left join {mappings} as o on o.object_id = m.object_id
            left join {mappings} as s on s.object_id = m.subject_id)
        select *, count(*) over (partition by id) as total from canonical"""


def among_nodes(matches: Relation, nodes: Query) -> Query:
    """The `canonical_matches` that are nodes, of the ids that are none."""
    return f"""
        with node_ids as not materialized ({nodes})
        select m.id, m.match_id from {matches} as m
        semi join node_ids as n on n.id = m.match_id anti join node_ids as own on own.id = m.id"""


def ambiguity_notes(conflicts: Query) -> Query:
    """Each ambiguous `id` in a query of `mapping_conflicts`, with a `note` that names its matches."""
    return f"""
        select object_id as id, concat('ambiguous, ', min(detail)) as note from ({conflicts}) as t
        where reason = {sql.text(reasons.AMBIGUOUS)} group by object_id"""
