"""The commands that take a project, and how a project is found and read."""

import subprocess
import sys

import pytest
from building import REAL, kgmerge, query_database, rebuild, write_files, write_project
from slow_cases import slow

from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.project.project import find_project, load_project
from kgmerge_assets.system import records

NODES = "id\nA:1\n"
EDGES = "subject→predicate→object\nA:1→biolink:affects→A:1\n"


def test_help_imports_no_heavy_library():
    script = """
import sys
from kgmerge_assets.cli import main
for command in [[], *([name] for name in main.commands)]:
    main([*command, "--help"], standalone_mode=False)
sys.exit(" ".join({"dagster", "duckdb", "pandas", "pyarrow"} & set(sys.modules)) or 0)"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "") and "--skip-normalize" in result.stdout


def test_init_writes_an_example_in_which_every_rule_has_work(tmp_path):
    assert kgmerge("init", tmp_path / "new").exit_code == 0
    assert kgmerge("partition-range", tmp_path / "new").output == "genes...literature\n"
    result = kgmerge("build", tmp_path / "new")
    assert result.exit_code == 0 and "example.duckdb" in result.stdout
    for table in ("edges where original_subject is not null", "duplicate_nodes", "duplicate_edges", "dangling_edges"):
        assert query_database(tmp_path / "new/build/release/example.duckdb", f"from {table}")


def test_the_summary_names_the_folder_of_the_sources_shares(tmp_path):
    write_project(tmp_path, {"a_nodes.tsv": NODES, "a_edges.tsv": EDGES}, exports={"per_source": True})
    output = kgmerge("build", tmp_path).stdout
    assert "release/sources\n" in output and "release/sources/" not in output


def test_explain_without_a_project_names_its_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = kgmerge("explain", "A:1")
    assert result.exit_code == 2 and "--db" in result.stderr


def test_a_blocked_builds_page_shows_settings_as_code_and_users_text_as_text(tmp_path):
    files = {"a_nodes.tsv": NODES}
    gates = {"least_counts": {"sources": {"`<b>`": {"nodes": 2}}}}
    write_project(tmp_path, files, sources={"`<b>`": {"nodes": "a_nodes.tsv"}}, gates=gates)
    assert kgmerge("build", tmp_path).exit_code == 1
    page = (tmp_path / "build/blocked_qc_report.html").read_text("utf-8")
    assert "<code>gates.least_counts</code>" in page and "`&lt;b&gt;` brings" in page


def test_a_reader_that_stops_early_is_no_error(tmp_path):
    write_project(tmp_path, {"a_nodes.tsv": NODES})
    command = [sys.executable, "-m", "kgmerge_assets", "status", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as status:
        status.stdout.close()
        assert (status.stderr.read(), status.wait()) == (b"", 0)


def test_init_overwrites_nothing(tmp_path):
    write_files(tmp_path, {"kgmerge.yaml": "mine"})
    assert kgmerge("init", tmp_path).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_project_is_the_variable_else_this_folders_else_datas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = kgmerge("build")
    assert result.exit_code == 2 and "kgmerge init" in result.stderr
    for name in ("data/kgmerge.yaml", "kgmerge.yaml"):
        write_files(tmp_path, {name: ""})
        assert find_project() == tmp_path / name
    monkeypatch.setenv("KGMERGE_PROJECT", "data")
    assert (find_project(), find_project(".")) == (tmp_path / "data/kgmerge.yaml", tmp_path / "kgmerge.yaml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: g\nsorces: {}\n", ["line 2", "Did you mean 'sources'"]),
        ("sources:\n  a:\n    edges: e.tsv\n    node: n.tsv\n", ["line 4", "Did you mean 'nodes'"]),
        ("discover: .\nexports:\n  formats: [xml]\n", ["line 3", "tsv"]),
        ("name: a\nname: b\n", ["line 2", "given twice"]),
        ("name: [\n", ["not valid YAML"]),
        (b"name: \xff\n", ["UTF-8"]),
        ("name: 2024-13-45\n", ["nothing to build"]),
        ("name: !!int x\n", ["Quote it"]),
        ("- a\n", ["key: value"]),
        ("name: g\n", ["nothing to build"]),
        ("format_version: 2\n", ["line 1", "Upgrade"]),
    ],
)
def test_a_wrong_project_file_is_explained(tmp_path, text, words):
    write_files(tmp_path, {"kgmerge.yaml": text})
    result = kgmerge("build", tmp_path)
    assert result.exit_code == 2 and all(word in result.stderr for word in ["kgmerge.yaml", *words]), result.stderr


def test_discovered_sources_follow_the_declared_ones_by_name(tmp_path):
    files = dict.fromkeys(["z_nodes.tsv", "b.nodes.tsv", "deep/a/nodes.tsv", ".x_nodes.tsv", "notes.csv"], NODES)
    write_project(tmp_path, files | {"b_edges.tsv": EDGES}, sources={"top": {"nodes": "z_nodes.tsv"}}, discover=".")
    project = load_project(tmp_path)
    assert list(project.sources) == ["top", "a", "b"] and project.passed_over == ("notes.csv",)
    assert [each.file for each in project.sources["b"].locations] == ["b.nodes.tsv", "b_edges.tsv"]


def test_warnings_are_printed_even_when_quiet(tmp_path):
    files = {"a_nodes.tsv": NODES, "more/b_nodes.tsv": NODES, "more/notes.csv": NODES, "t.csv": "id\n"}
    emptied = {"nodes": "a_nodes.tsv", "transform_nodes": {"sql": "select * from input where false"}}
    write_project(tmp_path, files, sources={"a": emptied}, discover="more", tables={"t": {"file": "t.csv"}})
    result = kgmerge("build", tmp_path, "--quiet")
    assert (result.exit_code, result.stdout) == (0, "")
    for words in ("more/notes.csv was not read", "'t' has no rows", "gave no nodes from 1 rows"):
        assert words in result.stderr


def test_a_refusal_names_the_setting_that_would_mend_it(tmp_path):
    edges = "subject→predicate→object\nORPHA:558→biolink:affects→ORPHA:586\n"
    write_project(tmp_path, {"a_nodes.tsv": "id\nOrphanet:558\nOrphanet:586\n", "a_edges.tsv": edges})
    result = kgmerge("build", tmp_path)
    assert result.exit_code == 1 and (tmp_path / "build/blocked_qc_report.html").is_file()
    setting = result.stderr.partition("dangling edges:\n")[2].partition("This build's report")[0]
    with (tmp_path / "kgmerge.yaml").open("a") as file:
        file.writelines(line[2:] for line in setting.splitlines(keepends=True))
    assert kgmerge("build", tmp_path).exit_code == 0 and not (tmp_path / "build/blocked_qc_report.html").exists()


FORMAT_1_PROJECT = """
format_version: 1
name: g
output: build
sources:
  a: {nodes: a_nodes.tsv, edges: ["a_edges*.tsv"]}
mappings: []
prefixes: {ORPHA: Orphanet}
exports: {formats: [tsv], archive: false}
engine: {kind: duckdb, memory_limit: 1GB}
"""
FORMAT_1_MANIFEST = """{
 "format_version": 1, "name": "g", "created": "2027-01-02T08:00:00+00:00", "kgmerge_version": "0.1.0",
 "biolink_version": "4.3.0", "graph_digest": "0123", "previous_graph_digest": null, "settings": {"name": "g"},
 "inputs": [{"path": "a_nodes.tsv", "sha256": "00", "rows": 1}],
 "outputs": [{"path": "g_nodes.jsonl", "sha256": "00", "rows": 1}], "tables": {"nodes": 1},
 "ledger": [{"source": "a", "kind": "nodes", "rows_in": 1, "rows_read": 1, "remapped": 0, "rejected": 0,
  "filtered": 0, "dangling": 0, "merged": 0, "singleton": 0, "kept": 1}]
}"""


def test_a_project_and_a_release_of_format_1_are_still_read(tmp_path):
    release = {"build/release/manifest.json": FORMAT_1_MANIFEST, "build/release/g_nodes.jsonl": '{"id": "A:1"}'}
    write_files(tmp_path, {"kgmerge.yaml": FORMAT_1_PROJECT, "a_nodes.tsv": NODES, "a_edges.tsv": EDGES} | release)
    layout = rebuild(tmp_path).layout
    assert records.load(Manifest, layout.manifest).previous_graph_digest == "0123"
    assert not (layout.folder / "g_nodes.jsonl").exists()


HPO_MONDO = REAL / "hpo_mondo"
COUNTS = "select " + ", ".join(
    f"(select count(*) from {table})" for table in ("nodes", "edges", "dangling_edges", "duplicate_edges")
)
real = pytest.mark.skipif(not HPO_MONDO.is_dir(), reason="needs the real data")


@real
@slow
def test_the_real_graph_merges(tmp_path):
    folders = ["-d", HPO_MONDO / "sources", "--mappings-dir", HPO_MONDO / "mappings"]
    assert kgmerge("merge", *folders, "-o", tmp_path / "g.duckdb").exit_code == 0
    assert query_database(tmp_path / "g.duckdb", COUNTS) == [(99_327, 532_064, 125_083, 44)]


@real
def test_two_prefixes_recover_most_of_the_real_graphs_dangling_edges(tmp_path):
    prefixes = {"ORPHA": "Orphanet", "http://identifiers.org/hgnc/": "HGNC"}
    places = {"discover": str(HPO_MONDO / "sources"), "mappings": str(HPO_MONDO / "mappings/*.sssom.*")}
    write_project(tmp_path, {}, **places, prefixes=prefixes, exports={"formats": []})
    assert rebuild(tmp_path).rows(COUNTS) == [(99_327, 655_561, 1_496, 224)]
