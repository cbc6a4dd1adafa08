"""The `mappings` and `mapping_conflicts` tables, from resolved rows."""

from collections.abc import Sequence

from kgmerge_assets.engines.workspace import Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity import reasons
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
    reason, groups = "l.reason", ""
    if has_cliques:
        # A clique says which ids belong together and nothing more, so it cannot conflict with a group that holds them.
        reason = f"case when c.origin <> 'file' and s.root = o.root then {sql.text(reasons.REPEAT)} else l.reason end"
        ids = members(resolution.applied)
        groups = f"left join {ids} as s on c.subject_id = s.id left join {ids} as o on c.object_id = o.id"
    return space.keep(f"""
        with claims as not materialized ({claims})
        select c.subject_id, c.object_id, {reason} as reason, {_detail(limits)} as detail,
            c.predicate_id, c.file, c.line
        from {resolution.left_out} as l join claims as c on l.row_rank = c.row_rank
        left join claims as cause on l.cause = cause.row_rank {groups}""")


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
