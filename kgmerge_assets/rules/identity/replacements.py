"""Mapping obsolete terms to the terms that replace them."""

from collections.abc import Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import IDENTIFIER, IRREGULAR, OBO
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ROW_BITS
from kgmerge_assets.model.spelling import Spelling
from kgmerge_assets.rules.identity.claims import equivalences

# The column, the key under `mappings:`, and the predicate that the `mappings` table shows.
REPLACED_BY = "replaced_by"
DEPRECATED = "deprecated"


def replacement_rows(sources: Sequence[Rows], spelling: Spelling) -> str:
    """A mapping row for each id that these sources' nodes only ever call deprecated, and give one replacement."""
    terms = sql.union(_terms(nodes, rank, spelling) for rank, nodes in enumerate(sources))
    listed = f"select *, unnest({sql.items('replacements')}) as item from ({terms}) as t where is_deprecated"
    pairs = f"select *, {spelling.respelt(_as_curie('trim(item)'))} as replacement from ({listed}) as t"
    single = f"""
        select arg_min(_row, term_rank) as _row, arg_min(_file, term_rank) as _file, min(replacement) as subject_id,
            {sql.text(REPLACED_BY)} as predicate_id, id as object_id
        from ({pairs}) as t where replacement not in (id, '') group by id having count(distinct replacement) = 1"""
    return equivalences(f"""
        select r.* from ({single}) as r
        anti join (select id from ({terms}) as t where not is_deprecated) as live on live.id = r.object_id
        where regexp_matches(r.subject_id, {sql.text(IDENTIFIER)})
            and not regexp_matches(r.subject_id, {sql.text(IRREGULAR)})""")


def _terms(nodes: Rows, rank: int, spelling: Spelling) -> str:
    flag = sql.one_of(f"lower({sql.unmarked(nodes.value(DEPRECATED))})", ("true", "t", "yes", "y", "1"))
    return f"""
        select _row, _file, cast({rank << ROW_BITS} as bigint) + _row as term_rank, {spelling.respelt("id")} as id,
            coalesce({flag}, false) as is_deprecated, {sql.unmarked(nodes.value(REPLACED_BY))} as replacements
        from ({nodes.query}) as t"""


def _as_curie(item: str) -> str:
    """Converted ontologies often give the replacement as an OBO IRI, though their ids are CURIEs."""
    local = f"substr({item}, {len(OBO) + 1})"
    is_obo = f"starts_with({item}, {sql.text(OBO)}) and contains({local}, '_') and not starts_with(id, {sql.text(OBO)})"
    return sql.case([(is_obo, f"split_part({local}, '_', 1) || ':' || substr({local}, instr({local}, '_') + 1)")], item)


def obsolete_ids(claims: str) -> str:
    """A relation of each `id` that a row of a `claims` query says is replaced."""
    return f"(select distinct object_id as id from ({claims}) as t where origin = {sql.text(REPLACED_BY)})"


def replacing_ids(mappings: str, obsolete: str) -> str:
    """The canonical `id` of each group that holds an obsolete term."""
    return f"select distinct m.subject_id as id from {mappings} as m semi join {obsolete} as o on o.id = m.object_id"


def without_inherited_deprecation(nodes: Rows, unmerged: Rows, replacing: str) -> Rows:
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
