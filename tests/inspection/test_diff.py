import json
import re
import shutil
from dataclasses import asdict

import duckdb
import pytest
from building import REPOSITORY, build, kgmerge, opened, rebuild, write_project
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kgmerge_assets.publish.release import release
from kgmerge_assets.qc import comparison
from kgmerge_assets.qc.comparison import changes_since_release

NODES = "id→category→name→synonym\nA:1→biolink:Gene→one→x|y\nA:2→biolink:Gene→two\nB:1→biolink:Disease→ill\n"
HEAD = "id→subject→predicate→object→publications→note\n"
E1, E2 = "e1→A:1→biolink:affects→B:1→P:1|P:2→n\n", "e2→A:2→biolink:affects→B:1→P:3→n\n"
BASE = {"a_nodes.tsv": NODES, "a_edges.tsv": HEAD + E1 + E2}


def sssom(*pairs):
    rows = "".join(f"{subject}→skos:exactMatch→{former}\n" for former, subject in pairs)
    return {"m.sssom.tsv": "subject_id→predicate_id→object_id\n" + rows}


def diff(old, new):
    result = kgmerge("diff", old, new, "--json")
    assert result.exit_code == 0, result.output
    found = json.loads(result.stdout)
    for each in found.values():
        assert each["before"] + each["added"] - each["removed"] == each["after"]
    return found


def causes(found):
    return {(kind, each["change"], each["cause"]): each["rows"] for kind in found for each in found[kind]["by_cause"]}


def both_ways(folder, before, after, old_settings=None, **new_settings):
    """The diff of two builds, which the command and the rebuild must agree on; and the diff the other way round."""
    project = folder / "project"
    old = shutil.copyfile(build(project, before, **old_settings or {}).layout.database, folder / "old.duckdb")
    for name in before:
        (project / name).unlink()
    with opened(write_project(project, after, **new_settings)) as second:
        in_build = changes_since_release(second)
        release(second)
    found = diff(old, project)
    assert json.loads(json.dumps(asdict(in_build))) == found
    return found, diff(project, old)


def test_a_release_equals_itself(tmp_path):
    database = build(tmp_path, BASE).layout.database
    found = diff(database, database.parent)
    assert [(each["before"], each["added"], each["removed"], each["changed"]) for each in found.values()] == [
        (3, 0, 0, 0),
        (2, 0, 0, 0),
    ]


def test_another_id_file_line_or_list_order_is_no_change(tmp_path):
    edges = HEAD + E2.replace("e2", "e1") + E1.replace("e1", "e9").replace("P:1|P:2", "P:2|P:1")
    after = {"a_nodes.tsv": NODES.replace("x|y", "y|x"), "other.tsv": edges}
    found, _ = both_ways(tmp_path, BASE, after, sources={"a": {"nodes": "a_nodes.tsv", "edges": "other.tsv"}})
    assert causes(found) == {}


def test_an_equal_edge_id_alone_pairs_nothing(tmp_path):
    found, _ = both_ways(tmp_path, BASE, BASE | {"a_edges.tsv": HEAD + E1 + E2.replace("B:1", "A:1")})
    assert causes(found) == {
        ("edges", "added", "new in the source"): 1,
        ("edges", "removed", "gone from the source"): 1,
    }


def test_changed_rows_name_their_columns_and_values(tmp_path):
    after = {"a_nodes.tsv": NODES.replace("two", "deux"), "a_edges.tsv": HEAD + E1 + "e7" + E2[2:].replace("→n", "→m")}
    found, _ = both_ways(tmp_path, BASE, after)
    assert causes(found) == {("nodes", "changed", "values changed"): 1, ("edges", "changed", "values changed"): 1}
    assert found["edges"]["columns"] == {"note": 1}
    assert found["edges"]["by_source"] == [{"source": "a", "added": 0, "removed": 0, "changed": 1}]
    [sample] = found["nodes"]["by_cause"][0]["samples"]
    assert (sample["id"], sample["file"], sample["line"]) == ("A:2", "a_nodes.tsv", 3)
    assert sample["values"] == [{"column": "name", "before": "two", "after": "deux"}]
    assert "name: two -> deux" in kgmerge("diff", tmp_path / "old.duckdb", tmp_path / "project").stdout


@pytest.mark.parametrize(
    ("before", "after", "settings"),
    [
        ({}, sssom(("B:1", "C:1")), {}),
        (sssom(("B:1", "C:1")), sssom(("B:1", "C:2")), {}),
        ({}, {}, {"prefixes": {"B": "C"}}),
        ({}, {name: text.replace("B:1", "C:1") for name, text in BASE.items()} | sssom(("B:1", "C:1")), {}),
    ],
    ids=["new mapping", "other target", "respelt", "renamed in the source"],
)
def test_remapped_rows_are_changed_and_not_replaced(tmp_path, before, after, settings):
    for found in both_ways(tmp_path, BASE | before, BASE | after, **settings):
        assert causes(found) == {("nodes", "changed", "remapped"): 1, ("edges", "changed", "remapped"): 2}


def test_rows_that_a_mapping_joins_are_merged(tmp_path):
    found, back = both_ways(tmp_path, BASE, BASE | sssom(("A:2", "A:1")))
    changed = {("nodes", "changed", "merged row remapped"): 1, ("edges", "changed", "merged row remapped"): 1}
    assert causes(found) == changed | {("nodes", "removed", "merged"): 1, ("edges", "removed", "merged"): 1}
    assert causes(back) == changed | {(kind, "added", "no longer merged"): 1 for kind in ("nodes", "edges")}


def test_an_edge_that_loses_its_mapping_is_now_dangling(tmp_path):
    files = BASE | {"b_edges.tsv": HEAD + "e3→A:1→biolink:treats→C:1\n"}
    found, back = both_ways(tmp_path, files | sssom(("C:1", "B:1")), files)
    # The node's equivalent ids change too.
    node = {("nodes", "changed", "values changed"): 1}
    assert causes(found) == node | {("edges", "removed", "now dangling"): 1}
    assert found["edges"]["by_cause"][0]["samples"][0]["detail"].startswith("the object C:1 is no node: m.sssom.tsv")
    assert causes(back) == node | {("edges", "added", "no longer dangling"): 1}


def test_filtered_rows_name_their_filter(tmp_path):
    rule = {"name": "no_two", "drop_nodes": {"column": "name", "values": ["two"]}}
    found, back = both_ways(tmp_path, BASE, BASE, filters=[rule])
    assert causes(found) == {("nodes", "removed", "filtered"): 1, ("edges", "removed", "filtered"): 1}
    assert {found[kind]["by_cause"][0]["samples"][0]["detail"] for kind in found} == {"no_two"}
    assert set(causes(back)) == {(kind, "added", "no longer filtered") for kind in found}


def test_a_dropped_source_and_its_singletons_are_told_apart(tmp_path):
    before = {"a_nodes.tsv": NODES, "a_edges.tsv": HEAD + E1, "b_edges.tsv": HEAD + E2}
    after = {name: text for name, text in before.items() if name != "b_edges.tsv"}
    found, _ = both_ways(tmp_path, before, after, singletons="remove")
    assert causes(found) == {
        ("nodes", "removed", "now a singleton"): 1,
        ("edges", "removed", "gone from the source"): 1,
    }


def test_a_column_that_changes_type_changes_no_row(tmp_path):
    edge = {"subject": "A:1", "predicate": "biolink:affects", "object": "B:1"}
    first = (
        json.dumps(
            edge | {"n": 1, "o": "p", "rest": "r", "tag": "t", "deep": {"a": [1]}, "span": [2, 1], "negated": False}
        )
        + "\n"
    )
    second = json.dumps(edge | {"n": 1e-7, "tag": ["u", "v"], "span": [0.5]}) + "\n"
    files = {"a_nodes.tsv": NODES, "a_edges.jsonl": first}
    found, _ = both_ways(tmp_path, files, files | {"a_edges.jsonl": first + second})
    assert causes(found) == {("edges", "added", "new in the source"): 1}


def test_a_koza_database_is_read_on_either_side(tmp_path):
    with duckdb.connect(str(tmp_path / "koza.duckdb")) as koza:
        koza.execute("""
            create table nodes as select *, 'a_nodes' as file_source, 'a_nodes' as provided_by from (values
                ('A:1', ['biolink:Gene'], 'one', ['y', 'x']), ('A:2', ['biolink:Gene'], 'two', null),
                ('B:1', ['biolink:Disease'], 'ill', [])) as t(id, category, name, synonym);
            create table edges as select *, 'biolink:affects' as predicate, 'B:1' as object, 'n' as note,
                'False' as negated, 'a_edges' as file_source, 'a_edges' as provided_by
            from (values (1, 'A:1', 'P:1|P:2'), (2, 'A:2', 'P:3'), (2, 'A:2', 'P:3'))
            as t(id, subject, publications)""")
    ours = build(tmp_path / "ours", BASE | {"a_edges.tsv": HEAD + E1 + E2 + E2}).folder
    assert causes(diff(tmp_path / "koza.duckdb", ours)) == {("edges", "removed", "merged"): 1}
    assert diff(ours, tmp_path / "koza.duckdb")["edges"]["by_source"][0]["source"] == "a_edges"


def test_a_rebuild_reads_no_release_when_no_source_changed(tmp_path, monkeypatch):
    with opened(write_project(tmp_path, BASE)) as first:
        assert changes_since_release(first) is None
        release(first)
    monkeypatch.delattr(comparison, "attached_despite_writers")
    with opened(tmp_path) as second:
        found = changes_since_release(second)
    assert found.is_empty and (found.nodes.after, found.edges.after) == (3, 2)


@pytest.mark.parametrize("harm", ["garbage", "cut", "scrambled", "missing", "edited", "manifest"])
def test_a_damaged_release_fails_no_build(tmp_path, harm):
    layout = build(tmp_path, BASE, exports={"formats": []}).layout
    data = layout.database.read_bytes()
    if harm == "edited":
        with duckdb.connect(str(layout.database)) as connection:
            connection.execute("delete from edges")
    elif harm == "missing":
        layout.database.unlink()
    elif harm == "manifest":
        layout.manifest.write_text("[]")
    else:
        harmed = {"garbage": b"hello", "cut": data[:20_000], "scrambled": data[:300_000] + data[300_000:][::-1]}
        layout.database.write_bytes(harmed[harm])
    with opened(write_project(tmp_path, BASE | {"a_edges.tsv": HEAD + E1})) as second:
        # The kept copy of the release is compared with.
        assert changes_since_release(second).edges.after == 1
        assert release(second).summary.graphs[""].tables["edges"] == 1


IDS = st.sampled_from(["A:1", "A:2", "B:1", "C:1"])
GRAPHS = st.tuples(
    st.lists(st.tuples(st.sampled_from("ab"), IDS, IDS, st.sampled_from(["", "P:1", "P:2"]), st.sampled_from("nm"))),
    st.lists(st.tuples(IDS, IDS), max_size=2),
)


def files_of(graph):
    edges, mappings = graph
    files = {"a_nodes.tsv": NODES, "a_edges.tsv": HEAD, "b_edges.tsv": HEAD, "c_edges.tsv": HEAD + E1}
    for source, subject, target, paper, note in edges:
        files[f"{source}_edges.tsv"] += f"→{subject}→biolink:affects→{target}→{paper}→{note}\n"
    return files | sssom(("Z:1", "Z:2"), *mappings)


@settings(max_examples=4, phases=[Phase.generate])
@given(GRAPHS, GRAPHS)
def test_counts_balance_and_mirror_on_random_graphs(tmp_path_factory, before, after):
    found, back = both_ways(tmp_path_factory.mktemp("diff"), files_of(before), files_of(after))
    for kind, each in found.items():
        assert each["added"] - each["removed"] == back[kind]["removed"] - back[kind]["added"]
        assert sum(source["changed"] for source in each["by_source"]) == each["changed"]


def test_the_documented_sessions_are_what_the_example_project_prints(tmp_path, monkeypatch):
    page = (REPOSITORY / "docs/explain-and-diff.md").read_text()
    explaining, comparing = re.findall(r"```console\n\$ kgmerge (.*?)\n(.*?)```", page, re.S)
    project = shutil.copytree(REPOSITORY / "data", tmp_path / "data", ignore=shutil.ignore_patterns("build"))
    shutil.copyfile(rebuild(project).layout.database, tmp_path / "old.duckdb")
    monkeypatch.chdir(tmp_path)
    assert kgmerge(*explaining[0].split()).stdout.startswith(explaining[1])
    with (project / "kgmerge.yaml").open("a") as file:
        file.write("prefixes: {ORPHA: Orphanet}\n")
    rebuild(project)
    assert kgmerge(*comparing[0].split()).stdout == comparing[1]
