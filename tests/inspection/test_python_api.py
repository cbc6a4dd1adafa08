import re
import shutil
import subprocess
import sys

import pytest
from building import REPOSITORY, build, rebuild

from kgmerge_assets import KgmergeError, open_release

FILES = {
    "a_nodes.jsonl": """{"id": "A:1", "category": ["biolink:Gene", "biolink:Protein"], "size": 9007199254740993}
{"id": "A:'2", "name": "two"}""",
    "a_edges.jsonl": """{"subject": "A:1", "predicate": "biolink:affects", "object": "A:'2", "negated": true, "n": 2}
{"subject": "A:1", "predicate": "biolink:treats", "object": "A:'2", "n": 0.5}""",
}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with open_release(build(tmp_path_factory.mktemp("api"), FILES).folder) as opened:
        yield opened


def test_list_cells_are_lists_and_integers_stay_exact(release):
    nodes = release.nodes().set_index("id")
    assert nodes.loc["A:1", "category"] == ["biolink:Gene", "biolink:Protein"]
    assert nodes.loc["A:1", "size"] == 9007199254740993
    assert nodes.loc["A:1", "equivalent_identifiers"] is None and "_source" not in nodes


def test_keywords_select_by_value_list_item_or_null(release):
    assert release.nodes("id", category="biolink:Protein")["id"].tolist() == ["A:1"]
    assert release.nodes("name", id=["A:'2", "A:3"])["name"].tolist() == ["two"]
    assert [len(release.edges(**where)) for where in ({"negated": True}, {"negated": None}, {"n": 2})] == [1, 1, 1]
    assert release.edges(subject=[]).empty and len(release.edges(limit=1)) == 1


def test_arrow_tables_and_batches_hold_the_same_rows(release):
    assert release.arrow("nodes", id="A:1").to_pylist()[0]["category"] == ["biolink:Gene", "biolink:Protein"]
    assert release.arrow("edges").column_names == list(release.edges())
    assert "_source" in release.arrow("dangling_edges").column_names
    stream = release.batches("edges", "n", batch_size=1)
    first = stream.read_next_batch()
    assert len(release.nodes()) == 2
    assert sorted(each["n"].to_pylist() for each in (first, *stream)) == [[0.5], [2.0]]
    with pytest.raises(KgmergeError, match="query failed"):
        release.sql_batches("select cast(subject as integer) from edges").read_all()


def test_list_cells_are_separate_lists(release):
    cells = release.sql(
        "select case when i % 3 > 0 then ['a', null, cast(i as text)][1 : i % 4] end from range(9) t(i)"
    )
    assert cells.iloc[:, 0].tolist() == [None if i % 3 == 0 else ["a", None, str(i)][: i % 4] for i in range(9)]
    assert cells.iloc[1, 0] is not cells.iloc[5, 0]


def test_an_edge_that_does_not_say_is_not_negated(release):
    assert len(release.edges(negated=False)) == len(release.edges()) - len(release.edges(negated=True)) == 1


def test_a_release_that_is_left_open_closes_quietly(tmp_path):
    build(tmp_path, {"a_nodes.tsv": "id\nA:1\n"})
    code = f"from kgmerge_assets import open_release; r = open_release({str(tmp_path)!r}); print(len(r.nodes()))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_sql_reads_the_tables_and_cannot_change_them(release):
    assert release.sql("select count(*) as n from edges where subject = ?", ["A:1"])["n"].tolist() == [2]
    with pytest.raises(KgmergeError, match="query failed"):
        release.sql("delete from edges")
    assert len(release.table("edges")) == release.manifest["tables"]["edges"] == 2


def test_a_misspelt_table_or_column_gets_a_suggestion(release):
    with pytest.raises(KgmergeError, match="'row_ledger'"):
        release.table("row_leger")
    with pytest.raises(KgmergeError, match="'predicate'"):
        release.edges(predicat="x")


def test_an_open_release_does_not_hold_up_the_next_build(tmp_path):
    built = build(tmp_path, FILES)
    with open_release(tmp_path) as old:
        (tmp_path / "b_nodes.tsv").write_text("id\nB:1\n")
        assert len(rebuild(tmp_path).column("select id from nodes")) == 3
        assert len(old.nodes()) == 2
    with open_release(built.folder) as new:
        assert new.explain("B:1").nodes[0].fate == "kept" and new.changes_since(tmp_path).is_empty


def test_the_documented_examples_run_on_the_example_project(tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY / "data", tmp_path / "data", ignore=shutil.ignore_patterns("build"))
    rebuild(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/python-api.md").read_text(), re.S)), names)
    assert not names["genes"].empty and names["story"].id == "MONDO:0009061" and names["cited"]
