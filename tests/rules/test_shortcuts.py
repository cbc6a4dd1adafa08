"""What only saves time must give what the plain way gives."""

from collections import Counter

import duckdb
import odd_values
import pytest
from building import build
from hypothesis import given, settings
from hypothesis import strategies as st
from releases import tables_of
from small_graphs import files_of, node

from kgmerge_assets.engines import duck
from kgmerge_assets.graph import merged_nodes
from kgmerge_assets.model import sql
from kgmerge_assets.read.files import chunks
from kgmerge_assets.read.kgx import conform, parts
from kgmerge_assets.rules import components
from kgmerge_assets.system import arrays
from kgmerge_assets.system.parallel import Task
from kgmerge_assets.write import database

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
    assert list(conform._count_prefixes(ends).items()) == list(plain.items())


@quick
@given(ids=st.lists(ID, max_size=20), wanted=st.lists(ID, max_size=3), ranges=st.lists(st.tuples(ID, ID), max_size=3))
def test_narrowing_loses_no_id_that_was_asked_for(engine, ids, wanted, ranges):
    wanted, ranges = list(map(prefix_of, wanted)), [tuple(sorted(each)) for each in ranges]
    relation = sql.Relation.of(sql.literal_rows({"id": "text"}, [[each] for each in ids]))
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


@quick
@given(st.lists(st.sampled_from(["", "a", "aa", "aaa", "b"]), max_size=5), st.integers(0, 2))
def test_a_column_is_constant_only_if_all_its_values_are_equal(values, skipped):
    rest = values[skipped:]
    found = arrays.is_constant(arrays.without_empty(arrays.texts(values))[skipped:])
    assert found == (len(rest) > 1 and len(set(rest)) == 1 and all(rest))


def graph_files():
    """`note` is constant throughout, `stage` for a while only, and `lab` within each file."""

    def edges(numbers, lab):
        rows = (f"B:{n % 50}→biolink:affects→A:{n % 7 * 9}→it's \\ %→S:{n // 150}→{lab}\n" for n in numbers)
        return "subject→predicate→object→note→stage→lab\n" + "".join(rows)

    return {
        "nodes.tsv": "id\n" + "".join(f"A:{n}\n" for n in range(50)),
        "first.tsv": edges(range(400), "x"),
        "second.tsv": edges([*range(60), *range(30)], "y"),
        "m.sssom.tsv": "subject_id→object_id\n" + "".join(f"A:{n}→B:{n}\n" for n in range(50)),
    }


def test_small_blocks_parts_and_statements_give_the_release_that_no_shortcut_gives(tmp_path, monkeypatch):
    sources = {"lab": {"nodes": "nodes.tsv", "edges": ["first.tsv", "second.tsv"]}}
    with monkeypatch.context() as patch:
        patch.setattr(arrays, "is_constant", lambda _: False)
        plain = build(tmp_path / "plain", graph_files(), sources=sources)
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(parts, "PART_ROWS", 40)
    monkeypatch.setattr(database, "_STATEMENT_ROWS", 20)
    monkeypatch.setattr(database, "_ROUND_ROWS", 200)
    cut = build(tmp_path / "cut", graph_files(), sources=sources)
    expected, found = (tables_of(each.layout.database) for each in (plain, cut))
    assert expected.pop("release_info") and found.pop("release_info")
    assert found == expected
    assert all(found[table] for table in ("edges", "dangling_edges", "duplicate_edges"))
    assert (cut.folder / "g_edges.tsv").read_bytes() == (plain.folder / "g_edges.tsv").read_bytes()
    assert cut.column("select distinct note from edges") == ["it's \\ %"]


def test_nodes_that_first_lose_their_repeated_lists_merge_as_others_do(tmp_path, monkeypatch):
    def rows(name):
        return [node(name, category=[f"C:{n % 2}"], synonym=[f"s{n % 3}"], replaced_by=["R:1"]) for n in range(5)]

    files = files_of(a_nodes=[*rows("B:1"), *odd_values.A_NODES * 2], b_nodes=[*odd_values.B_NODES * 2, *rows("A:1")])
    files["m.sssom.tsv"] = "subject_id→object_id\nA:1→B:1\n"
    plain = build(tmp_path / "plain", files, core=["b"])
    monkeypatch.setattr(merged_nodes, "MANY_ROWS", 1)
    thinned = build(tmp_path / "thinned", files, core=["b"])
    assert tables_of(thinned.layout.database) == tables_of(plain.layout.database)
    assert thinned.column("select synonym from nodes where id = 'A:1'") == [["s0", "s1", "s2"]]


def test_lists_are_joined_in_rank_order_whichever_thread_reads_them(engine):
    rows = "select i % 1000 as g, i, if(i % 7 > 0, i::text, null) as x from range(400000) as t(i) order by hash(i)"
    with engine.kept(rows) as kept:
        both = f"{sql.list_union('x', 'i')} as found, string_agg(x, chr(31) order by i) as plain"
        assert engine.rows(f"select count(*) from (select {both} from {kept} group by g) where found = plain") == [
            (1000,)
        ]


def test_components_are_joined_across_slices(engine):
    size = 30_000
    # Two paths, through the even and the odd nodes, each link given three times and in no order.
    links = f"select i::int as a, i::int + 2 as b from range({size // 3 - 2}) as t(i), range(3) order by hash(i)"
    with engine.kept(links) as relation, components.components(engine, relation, size // 3, 7_000) as found:
        groups = engine.rows(f"select count(*), count(distinct n % 2) from {found} group by component")
    assert groups == [(size // 6, 1)] * 2


@pytest.mark.parametrize(("sizes", "each_has"), [((5, 9, 5), 1), ((5, 5, 5), 2), ((1, 20, 1), 2), ((0, 0, 0), 2)])
def test_tasks_get_one_thread_each_only_if_they_fill_the_cores(monkeypatch, sizes, each_has):
    monkeypatch.setattr(duck, "workers", lambda: 2)
    with duckdb.connect(config={"threads": 2}) as connection:
        engine = duck.DuckEngine(connection)

        def threads():
            return engine.rows("select current_setting('threads')")[0][0]

        tasks = [Task(size, lambda place=place: (place, threads())) for place, size in enumerate(sizes)]
        assert engine.run_all(tasks) == [(place, each_has) for place in range(3)]
        with pytest.raises(ZeroDivisionError):
            engine.run_all([Task(size, lambda: 1 / 0) for size in sizes])
        assert threads() == 2
