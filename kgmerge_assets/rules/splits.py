"""Splitting a graph's triples into `train`, `valid` and `test`, so that no held-out triple is given away.

What is split is the unordered pair of nodes, so all triples between two nodes stay together. Each pair draws a number
from its ids and the seed. The lowest draws are held out, and the highest draw of each node and predicate stays in
`train`. Nothing else counts, so a pair keeps its split when the graph around it changes.
"""

from collections.abc import Collection

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS
from kgmerge_assets.model.spelling import Spelling, Synonyms
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import is_true

SPLITS = ("train", "valid", "test")
# Why a triple cannot be held out, whatever its pair drew.
OTHER_PREDICATE = "its nodes are also joined by a predicate that is not held out"
NEEDED = "one of its nodes or its predicate would be missing from train"
# A draw is the start of an MD5 in hexadecimal, which is the same on every engine and compares as a number does.
_DIGITS = 11
# A pair's priority for `train` is one of these digits and then its draw.
_NEW, _KNOWN, _NOT_HELD_OUT = "'0'", "'1'", "'2'"


def statements(edges: Rows) -> Query:
    """Each distinct triple, asserted or `negated`, with the number of `edges` that state it."""
    negated = is_true(f"cast({edges.value('negated')} as text)")
    return f"""
        select subject, predicate, object, {negated} as negated, count(*) as edges
        from {edges.relation} as t group by 1, 2, 3, 4"""


def indexed(triples: Relation, *columns: str) -> Query:
    """Each `id` in these columns with its index `n`, from 0 up in sorted order."""
    ids = sql.union(f"select {column} as id from {triples} as t" for column in columns)
    return f"""
        with ids as (select distinct id from ({ids}) as t)
        select id, cast(row_number() over (order by id) - 1 as bigint) as n from ids"""


def prioritized(
    triples: Relation,
    entities: Relation,
    relations: Relation,
    held_out: Collection[str],
    known: Relation | None,
    seed: int,
) -> Query:
    """The triples as the indexes `s`, `p` and `o`, with `may_hold_out` and their pair's `priority`.

    `known` has the pairs `a`, `b` that an earlier release had. Without it, no pair is new.
    """
    pair = "least(t.subject, t.object)", "greatest(t.subject, t.object)"
    draw = f"substr(md5(concat_ws(chr(31), {sql.text(str(seed))}, {', '.join(pair)})), 1, {_DIGITS})"
    tier = sql.case([("fixed.a is not null", _NOT_HELD_OUT), ("is_new", _NEW)], _KNOWN)
    return f"""
        with drawn as (
            select s.n as s, p.n as p, o.n as o, {draw} as draw,
                {sql.one_of("t.predicate", held_out)} as may_hold_out, {"k.a is null" if known else "false"} as is_new
            from {triples} as t
            join {entities} as s on s.id = t.subject
            join {relations} as p on p.id = t.predicate
            join {entities} as o on o.id = t.object
            {f"left join {known} as k on k.a = {pair[0]} and k.b = {pair[1]}" if known else ""}),
        fixed as (select distinct least(s, o) as a, greatest(s, o) as b from drawn where not may_hold_out)
        select s, p, o, may_hold_out, is_new, {tier} || draw as priority
        from drawn left join fixed on fixed.a = least(s, o) and fixed.b = greatest(s, o)"""


def assigned(triples: Relation, valid: float, test: float) -> Query:
    """The `prioritized` triples with the split that they have `drawn`, why they `must_train`, and their `split`."""

    def below(share: float) -> str:
        return f"substr(priority, 2) < '{int(share * 16**_DIGITS):0{_DIGITS}x}'"

    drawn = sql.case(
        [("not may_hold_out", "'train'"), (f"is_new or {below(test)}", "'test'"), (below(test + valid), "'valid'")],
        "'train'",
    )
    must_train = sql.case(
        [
            (f"starts_with(priority, {_NOT_HELD_OUT})", sql.text(OTHER_PREDICATE)),
            ("highest is not null", sql.text(NEEDED)),
        ]
    )
    return f"""
        with ends as (select s as node, priority from {triples} union all select o, priority from {triples}),
        needed as (
            select max(priority) as highest from ends group by node
            union select max(priority) from {triples} group by p),
        judged as (
            select s, p, o, may_hold_out, {drawn} as drawn, {must_train} as must_train
            from {triples} as t left join needed on highest = priority)
        select *, case when must_train is null then drawn else 'train' end as split from judged"""


def entailed(triples: Relation, ancestors: Relation) -> Query:
    """The test triples that follow from a training triple: it has a wider subject, a narrower object, or both.

    `ancestors` has each `term` of the hierarchy with each `ancestor` other than itself.
    """

    def with_ancestors(split: str, end: str) -> Query:
        own = f"select s, p, o, {end} as reached from {triples} as t where split = '{split}'"
        above = f"select s, p, o, ancestor from ({own}) as t join {ancestors} as a on a.term = t.reached"
        return sql.union([own, above])

    return f"""
        with tested as ({with_ancestors("test", "s")}),
        trained as ({with_ancestors("train", "o")})
        select distinct tested.s, tested.p, tested.o from trained
        join tested on tested.reached = trained.s and tested.p = trained.p and tested.o = trained.reached"""


def without(triples: Relation, dropped: Relation) -> Query:
    return f"select t.* from {triples} as t anti join {dropped} as d on d.s = t.s and d.p = t.p and d.o = t.o"


def aliases(edges: Rows, mappings: Relation, synonyms: Synonyms) -> Query:
    """Each `id` of a release with every `alias` that the release has for it, with prefixes spelt alike."""
    written = (
        f"select {end} as id, {column} as alias from {edges.relation} as t"
        for end in ENDS
        for column in (end, f"original_{end}")
        if edges.has(column)
    )
    pairs = sql.union([*written, f"select subject_id, object_id from {mappings} as t"])
    prefix = sql.prefix("alias")
    prefixes = {old: new.lower() for old, new in synonyms.prefixes.items()}
    stems = {old: new.lower() for old, new in synonyms.stems.items()}
    return f"""
        with pairs as (select distinct id, cast(alias as text) as alias from ({pairs}) as t),
        folded as (select id, lower({prefix}) || substr(alias, length({prefix}) + 1) as alias from pairs)
        select distinct id, {Spelling(prefixes, stems).respelt("alias")} as alias from folded"""


def known_pairs(old_edges: Rows, old_aliases: Query, new_aliases: Query) -> Query:
    """The pairs `a`, `b` that an earlier release asserted, under today's ids. Two ids that share an alias are one."""
    return f"""
        with renamed as (
            select distinct o.id as old_id, n.id as new_id
            from ({old_aliases}) as o join ({new_aliases}) as n on n.alias = o.alias)
        select distinct least(s.new_id, o.new_id) as a, greatest(s.new_id, o.new_id) as b
        from ({statements(old_edges)}) as t
        join renamed as s on s.old_id = t.subject
        join renamed as o on o.old_id = t.object
        where not t.negated"""
