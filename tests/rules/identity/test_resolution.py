"""The bulk resolution gives what the rule gives when it is followed naively, row by row."""

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.model import sql
from kgmerge_assets.model.spelling import Spelling, Synonyms
from kgmerge_assets.rules.identity import reasons
from kgmerge_assets.rules.identity.claims import Reading, claims, ranked
from kgmerge_assets.rules.identity.in_order import Limits
from kgmerge_assets.rules.identity.leaders import Preferences, with_leaders
from kgmerge_assets.rules.identity.resolution import resolve

UPPER_CASE = Spelling({"a": "A", "b": "B"}, {})


@pytest.fixture(scope="module")
def engine():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield DuckEngine(connection)


def end_of(target, member):
    while member in target:
        member = target[member]
    return member


def naively(rows, limits):
    """Each object's direct target, and the reason for each line that is left out."""
    rows = [(line, s.upper(), o.upper(), *rest) for line, (s, o, *rest) in enumerate(rows, 1) if s.upper() != o.upper()]
    vetoes = [{s, o} for _, s, o, _, negated in rows if negated]
    target, left_out = {}, {}
    for line, s, o, _, negated in sorted(rows, key=lambda row: -(1 if row[3] is None else row[3])):
        if negated:
            continue
        joined = {each for each in (s, o, *target, *target.values()) if end_of(target, each) in (end_of(target, s), o)}
        prefixes = [each[0].lower() for each in joined]
        if o in target:
            left_out[line] = reasons.REPEAT if target[o] == s else reasons.MAPS_ELSEWHERE
        elif end_of(target, s) == o:
            left_out[line] = reasons.CYCLE
        elif any(pair <= joined for pair in vetoes):
            left_out[line] = reasons.VETOED
        elif any(prefixes.count(prefix) > 1 for prefix in limits.one_id_prefixes):
            left_out[line] = reasons.SAME_PREFIX
        elif limits.max_size and len(joined) > limits.max_size:
            left_out[line] = reasons.TOO_LARGE
        else:
            target[o] = s
    return target, left_out


def claims_of(space, select):
    flags = "false as literal, false as disputed, false as irregular"
    table = space.keep(f"select *, 'f' as _file, 'p' as predicate_id, {flags} from ({select})")
    stored = space.keep(ranked(table, "coalesce(confidence, 1) desc, _row"))
    return claims([(stored, Reading("file"), UPPER_CASE)])


def listed(rows):
    values = ", ".join(
        f"({line}, {sql.text(s)}, {sql.text(o)}, cast({confidence or 'null'} as double), {negated})"
        for line, (s, o, confidence, negated) in enumerate(rows, 1)
    )
    return f"select * from (values {values}) t(_row, subject_id, object_id, confidence, negated)"


ids = st.builds("{}:{}".format, st.sampled_from("AaBbC"), st.integers(1, 4))
confidences = st.sampled_from([None, None, 1, 0.5])
plain_rows = st.lists(st.tuples(ids, ids, confidences, st.just(False)), min_size=4, max_size=20)
any_rows = st.lists(st.tuples(ids, ids, confidences, st.sampled_from([False] * 5 + [True])), min_size=4, max_size=20)
any_limits = st.builds(Limits, st.none() | st.integers(2, 6), st.sampled_from([(), (), ("a",), ("c", "b")]))


@settings(max_examples=120)
@given(st.tuples(plain_rows, st.just(Limits())) | st.tuples(any_rows, any_limits))
def test_bulk_resolution_equals_the_rule_taken_row_by_row(engine, case):
    rows, limits = case
    target, left_out = naively(rows, limits)
    with Workspace(engine) as space:
        query = claims_of(space, listed(rows))
        done = resolve(space, query, limits, has_vetoes=any(row[3] for row in rows), two_way=False)
        applied = engine.rows(f"select object_id, subject_id, root from {done.applied} order by 1")
        refused = engine.rows(f"select line, reason from {done.left_out} l join ({query}) c using (row_rank)")
    assert applied == sorted((o, s, end_of(target, o)) for o, s in target.items())
    assert sorted(refused) == sorted(left_out.items())


@settings(max_examples=30)
@given(plain_rows)
def test_a_new_leader_keeps_the_group_and_its_links(engine, rows):
    target, _ = naively(rows, Limits())
    with Workspace(engine) as space:
        query = claims_of(space, listed(rows))
        applied = resolve(space, query, Limits(), has_vetoes=False, two_way=False).applied
        led = with_leaders(space, applied, query, Preferences(None, ["c", "b"], None), Synonyms.of({}))
        found = engine.rows(f"select object_id, subject_id, root from {led}")
    via = {o: s for o, s, _ in found}
    assert sorted(map(sorted, via.items())) == sorted(map(sorted, target.items()))
    for member, _, leader in found:
        old = end_of(target, member)
        group = [each for each in (old, *target) if end_of(target, each) == old]
        assert end_of(via, member) == leader == min(group, key=lambda each: ("CBA".index(each[0]), each != old, each))


@pytest.mark.parametrize("closed", [False, True])
def test_a_long_chain_is_followed_to_its_end(engine, closed):
    size = 20_000
    with Workspace(engine) as space:
        query = claims_of(
            space,
            f"select i + 1 as _row, 'A:' || ((i + 1) % {size}) as subject_id, 'A:' || i as object_id, "
            f"1.0 as confidence, false as negated from range({size - 1 + closed}) t(i)",
        )
        done = resolve(space, query, Limits(), has_vetoes=False, two_way=False)
        assert engine.rows(f"select root, count(*) from {done.applied} group by 1") == [(f"A:{size - 1}", size - 1)]
        assert engine.rows(f"select reason from {done.left_out}") == [(reasons.CYCLE,)] * closed
