"""kgx's merge.yaml, Monarch's ingests.yaml, and plain KGX in a diff. The expected rows and counts are kgx 2.6.0's."""

import gzip
import json
import re
import tarfile
from pathlib import Path

import pytest
import yaml
from building import REAL, REPOSITORY, build, kgmerge, query_database, rebuild, write_files

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.project.project import load_project, validated

FILES = {
    "a/nodes.tsv": """id→category→provided_by
G:1→biolink:Gene→hgnc
G:2→biolink:Gene|biolink:Protein→
D:1→biolink:Disease→
""",
    "a/edges.tsv": """subject→predicate→object
G:1→biolink:interacts_with→G:2
G:1→biolink:affects→G:2
G:1→biolink:interacts_with→D:1
G:2→biolink:interacts_with→X:1
""",
    "b_nodes.jsonl": '{"id": "G:1", "category": ["biolink:Gene"]}\n{"id": "C:1", "category": ["biolink:Drug"]}\n',
    "b_edges.jsonl": """{"subject": "C:1", "predicate": "biolink:treats", "object": "D:1"}
{"subject": "G:1", "predicate": "biolink:interacts_with", "object": "G:2"}
""",
}
A = {"format": "tsv", "filename": ["a/nodes.tsv", "a/edges.tsv"]}
B = {"format": "jsonl", "filename": ["b_nodes.jsonl", "b_edges.jsonl"]}
STATISTICS = {
    "name": "kgx.graph_operations.summarize_graph.generate_graph_stats",
    "args": {"graph_name": "G", "filename": "stats.yaml", "node_facet_properties": ["provided_by"]},
}
DESTINATIONS = {
    "tsv": {"format": "tsv", "compression": "tar.gz", "filename": "kg"},
    "jsonl": {"format": "jsonl", "compression": "gz", "filename": "lines/kg"},
    "nt": {"format": "nt", "compression": "gz", "filename": "KG.nt.gz"},
}
TRIPLES = "select concat_ws(' ', subject, predicate[9:], object) from edges order by 1"


@pytest.fixture(autouse=True)
def _in_a_folder_with_inputs(tmp_path, monkeypatch):
    write_files(tmp_path / "config", FILES)
    monkeypatch.chdir(tmp_path)


def config(a=A, b=B, **graph):
    defaults = {
        "source": {"a": {"input": a}, "b": {"input": b}},
        "operations": [STATISTICS],
        "destination": DESTINATIONS,
    }
    content = {"configuration": {"output_directory": "out", "preserve": ["x"]}, "merged_graph": defaults | graph}
    (file := Path("config/merge.yaml")).write_text(yaml.safe_dump(content, sort_keys=False))
    return file


def imported(file):
    assert kgmerge("init", "project", "--from", file).exit_code == 0
    return rebuild(Path("project"))


def test_the_files_appear_where_kgx_puts_them_and_a_project_gives_the_same():
    result = kgmerge("merge", "--merge-config", config(), "-p", "4")
    assert result.exit_code == 0
    assert "no effect, as in kgx: preserve" in result.stderr
    with tarfile.open("config/out/kg.tar.gz") as archive:
        assert archive.getnames() == ["kg_nodes.tsv", "kg_edges.tsv"]
    assert len(gzip.decompress(Path("config/out/lines/kg_edges.jsonl.gz").read_bytes()).splitlines()) == 5
    triples = gzip.decompress(Path("config/out/KG.nt.gz").read_bytes())
    assert b"vocab/Drug>" in triples
    assert b"vocab/treats>" in triples

    statistics = yaml.safe_load(Path("stats.yaml").read_text())
    nodes, edges = statistics["node_stats"], statistics["edge_stats"]
    assert (statistics["graph_name"], nodes["total_nodes"], edges["total_edges"]) == ("G", 5, 5)
    providers = {"hgnc": {"count": 1}, "b_nodes.jsonl": {"count": 1}, "nodes.tsv": {"count": 1}}
    assert nodes["count_by_category"]["biolink:Gene"] == {"count": 2, "provided_by": providers}
    assert nodes["count_by_category"]["unknown"] == {"count": 1, "provided_by": {"unknown": {"count": 1}}}
    assert nodes["count_by_id_prefixes"] == {"C": 1, "D": 1, "G": 3, "X": 1}
    assert edges["count_by_spo"]["biolink:Protein-biolink:interacts_with-unknown"] == {"count": 1}

    release = imported(config()).folder
    for name in ("kg.tar.gz", "KG.nt.gz", "lines/kg_nodes.jsonl.gz"):
        assert (release / name).read_bytes() == Path("config/out", name).read_bytes()
    assert (release / "stats.yaml").read_text() == Path("stats.yaml").read_text()


def test_other_facets_give_other_statistics_of_the_same_graph():
    for facet in ("provided_by", "category"):
        operation = STATISTICS | {"args": {"filename": "stats.yaml", "node_facet_properties": [facet]}}
        assert kgmerge("merge", "--merge-config", config(operations=[operation])).exit_code == 0
        assert facet in yaml.safe_load(Path("stats.yaml").read_text())["node_stats"]


def test_sources_and_destinations_can_be_chosen():
    file = config(destination=DESTINATIONS | {"server": {"format": "neo4j"}})
    assert kgmerge("merge", f"--merge-config={file}", "--source", "b", "--destination", "nt", "-p2").exit_code == 0
    assert query_database("config/out/kg.duckdb", TRIPLES) == [("C:1 treats D:1",), ("G:1 interacts_with G:2",)]
    assert [path.name for path in Path("config/out").rglob("*.gz")] == ["KG.nt.gz"]


@pytest.mark.parametrize(
    ("a", "b", "triples"),
    [
        (
            {"node_filters": {"category": ["biolink:Gene"]}, "edge_filters": {"predicate": ["biolink:affects"]}},
            {},
            ["C:1 treats D:1", "G:1 affects G:2", "G:1 interacts_with G:2"],
        ),
        (
            {"edge_filters": {"subject_category": ["biolink:Protein"]}},
            {"edge_filters": {"subject_category": ["biolink:Drug"], "predicate": ["biolink:treats", "it's"]}},
            ["C:1 treats D:1", "G:2 interacts_with X:1"],
        ),
    ],
)
def test_a_filter_judges_only_its_own_source(a, b, triples):
    built = imported(config(A | {"filters": a}, B | {"filters": b}))
    assert built.column(TRIPLES) == triples
    ledger = json.loads((built.folder / "manifest.json").read_text())["ledger"]
    assert [row["rows_in"] for row in ledger if row["kind"] == "edges"] == [4, 2]
    assert set(built.column("select knowledge_source from edges")) == {"edges.tsv", "b_edges.jsonl"}


def test_a_sources_provenance_fills_empty_cells():
    built = imported(config(A | {"provided_by": "lab", "aggregator_knowledge_source": "infores:x"}))
    assert built.column("select provided_by from nodes where id = 'G:2'") == [["lab"]]
    query = (
        "select aggregator_knowledge_source, knowledge_source from edges where predicate[9:] in ('affects', 'treats')"
    )
    assert sorted(built.rows(query), key=str) == [(None, "b_edges.jsonl"), (["infores:x"], None)]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"operations": [{"name": "os.mkdir", "args": {"path": "ran"}}]}, [], "operation os.mkdir"),
        ({"a": A | {"operations": [{"name": "kgx.x.remap_node_identifier"}]}}, [], "`from_nodes`"),
        ({"a": A | {"format": "owl"}}, [], "robot convert"),
        ({"a": A | {"provided_by": True}}, [], "map_values"),
        ({"a": {"format": "tsv"}}, [], "needs `filename`"),
        ({"a": ["a/nodes.tsv"]}, [], "`key: value`"),
        ({"source": None}, [], "`merged_graph.source` is missing"),
        ({"destination": {"d": {"format": "neo4j", "password": "secret"}}}, [], "export format `neo4j`"),
        ({"destination": {"d": {"format": "tsv", "filename": "../kg"}}}, [], "no name inside the output"),
        ({}, ["--source", "c"], "has no 'c'"),
        ({}, ["--skip-prune"], "does not go with --merge-config"),
    ],
)
def test_what_is_lacking_fails_before_any_work(changes, options, message):
    file = config(**changes)
    results = [kgmerge("merge", "--merge-config", file, *options)]
    results += [] if options else [kgmerge("init", "project", "--from", file)]
    assert [(result.exit_code, message in result.stderr) for result in results] == [(2, True)] * len(results)
    assert [path.name for path in Path().iterdir()] == ["config"]
    assert not Path("config/out").exists()


@pytest.mark.parametrize(
    "primary",
    [
        {"primary_knowledge_source": "x|y"},
        {"sources": [{"resource_id": name, "resource_role": "primary_knowledge_source"} for name in "xy"]},
    ],
)
def test_what_merging_as_kgx_does_adds_is_escaped_in_the_exports(primary):
    edge = {"subject": 'A:"1\\', "predicate": "biolink:affects", "object": "A:2"} | primary
    settings = {"edge_merge": {"key": "triple"}, "dangling": "placeholders", "name": "g"}
    settings |= {"sources": {'la"b': {"edges": "e.jsonl"}}, "exports": {"formats": ["tsv", "jsonl", "neo4j", "nt"]}}
    release = build(Path("project"), {"e.jsonl": json.dumps(edge)}, **settings).folder
    nodes = map(json.loads, (release / "g_nodes.jsonl").read_text().splitlines())
    assert [(node["id"], node["provided_by"]) for node in nodes] == [('A:"1\\', ['la"b']), ("A:2", ['la"b'])]
    header, row = (line.split("\t") for line in (release / "g_edges.tsv").read_text().splitlines())
    assert row[header.index("primary_knowledge_sources")] == '["x|y"]'


def test_init_overwrites_no_project():
    write_files(Path("project"), {"kgmerge.yaml": "mine"})
    assert kgmerge("init", "project", "--from", config()).exit_code == 2
    assert Path("project/kgmerge.yaml").read_text() == "mine"


def test_ingests_become_urls_with_their_gate():
    ingests = {
        "genes": {"repo": "gene-ingest", "files": ["gene_nodes.tsv", "gene_edges.jsonl"]},
        "lab": {"url": ["https://example.org/lab_edges.tsv"]},
        "ontology": {"repo": "ontology", "metadata_url": "https://example.org/release-metadata.yaml"},
    }
    write_files(Path("config"), {"ingests.yaml": yaml.safe_dump(ingests), "qc_expect.yaml": ""})
    assert "`ontology` names no nodes or edges" in kgmerge("init", "project", "--from", "config/ingests.yaml").stderr
    settings = load_project("project").settings
    start = "https://github.com/monarch-initiative/gene-ingest/releases/latest/download/"
    assert {name: [file.url for file in source.locations] for name, source in settings.sources.items()} == {
        "genes": [start + name for name in ("gene_nodes.tsv", "release-metadata.yaml", "gene_edges.jsonl")],
        "lab": ["https://example.org/lab_edges.tsv"],
    }
    assert settings.gates.qc_expect == "../config/qc_expect.yaml"


def test_release_metadata_gives_a_source_its_version():
    def version(text):
        sources = {"a": {"nodes": ["a/nodes.tsv", "release-metadata.yaml"]}}
        built = build(Path("config"), {"release-metadata.yaml": text}, sources=sources)
        return built.rows("select version, (select count(*) from nodes) from sources")

    assert version("sources: [{id: a, version: 1.10}, {id: b, version: 2026-01-02}]") == [("1.10 AND 2026-01-02", 3)]
    assert version("version: v7\nsources: [{id: a, version: 1}]") == [("v7", 3)]
    with pytest.raises(DataError, match="no YAML with a `version`"):
        version("<html>Not found</html>")


def test_rows_of_one_triple_pair_up_as_far_as_they_go():
    head, row = "subject→predicate→object→knowledge_level\n", "G:1→biolink:affects→G:2→"
    write_files(
        Path(), {"old/edges.tsv": head + f"{row}prediction\n" * 2, "new/edges.tsv": f"{head}{row}observation\n"}
    )
    for sides, counts in ((("old", "new"), [0, 1, 1]), (("new", "old"), [1, 1, 0])):
        edges = json.loads(kgmerge("diff", *sides, "--json").stdout)["edges"]
        assert [edges[change] for change in ("added", "changed", "removed")] == counts


def test_either_side_of_a_diff_may_be_plain_kgx():
    # As kgx writes it: random ids, `Graph` as the provenance, and a `False` that became `True`.
    old = {
        "old/kg_nodes.tsv": "id→category→provided_by\nG:1→biolink:Gene→Graph\nG:2→biolink:Gene→Graph\n",
        "old/kg_edges.tsv": """id→subject→predicate→object→negated→knowledge_source
uuid:1→G:1→biolink:affects→G:2→→Graph
uuid:2→G:2→biolink:affects→G:1→True→Graph
uuid:3→G:2→biolink:affects→X:1→→Graph
""",
    }
    write_files(Path(), old)
    with tarfile.open("old.tar.gz", "w:gz") as archive:
        archive.add("old")
    new = {
        "a_nodes.tsv": "id→category\nG:1→biolink:Gene\nG:2→biolink:Gene\n",
        "a_edges.tsv": re.sub("uuid|→Graph|→knowledge_source|True", "", old["old/kg_edges.tsv"]),
    }
    build(Path("new"), new, sources={"a": {"nodes": "a_nodes.tsv", "edges": "a_edges.tsv", "provenance": {}}})

    def changes(*sides):
        diff = json.loads(kgmerge("diff", *sides, "--json").stdout)
        causes = [cause for kind in ("nodes", "edges") for cause in diff[kind]["by_cause"]]
        return {cause["cause"]: cause["rows"] for cause in causes}, diff["edges"]["columns"]

    assert changes("old.tar.gz", "new") == ({"now dangling": 1, "values changed": 1}, {"negated": 1})
    assert changes("new", "old") == ({"no longer dangling": 1, "values changed": 1}, {"negated": 1})


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the published graphs")
def test_a_published_graph_has_the_counts_that_kgx_gives():
    files = [str(REAL / f"kgx/monarch-dipper/graph_{kind}.tsv") for kind in ("nodes", "edges")]
    built = imported(config(source={"dipper": {"input": A | {"filename": files}}}, destination=None))
    statistics = yaml.safe_load((built.folder / "stats.yaml").read_text())
    assert (statistics["node_stats"]["total_nodes"], statistics["edge_stats"]["total_edges"]) == (512, 531)


def test_the_manuals_example_is_a_valid_project():
    [example] = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/recipes/from-kgx.md").read_text(), re.DOTALL)
    assert len(validated(yaml.safe_load(example), "the manual").exports.destinations) == 2
