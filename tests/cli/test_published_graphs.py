"""Published files, through the whole build and with no per-source setting."""

import json

import pytest
from building import REAL, kgmerge, query_database

EXPECTED = json.loads((REAL / "expected.json").read_bytes())["kgx"] if REAL.is_dir() else {}
COUNTS = """
    with triples as (select distinct subject, predicate, object from edges)
    select (select count(*) from nodes), count(*),
        count(*) filter (subject in (select id from nodes) and object in (select id from nodes))
    from triples"""


@pytest.mark.parametrize("graph", EXPECTED.values(), ids=EXPECTED)
def test_a_published_graph_merges_whole(graph, tmp_path):
    files = [word for kind in ("nodes", "edges") for file in graph[kind] for word in (f"--{kind}", REAL / file)]
    done = kgmerge("merge", *files, "--skip-normalize", "--skip-prune", "--export", "-o", tmp_path / "g.duckdb")

    assert done.exit_code == 0, done.output
    expected = tuple(graph[key] for key in ("distinct_nodes", "distinct_triples", "triples_with_both_ends"))
    assert query_database(tmp_path / "g.duckdb", COUNTS) == [expected]
