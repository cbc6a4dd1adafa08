"""The options of `kgmerge merge`."""

import json
import shlex
import tarfile
from pathlib import Path

import pytest
from building import kgmerge, query_database, write_files

FILES = {
    "in/a_nodes.tsv": "id→name→synonym\nA:1→one→x|y\nA:2→two→\nA:3→→\n",
    "in/b_edges.tsv": "subject→predicate→object\nB:1→biolink:affects→A:2\n"
    "A:2→biolink:causes→A:1\nC:1→biolink:affects→A:1\n",
    "maps/m.sssom.tsv": "subject_id→predicate_id→object_id\nA:1→skos:exactMatch→B:1\nA:2→skos:closeMatch→C:1\n",
}
BOTH = "-d in --mappings-dir maps -o g.duckdb"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    write_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)


def merge(arguments, status=0):
    result = kgmerge("merge", *shlex.split(arguments))
    assert result.exit_code == status, result.output
    return result


def column(query):
    return sorted(row[0] for row in query_database("g.duckdb", query))


def test_files_and_globs_give_a_database_a_report_and_a_manifest():
    output = merge("--nodes 'in/*_nodes.tsv' --edges in/b_edges.tsv --mappings 'maps/*' --output g.duckdb").stdout
    assert column("select subject from edges") == ["A:1", "A:2"]
    assert {path.name for path in Path().glob("g.*")} == {"g.duckdb", "g.manifest.json", "g.qc.html", "g.qc.json"}
    assert Path(".kgmerge").is_dir() and not list(Path().glob("*.tsv"))
    assert ["b", "edges", "3", "1", "1", "0", "2"] in [line.split() for line in output.splitlines()]
    assert "Mappings: 1 applied, 0 refused, 1 unused." in output
    assert "would recover 1 of the dangling edges" in output and "skos:closeMatch" in output


@pytest.mark.parametrize(
    ("options", "query", "expected"),
    [
        ("--skip-normalize", "select subject from dangling_edges", ["B:1", "C:1"]),
        ("--skip-prune", "select subject from edges", ["A:1", "A:2", "C:1"]),
        ("--keep-singletons", "select id from nodes", ["A:1", "A:2", "A:3"]),
        ("--remove-singletons", "select id from singleton_nodes", ["A:3"]),
        ("--use-match skos:closeMatch", "select subject from dangling_edges", ["B:1"]),
        ("--force-single-valued synonym", "select synonym from nodes where id = 'A:1'", ["x"]),
        ("--required-node-field id --required-edge-field subject", "select count(*) from edges", [2]),
    ],
)
def test_an_option_shapes_the_graph(options, query, expected):
    merge(f"{BOTH} {options}")
    assert column(query) == expected


@pytest.mark.parametrize("option", ["--required-node-field name", "--required-edge-field publications"])
def test_a_row_without_a_required_field_fails_the_build(option):
    assert option.split()[1] in merge(f"{BOTH} {option}", 1).stderr
    assert not Path("g.duckdb").exists()


@pytest.mark.parametrize(
    ("options", "written", "members"),
    [
        ("", "merged_graph_edges.tsv merged_graph_nodes.tsv", None),
        (
            "-f jsonl --format parquet --graph-name k",
            "k_edges.jsonl k_edges.parquet k_nodes.jsonl k_nodes.parquet",
            None,
        ),
        ("--archive --graph-name k", "k.tar", ["k_edges.tsv", "k_nodes.tsv"]),
        ("--archive --compress -f jsonl --graph-name k", "k.tar.gz", ["k_edges.jsonl", "k_nodes.jsonl"]),
    ],
)
def test_exports_have_their_names(options, written, members):
    merge(f"{BOTH} --export --export-dir out {options}")
    assert sorted(path.name for path in Path("out").iterdir()) == written.split()
    if members:
        with tarfile.open(Path("out", written)) as archive:
            assert sorted(archive.getnames()) == members


def test_from_an_archive_each_option_takes_its_own_kind():
    with tarfile.open("both.tar.gz", "w:gz") as archive:
        archive.add("in")
    merge("-n both.tar.gz --skip-normalize -o g.duckdb")
    assert column("select count(*) from nodes union all select count(*) from edges") == [0, 3]
    merge("-e both.tar.gz --skip-normalize --skip-prune -o g.duckdb")
    assert (column("select count(*) from nodes"), column("select count(*) from edges")) == ([0], [3])


def test_sources_rank_as_they_are_named():
    write_files(Path(), {"z_nodes.tsv": "id→name\nA:1→first\n"})
    merge("-n z_nodes.tsv -n in/a_nodes.tsv --skip-normalize -o g.duckdb")
    assert column("select name from nodes where id = 'A:1'") == ["first"]


def test_quiet_prints_no_summary_and_progress_names_the_stages():
    result = merge(f"{BOTH} -q -p")
    assert result.stdout == "" and "raw_sources" in result.stderr
    assert "up to date" in merge(BOTH).stdout
    assert "\n0 of " in merge(f"{BOTH} --force").stdout


def test_its_own_exports_are_never_discovered():
    for options in ("--export", "--export", "--export -f jsonl", "", ""):
        merge(f"-d . --mappings-dir maps -o g.duckdb {options}")
        assert len(json.loads(Path("g.manifest.json").read_text())["inputs"]) == 3


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("-d in", 2, ["--mappings", "--skip-normalize"]),
        ("--skip-normalize", 2, ["nothing to merge"]),
        (f"{BOTH} --keep-singletons --remove-singletons", 2, ["not both"]),
        (f"{BOTH} -f xml", 2, ["tsv"]),
        (f"{BOTH} --graph-name a/b", 2, ["cannot be a name"]),
        ("-e in/b_edges.tsv --skip-normalize", 2, ["--skip-prune"]),
        (f"{BOTH} --export-dir in --graph-name a", 2, ["in/a_nodes.tsv is an input"]),
        ("-d in --skip-normalize -o in/b_edges.tsv", 2, ["in/b_edges.tsv is an input"]),
        ("-d in --skip-normalize --export -o merged_graph_nodes.tsv", 2, ["Two outputs"]),
        ("-n in/a_node.tsv -e '*.jsonl' --skip-normalize", 1, ["Did you mean 'a_nodes.tsv'", "*.jsonl: no file"]),
        ("-n absent_nodes.tsv -m absent.sssom.tsv", 1, ["absent_nodes.tsv"]),
        ("-d nowhere --skip-normalize", 1, ["nowhere: there is no such folder"]),
        ("-d in --mappings-dir nowhere", 1, ["nowhere: no mapping file"]),
        ("-d in --skip-normalize -o in/a_nodes.tsv/g.duckdb", 1, ["a_nodes.tsv"]),
    ],
)
def test_a_mistake_is_explained_and_harms_nothing(arguments, status, words):
    message = merge(arguments, status).stderr
    assert all(word in message for word in words) and "Traceback" not in message, message
    assert all(Path(name).read_text() == text.replace("→", "\t") for name, text in FILES.items())
    assert not list(Path().glob("*.duckdb"))


def test_a_suggested_setting_says_that_it_needs_a_project():
    assert "The report has a project file with it." in merge(BOTH).stdout


def test_another_builds_manifest_among_the_sources_is_no_source(tmp_path):
    (tmp_path / "a_nodes.tsv").write_text("id\nA:1\n")
    (tmp_path / "a.manifest.json").write_text('{"format_version": 1, "tsv_untyped_columns": {"nodes": []}}')
    result = kgmerge("merge", "-d", tmp_path, "--skip-normalize", "-o", tmp_path / "b.duckdb")
    assert result.exit_code == 0, result.output
