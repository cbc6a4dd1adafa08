import json
import shutil
import subprocess
import sys

import duckdb
import pytest
from building import build, kgmerge

FILES = {
    "a_nodes.tsv": "id→category→name→synonym\nA:1→biolink:Gene→one→x\nB:1→biolink:Disease→ill\nB:9→→secret\nA:5\n",
    "b_nodes.tsv": "id→name→synonym→description\nX:1→uno→x|y→\x1b[31mred\n",
    "a_edges.tsv": """id→subject→predicate→object→publications
e1→A:1→biolink:affects→B:1→P:1
e2→A:1→biolink:affects→GONE:1
e3→A:1→biolink:affects→B:9
e4→A:1→→B:1
""",
    "b_edges.tsv": """id→subject→predicate→object→publications
f1→X:1→biolink:affects→old:7→P:2
e1→B:1→biolink:affects→A:1
""",
    "m.sssom.tsv": "subject_id→object_id\nY:1→X:1\nA:1→Y:1\nB:1→X:1\nB:1→NEW:7\nB:1→NEW:8\n",
}
SETTINGS = {
    "mappings": {"file": "m.sssom.tsv", "ambiguous": "first"},
    "prefixes": {"OLD": "NEW"},
    "singletons": "remove",
    "filters": [{"name": "hidden", "drop_nodes": {"column": "name", "values": ["secret"]}}],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("explained"), FILES, **SETTINGS)


@pytest.fixture(scope="module")
def database(built, tmp_path_factory):
    """The file on its own, far from its manifest and cache."""
    return shutil.copyfile(built.layout.database, tmp_path_factory.mktemp("it's [alone]") / "moved.duckdb")


def explain(identifier, path):
    result = kgmerge("explain", identifier, "--db", path, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def way(story):
    return [(step["from_id"], step["to_id"], step["line"]) for step in story["mappings_followed"]]


def given(values):
    return [(each["value"], each["origin"] and each["origin"]["source"]) for each in values]


def test_a_former_id_leads_through_its_chain_to_the_rows_and_fields(database):
    [node] = explain("X:1", database)["nodes"]
    assert (node["id"], node["fate"], way(node)) == ("A:1", "kept", [("X:1", "Y:1", 2), ("Y:1", "A:1", 3)])
    assert [tuple(row.values()) for row in node["rows"]] == [
        ("a", "a_nodes.tsv", 2, "A:1"),
        ("b", "b_nodes.tsv", 2, "X:1"),
    ]
    assert [(each["subject_id"], each["reason"], each["line"]) for each in node["mappings_refused"]] == [
        ("B:1", "object already maps elsewhere", 4)
    ]
    fields = {each["column"]: each for each in node["fields"]}
    assert (given(fields["name"]["values"]), given(fields["name"]["lost"])) == ([("one", "a")], [("uno", "b")])
    assert given(fields["synonym"]["values"]) == [("x", "a"), ("y", "b")]
    assert [node["edges"][fate] for fate in ("kept", "dangling", "filtered")] == [2, 1, 1]


def test_ids_that_never_were_a_node_row_are_followed(database, built):
    assert way(explain("Y:1", database)["nodes"][0]) == [("Y:1", "A:1", 3)]
    assert way(explain("old:7", database)["nodes"][0]) == [("old:7", "NEW:7", None), ("NEW:7", "B:1", 5)]
    assert way(explain("a:1", database)["nodes"][0]) == [("a:1", "A:1", None)]
    assert way(explain("OLD:8", built.folder)["nodes"][0]) == [("OLD:8", "NEW:8", None), ("NEW:8", "B:1", 6)]


def test_an_id_that_only_dangles_shows_the_edges_that_it_cost(database):
    [node] = explain("GONE:1", database)["nodes"]
    [lost] = node["edges"]["lost"]
    assert (node["fate"], lost["rule"], lost["samples"][0]["line"]) == ("missing", "the object is no node", 3)


@pytest.mark.parametrize(
    ("identifier", "kind", "fate", "rule"),
    [
        ("B:9", "nodes", "filtered", "hidden"),
        ("A:5", "nodes", "singleton", "no edge"),
        ("e2", "edges", "dangling", "object"),
        ("e3", "edges", "filtered", "hidden"),
    ],
)
def test_a_removed_row_names_the_rule_that_removed_it(database, identifier, kind, fate, rule):
    [story] = explain(identifier, database)[kind]
    assert story["fate"] == fate and rule in story["rule"] and story["rows"][0]["file"] == f"a_{kind}.tsv"
    assert rule in kgmerge("explain", identifier, "--db", database).stdout.splitlines()[0]


def test_a_rejected_row_is_found_by_its_id(database):
    assert [(each["reason"], each["origin"]["line"]) for each in explain("e4", database)["rejected"]] == [
        ("no predicate", 5)
    ]


def test_a_merged_edge_is_found_by_the_id_of_any_of_its_rows(database):
    [edge] = explain("f1", database)["edges"]
    assert [row["written"] for row in edge["rows"]] == ["A:1 biolink:affects B:1", "X:1 biolink:affects old:7"]
    assert (edge["id"], len(way(edge)), len(edge["mappings_refused"])) == ("e1", 4, 1)


def test_an_edge_id_that_two_sources_use_gives_both_edges(database):
    holder, renamed = explain("e1", database)["edges"]
    assert (holder["id"], renamed["label"]) == ("e1", "B:1 biolink:affects A:1")
    assert explain(renamed["id"], database)["edges"] == [renamed]


def test_values_reach_the_terminal_as_text(database):
    shown = kgmerge("explain", "A:1", "--db", database).stdout
    assert "\\x1b[31mred" in shown and "lost: uno  [b (b_nodes.tsv, line 2)]" in shown


@pytest.mark.parametrize("identifier", ["A:404", "' or 1=1 --", "%", "", "\udcff"])
def test_an_unknown_id_is_an_error(database, identifier):
    result = kgmerge("explain", identifier, "--db", database)
    assert result.exit_code == 1 and "nothing has that id, name or synonym" in result.stderr


def test_a_discarded_edge_id_is_said_to_be_so(tmp_path):
    files = {"a_edges.tsv": "id→subject→predicate→object\np1→A:1→biolink:affects→A:2\n"}
    build(tmp_path, files, edge_ids="derive", dangling="placeholders")
    assert "`edge_ids: derive` discards" in kgmerge("explain", "p1", "--db", tmp_path).stderr


def test_every_form_of_a_release_gives_the_same_answer(built, database, tmp_path):
    (tmp_path / "tables" / "edges.parquet").mkdir(parents=True)
    with duckdb.connect(str(database), read_only=True) as connection:
        for (table,) in connection.execute("show tables").fetchall():
            part = "/part-0.parquet" if table == "edges" else ""
            connection.execute(f"copy {table} to '{tmp_path}/tables/{table}.parquet{part}'")
    project = built.build.project.root
    for path in (tmp_path, built.folder, project, project / "kgmerge.yaml"):
        assert explain("X:1", path) == explain("X:1", database)
    totals = json.loads(kgmerge("diff", database, tmp_path, "--json").stdout)
    assert [(each["after"], each["by_cause"]) for each in totals.values()] == [(2, []), (2, [])]


def test_a_database_that_another_program_writes_to_is_still_read(database):
    holding = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", holding, database], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        assert explain("A:1", database)["nodes"][0]["label"] == "one"


def test_what_is_no_release_of_this_format_is_refused(database, tmp_path):
    with duckdb.connect(str(shutil.copyfile(database, tmp_path / "later.db"))) as connection:
        connection.execute("update release_info set value = '99' where key = 'format_version'")
    duckdb.connect(str(tmp_path / "empty.db")).close()
    (tmp_path / "text.tsv").write_text("id\nA:1\n")
    for name, status, words in [
        ("later.db", 1, "Upgrade kgmerge"),
        ("empty.db", 1, "holds no graph"),
        ("text.tsv", 1, "cannot be read as a release"),
        ("absent.db", 2, "does not exist"),
        (".", 2, "holds no release"),
    ]:
        result = kgmerge("explain", "A:1", "--db", tmp_path / name)
        assert (result.exit_code, words in result.stderr) == (status, True), result.stderr


def test_explain_and_diff_import_neither_dagster_nor_pandas(built):
    script = """if True:
        import sys
        from kgmerge_assets.cli import main
        main(["explain", "X:1", "--db", sys.argv[1]], standalone_mode=False)
        main(["diff", sys.argv[1], sys.argv[1]], standalone_mode=False)
        print(sorted({"dagster", "pandas"} & sys.modules.keys()))"""
    done = subprocess.run([sys.executable, "-c", script, built.build.project.root], capture_output=True, check=True)
    assert done.stdout.endswith(b"[]\n")


def test_an_id_without_its_prefix_gets_a_suggestion_and_a_padded_name_is_found(tmp_path):
    build(tmp_path, {"a_nodes.tsv": "id→name\nLAB:003→Erlotinib \n"})
    assert "Did you mean LAB:003?" in kgmerge("explain", "003", "--db", tmp_path).output
    assert "LAB:003" in kgmerge("explain", "erlotinib", "--db", tmp_path).stdout
