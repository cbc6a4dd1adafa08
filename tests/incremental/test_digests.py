"""A digest tells apart any two tables that a reader could."""

import duckdb
from building import build, rebuild, write_files

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.incremental.stored import store

# What a query gives for one node, and for two.
CHANGES = [("[[1,2]]", "[[1],[2]]"), ("null", "[]"), ("[null]", "[]")]


def test_a_derived_table_follows_its_order_and_its_nesting(tmp_path):
    derived = {
        f"d{at}": f"select if(count(*) = 1, {old}, {new}) as x from nodes" for at, (old, new) in enumerate(CHANGES)
    }
    derived["ranked"] = "select x from range(2) as t(x) order by x = (select count(*) - 1 from nodes)"
    derived["reader"] = "select x::text as x from d0"
    build(
        tmp_path,
        {"a_nodes.tsv": "id\nA:1\n"},
        derived={name: {"sql": each, "export": "jsonl"} for name, each in derived.items()},
    )
    write_files(tmp_path, {"a_nodes.tsv": "id\nA:1\nA:2\n"})
    assert rebuild(tmp_path).column("select x from ranked") == [0, 1]
    exported = [(tmp_path / f"build/release/tables/{name}.jsonl").read_text().splitlines()[0] for name in derived]
    assert exported == [f'{{"x":{each}}}' for each in ("[[1],[2]]", "[]", "[]", "0", '"[[1], [2]]"')]


def test_stored_tables_differ_by_names_types_and_empty_values(tmp_path):
    lists = [f"{each}::text[] as a" for each in ("null", "[]", "[null]", "['']", "['a', 'b']", "['b', 'a']", "['ab']")]
    selects = [
        *lists,
        "1 as a",
        "1 as b",
        "true as a",
        "'' as a",
        "null::text as a",
        "'x' a, null::text b",
        "null::text a, 'x' b",
    ]
    with duckdb.connect() as connection:
        engine = DuckEngine(connection)
        digests = {store(engine, f"select {each}", tmp_path, f"t{at}").digest for at, each in enumerate(selects)}
    assert len(digests) == len(selects)
