"""What only saves time must give what the plain way gives."""

from collections import Counter

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets import sql
from kgmerge_assets.engines import duck
from kgmerge_assets.formats import arrays, prefixes

ID = st.text("AaBé:;1", min_size=1, max_size=4)
quick = settings(max_examples=60, derandomize=True, deadline=None)


@pytest.fixture(scope="module")
def engine():
    with duckdb.connect() as connection:
        yield duck.DuckEngine(connection)


def prefix_of(identifier):
    return identifier.partition(":")[0] if ":" in identifier else ""


@quick
@given(st.lists(st.tuples(ID, ID), max_size=20), st.integers(0, 3))
def test_prefixes_are_counted_in_order_of_first_sight(edges, skipped):
    ends = {end: arrays.texts([edge[at] for edge in edges])[skipped:] for at, end in enumerate("so")}
    plain = Counter(
        f"{end}:{prefix_of(each)}" for edge in edges[skipped:] for end, each in zip("so", edge, strict=True)
    )
    assert list(prefixes.count(ends).items()) == list(plain.items())


@quick
@given(ids=st.lists(ID, max_size=20), wanted=st.lists(ID, max_size=3), ranges=st.lists(st.tuples(ID, ID), max_size=3))
def test_narrowing_loses_no_id_that_was_asked_for(engine, ids, wanted, ranges):
    wanted, ranges = list(map(prefix_of, wanted)), [tuple(sorted(each)) for each in ranges]
    relation = f"({sql.literal_rows({'id': 'text'}, [[each] for each in ids])})"
    narrowed = sql.narrowed(relation, "id", [*map(sql.range_of, wanted), *ranges])
    needed = {each for each in ids if prefix_of(each) in wanted or any(low <= each <= high for low, high in ranges)}
    assert needed <= {each for (each,) in engine.rows(f"select id from {narrowed}")}


@pytest.mark.parametrize("most_sorted", [10_000, 300])
def test_repeated_hashes_are_those_that_grouping_finds(engine, monkeypatch, most_sorted):
    monkeypatch.setattr(duck, "_MOST_SORTED", most_sorted)
    hashes = "select hash(if(i % 3 = 0, 0, i * i % 4099)) as h from range(3000) as t(i)"
    grouped = engine.rows(f"select h, count(*) from ({hashes}) group by h having count(*) > 1 order by h")
    with engine.repeated(hashes, 3000) as found:
        assert engine.rows(f"select h, n from {found} order by h") == grouped != []


@pytest.mark.parametrize("size", [1, 100, 101, 5000])
def test_a_list_of_any_length_keeps_the_first_of_each_item(engine, size):
    items = [f"é{number * number % 977}" for number in range(size)]
    [(found,)] = engine.rows(f"select {sql.without_repeats(sql.text(chr(31).join(items)))}")
    assert found.split(chr(31)) == list(dict.fromkeys(items))
