"""Mapping obsolete terms to the terms that replace them."""

from collections.abc import Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import IDENTIFIER, IRREGULAR, OBO
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ROW_BITS
from kgmerge_assets.model.spelling import Spelling
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import is_true
from kgmerge_assets.rules.identity.claims import equivalences

# The column, the key under `mappings:`, and the predicate that the `mappings` table shows.
REPLACED_BY = "replaced_by"
DEPRECATED = "deprecated"


def replacement_rows(sources: Sequence[Rows], all_sources: Sequence[Rows], spelling: Spelling) -> Query:
    """A mapping row for each id that `sources` only ever call deprecated, and give one replacement that is a node."""
    terms = sql.union(_terms(nodes, rank, spelling) for rank, nodes in enumerate(sources))
    node_ids = sql.union(f"select {spelling.respelt('id')} as id from ({nodes.query}) as t" for nodes in all_sources)
    return equivalences(f"""
        with terms as ({terms}),
        listed as (select *, unnest({sql.items("replacements")}) as item from terms where is_deprecated),
        shortened as (select *, {_without_obo_stem("trim(item)")} as short_form from listed),
        pairs as (select *, {spelling.respelt(_as_curie("short_form", "trim(item)"))} as replacement from shortened),
        node_ids as ({node_ids}),
        live as (select id from terms where not is_deprecated),
        replaced as (
            select arg_min(_row, term_rank) as _row, arg_min(_file, term_rank) as _file,
                min(replacement) as subject_id, {sql.text(REPLACED_BY)} as predicate_id, id as object_id
            from pairs where replacement not in (id, '') group by id having count(distinct replacement) = 1)
        select r.* from replaced as r
        semi join node_ids as n on n.id = r.subject_id
        anti join live on live.id = r.object_id
        where regexp_matches(r.subject_id, {sql.text(IDENTIFIER)})
            and not regexp_matches(r.subject_id, {sql.text(IRREGULAR)})""")


def _terms(nodes: Rows, rank: int, spelling: Spelling) -> Query:
    flag = is_true(nodes.value(DEPRECATED))
    return f"""
        select _row, _file, cast({rank << ROW_BITS} as bigint) + _row as term_rank, {spelling.respelt("id")} as id,
            {flag} as is_deprecated, {sql.unmarked(nodes.value(REPLACED_BY))} as replacements
        from ({nodes.query}) as t"""


def _without_obo_stem(item: str) -> str:
    starts = (OBO, OBO.replace("http:", "https:"), "obo:")
    cuts = [(f"starts_with({item}, {sql.text(start)})", f"substr({item}, {len(start) + 1})") for start in starts]
    return sql.case(cuts, item)


def _as_curie(short_form: str, written: str) -> str:
    """Converted ontologies often give the replacement as an OBO IRI or as its end, though their ids are CURIEs."""
    fits = f"regexp_matches({short_form}, '^[^:_]+_[^:]+$') and not starts_with(id, {sql.text(OBO)})"
    curie = f"split_part({short_form}, '_', 1) || ':' || substr({short_form}, instr({short_form}, '_') + 1)"
    return sql.case([(fits, curie)], written)


def obsolete_ids(claims: Query) -> Relation:
    """Each `id` that a row of a `claims` query says is replaced."""
    return Relation.of(f"select distinct object_id as id from ({claims}) as t where origin = {sql.text(REPLACED_BY)}")


def replacing_ids(mappings: Relation, obsolete: Relation) -> Query:
    """The canonical `id` of each group that holds an obsolete term."""
    return f"select distinct m.subject_id as id from {mappings} as m semi join {obsolete} as o on o.id = m.object_id"


def without_inherited_deprecation(nodes: Rows, unmerged: Rows, replacing: Relation) -> Rows:
    """A replacement that no source has as a node is made from the obsolete term's row, but is not obsolete itself."""
    own_rows = f"select id from ({unmerged.query}) as t where _former_id is null"
    inherited = f"select r.id from {replacing} as r anti join ({own_rows}) as o on o.id = r.id"
    values = {
        name: sql.case([("i.id is null", value)]) if name.lower() in (DEPRECATED, REPLACED_BY) else value
        for name, value in nodes.values("n").items()
    }
    query = f"""
        select n._source, n._row, n._file, n.__rank, n.__sources, {sql.select_list(values)}
        from ({nodes.query}) as n left join ({inherited}) as i on i.id = n.id"""
    return Rows(query, nodes.columns)
