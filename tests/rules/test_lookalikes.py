"""DuckDB's own hash is equal for many texts that differ only in every eighth byte. They must stay apart."""

import json

import duckdb
import pytest
from building import build, kgmerge, rebuild, write_files
from releases import report_of

IDS = "select printf('HP:%05d-%07d', i // 1000, i % 1000) as id from range(200000) as t(i)"


@pytest.fixture(scope="module")
def pair():
    found = duckdb.sql(f"select min(id), max(id) from ({IDS}) group by hash(id) having count(*) > 1").fetchall()
    return min(found, default=None) or pytest.skip("this DuckDB's hash tells them apart")


def edges(*rows):
    return "subject→predicate→object→negated→publications\n" + "".join(f"{'→'.join(row)}\n" for row in rows)


def test_the_report_gives_each_node_its_own_edges(tmp_path, pair):
    first, second = pair
    rows = edges((first, "biolink:affects", "A:1", ""), (second, "biolink:affects", "A:1", "true"))
    built = build(tmp_path, {"nodes.tsv": f"id\nA:1\n{first}\n{second}\n", "edges.tsv": rows})
    report = report_of(built.layout.report_data)
    hubs = {row["id"]: row["count"] for row in report["tables"]["hubs"]["rows"]}
    assert hubs == {"A:1": 2, first: 1, second: 1}
    assert (report["figures"]["components"], report["figures"]["isolated_nodes"]) == (1, 0)
    assert not report["tables"].get("contradictions", {}).get("rows")


def test_edges_between_other_nodes_share_no_statement(tmp_path, pair):
    rows = edges(*((each, "biolink:affects", "A:1") for each in pair))
    built = build(tmp_path, {"nodes.tsv": "\n".join(["id", "A:1", *pair]), "edges.tsv": rows})
    assert report_of(built.layout.report_data)["figures"]["shared_statements"] == 0


def test_a_node_that_is_renamed_takes_its_edges_out(tmp_path, pair):
    first, second = pair
    rows = edges((first, "biolink:affects", "A:1"), ("A:1", "biolink:affects", "A:1"))
    build(tmp_path, {"a_nodes.tsv": f"id\nA:1\n{first}\n", "b_edges.tsv": rows})
    write_files(tmp_path, {"a_nodes.tsv": f"id\nA:1\n{second}\n"})
    assert rebuild(tmp_path).column("select subject from dangling_edges") == [first]


@pytest.mark.parametrize("column", ["name", "xref"])
def test_a_diff_sees_a_value_change(tmp_path, pair, column):
    old, new = (
        build(tmp_path / str(at), {"a_nodes.tsv": f"id→{column}\nA:1→{each}\n"}) for at, each in enumerate(pair)
    )
    found = json.loads(kgmerge("diff", old.layout.database, new.layout.database, "--json").output)
    assert found["nodes"]["changed"] == 1
