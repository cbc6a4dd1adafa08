"""Edges that are filtered or lack an end, nodes without an edge, and placeholders for missing ends."""

from collections.abc import Mapping, Sequence

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.filters import rule_name
from kgmerge_assets.settings.graph_settings import Filter

FILTERED = "filtered"
DANGLING = "dangling"
# An end is no node, but the project keeps such edges.
KEPT_DANGLING = "dangling, but kept"


def flagged(
    edges: Query, ids: Mapping[str, Relation], filtered: Query | None, rules: Sequence[Filter], prune: bool
) -> Query:
    """The edges that are filtered or lack an end, with their ends, `__outcome`, `_filter` and `_missing`.

    `ids` has the `known_ids` for each end. `filtered` has the `__key` and `__rule` of the edges that filters match.
    A filter goes before a missing end, and an earlier filter before a later one.
    """
    first_rule = f"least(s.__rule, o.__rule{', f.__rule' if filtered else ''})"
    subject, object_ = "s.__known is null", "o.__known is null"
    missing = sql.case([(f"{subject} and {object_}", "'both'"), (subject, "'subject'"), (object_, "'object'")])
    outcome = sql.case([("__rule is not null", sql.text(FILTERED))], sql.text(DANGLING if prune else KEPT_DANGLING))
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
            {outcome} as __outcome, {rule_name(rules, "__rule")} as _filter
        from judged where __rule is not null or _missing is not null"""


def missing_ends(judged: Relation) -> Query:
    """One row for each end that is no node: `_row`, `id`, and `written`, the id as the source wrote it."""
    return sql.union(
        f"""select _row, {end} as id, coalesce(__former_{end}, {end}) as written from {judged}
            where __outcome <> {sql.text(FILTERED)} and _missing in ('{end}', 'both')"""
        for end in ("subject", "object")
    )


def without(rows: Query, removed: Query, key: str = "_row") -> Query:
    """The rows whose key is not among the removed. An anti join would not pass a condition on the key to `removed`."""
    return f"""
        select t.* from ({rows}) as t left join ({removed}) as gone on gone.{key} = t.{key} where gone.{key} is null"""


NO_NODES = sql.empty({"_source": "text", "_row": "bigint", "id": "text"})


def singletons(nodes: Query, edges: Query) -> Query:
    """The nodes that no edge touches."""
    return f"""
        with final_nodes as ({nodes}),
        final_edges as not materialized ({edges}),
        linked as (select subject as id from final_edges union select object from final_edges)
        select n._source, n._row, n.id from final_nodes as n anti join linked as l on l.id = n.id"""


def placeholders(ends: Rows) -> Query:
    """A node for each missing id, among the rows of the first source to name it. Only these have a negative `_row`."""
    return f"""
        with missing as (select id, arg_min(_source, __rank) as _source from {ends.relation} as t group by id)
        select _source, -row_number() over (partition by _source order by id desc) as _row, id from missing"""


def placeholder_rows(ids: Query) -> Rows:
    values = {"id": "id", "category": sql.text(biolink.ROOT_CATEGORY), "provided_by": "_source"}
    return Rows(f"select _row, {sql.NULL_TEXT} as _file, {sql.select_list(values)} from ({ids}) as t", tuple(values))
