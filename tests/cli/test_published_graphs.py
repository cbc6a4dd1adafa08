"""Published files, through the whole build and with no per-source setting."""

import json

import orjson
import pytest
from building import REAL, build, kgmerge, query_database
from slow_cases import slow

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


def kinds_of_values(records):
    """Each column with the types of its values and items, other than text."""
    return {
        (name.lower().removeprefix("biolink:"), type(item))
        for record in records
        for name, value in record.items()
        for item in (value if isinstance(value, list) else [value])
        if not isinstance(item, str | None)
    }


@pytest.mark.skipif(not EXPECTED, reason="needs the published graphs")
@slow
def test_all_published_graphs_merge_in_one_project_and_keep_their_types(tmp_path):
    sources = {
        name: {kind: [str(REAL / file) for file in graph[kind]] for kind in ("nodes", "edges") if graph[kind]}
        for name, graph in EXPECTED.items()
    }
    ontology = REAL / "hpo_mondo"
    settings = {"discover": str(ontology / "sources"), "mappings": str(ontology / "mappings" / "*.tsv")}
    built = build(tmp_path, {}, sources=sources, **settings, dangling="keep", exports={"formats": ["jsonl"]})

    for kind in ("nodes", "edges"):
        files = [REAL / file for graph in EXPECTED.values() for file in graph[kind] if file.endswith(".jsonl")]
        given = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
        names = {file.stem for file in files}
        lines = (built.folder / f"g_{kind}.jsonl").read_bytes().splitlines()
        written = [record for record in map(orjson.loads, lines) if record["file_source"] in names]
        assert kinds_of_values(given) <= kinds_of_values(written)
        assert kinds_of_values(given)
