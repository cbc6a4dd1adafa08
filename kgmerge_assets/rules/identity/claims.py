"""Mapping rows of every origin in one form: respelt, ranked, and marked if they cannot apply."""

from collections.abc import Sequence
from dataclasses import dataclass

from kgmerge_assets.model import sql
from kgmerge_assets.model.curies import BUILT_IN, IDENTIFIER, IRREGULAR
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ROW_BITS
from kgmerge_assets.model.spelling import Spelling
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identity import reasons

_COLUMNS = {
    "row_rank": "bigint",
    "subject_id": "text",
    "object_id": "text",
    "predicate_id": "text",
    "file": "text",
    "line": "bigint",
    "origin": "text",
    "unused": "text",
    "confidence": "double",
    "most_matches": "integer",
}


@dataclass(frozen=True)
class Reading:
    """How to take the rows of one input."""

    # The key of its entry under `mappings:`, such as `file` or `babel`.
    origin: str
    # In every form that `spelt_out` gives. None if every row applies.
    predicates: tuple[str, ...] | None = None
    min_confidence: float = 0
    reversed: bool = False
    # To how many matches an ambiguous id's edges may be copied. None if its first match is taken instead.
    most_matches: int | None = None
    # A look-up's `strict`, and `labels: prefer`.
    is_strict: bool = False
    prefers_labels: bool = False


def ranked(rows: Relation, order: str | None = None) -> Query:
    """Rows that are shaped like a `MappingSet`, with `_row_rank`: their rank in that order, or else in row order."""
    return f"select *, {f'row_number() over (order by {order})' if order else '_row'} as _row_rank from {rows} as t"


def equivalences(pairs: Query) -> Query:
    """Rank a query of `_row`, `_file`, `subject_id`, `predicate_id` and `object_id`, whose rows all mean identity."""
    flags = sql.select_list(dict.fromkeys(("negated", "literal", "disputed", "irregular"), "false"))
    completed = Relation.of(f"""
        with pairs as ({pairs})
        select distinct *, cast(null as double) as confidence, {flags} from pairs""")
    return ranked(completed, "_row, object_id, predicate_id")


def claims(inputs: Sequence[tuple[Relation, Reading, Spelling]]) -> Query:
    """The `ranked` rows of some inputs, in order of precedence. `row_rank` is a row's rank among all, and names it."""
    queries = [_of_input(rank, rows, reading, spelling) for rank, (rows, reading, spelling) in enumerate(inputs)]
    return sql.union(queries or [sql.empty(_COLUMNS)])


def _of_input(rank: int, rows: Relation, reading: Reading, spelling: Spelling) -> Query:
    ends = ("object_id", "subject_id") if reading.reversed else ("subject_id", "object_id")
    return f"""
        with respelt as (
            select *, cast({rank << ROW_BITS} as bigint) + _row_rank as row_rank,
                {spelling.respelt(ends[0])} as new_subject, {spelling.respelt(ends[1])} as new_object
            from {rows} as t)
        select row_rank, new_subject as subject_id, new_object as object_id, predicate_id, _file as file,
            cast(nullif({sql.LINE}, 0) as bigint) as line, {sql.text(reading.origin)} as origin,
            {_unused(reading)} as unused, coalesce(cast(confidence as double), 1) as confidence,
            cast({"null" if reading.most_matches is None else reading.most_matches} as integer) as most_matches
        from respelt"""


def _unused(reading: Reading) -> str:
    no_term = ("sssom:NoTermFound", "SSSOM:NoTermFound", f"{BUILT_IN['sssom']}NoTermFound")
    applies = "true" if reading.predicates is None else sql.one_of("lower(predicate_id)", reading.predicates)
    conditions = {
        reasons.LITERAL: "literal",
        reasons.MISSING_ID: "subject_id is null or object_id is null",
        reasons.NO_TERM: f"{sql.one_of('subject_id', no_term)} or {sql.one_of('object_id', no_term)}",
        reasons.OTHER_PREDICATE: f"not coalesce({applies}, false)",
        reasons.DISPUTED: "disputed",
        reasons.NOT_AN_ID: "irregular",
        reasons.SAME_ID: "new_subject = new_object",
        reasons.NEGATED: "negated",
        reasons.LOW_CONFIDENCE: f"confidence < cast({sql.text(repr(reading.min_confidence))} as double)",
    }
    return sql.case((condition, sql.text(reason)) for reason, condition in conditions.items())


def irregular_ids(rows: Relation) -> Query:
    """Each `id` of a `MappingSet`'s rows that is probably not one id."""
    return f"""
        with sides as (
            select subject_id as id from {rows} as t where irregular
            union select object_id from {rows} as t where irregular)
        select id from sides where regexp_matches(id, {sql.text(IRREGULAR)})"""


def irregular_only_for(rows: Relation, absent: Relation) -> Query:
    """The `ranked` rows, of which only those that name an `absent` `id` still count as irregular."""
    kept = "_row _file _row_rank subject_id predicate_id object_id confidence negated literal disputed"
    return f"""
        select {sql.names(kept.split(), "r")}, s.id is not null or o.id is not null as irregular from {rows} as r
        left join {absent} as s on s.id = r.subject_id left join {absent} as o on o.id = r.object_id"""


def prefixes_in(rows: Relation) -> Query:
    """Each pair of prefixes that a `MappingSet`'s rows have, in order of first sight, with its range of confidence."""
    return f"""
        select {sql.prefix("subject_id")}, {sql.prefix("object_id")},
            min(coalesce(confidence, 1)), max(coalesce(confidence, 1))
        from {rows} as t group by 1, 2 order by min(_row), 1, 2"""


def listed_ids(nodes: Rows, columns: Sequence[str]) -> Query:
    """A row from each id in columns such as `same_as` to its node's id. The column's name stands as the predicate."""
    by_column = (
        f"""select _row, _file, id as subject_id, {sql.text(column)} as predicate_id,
                unnest({sql.items(nodes.value(column))}) as object_id
            from {nodes.relation} as t"""
        for column in columns
    )
    return equivalences(f"""
        with listed as ({sql.union(by_column)})
        select * from listed where object_id <> subject_id and regexp_matches(object_id, {sql.text(IDENTIFIER)})""")
