"""`diff`, the report and `explain` give the true cause of each change."""

import csv
import json

import duckdb
import pytest
from building import build, kgmerge, write_files

from kgmerge_assets import open_release

NODES = "id→name\nA:1→one\nA:2→two\nB:1→ill\nB:2→worse\n"
HEAD = "id→subject→predicate→object→publications→note\n"
ROWS = ["e1→A:1→biolink:affects→B:1→P:1→n\n", "e2→A:2→biolink:affects→B:1→P:2→n\n", "e3→A:1→biolink:treats→B:2→P:3→n\n"]
BASE = {"a_nodes.tsv": NODES, "a_edges.tsv": HEAD + "".join(ROWS)}
NO_EXPORTS = {"exports": {"formats": []}}
MAPPINGS = "subject_id→predicate_id→object_id\nZ:1→skos:exactMatch→Z:2\n"


def changes(folder, before, after, **settings):
    """Each cause with its samples. The report must say the same as the command."""
    build(folder, before, **NO_EXPORTS, **settings)
    built = build(folder, after, **NO_EXPORTS, **settings)
    found = json.loads(kgmerge("diff", folder, "--json").stdout)
    assert json.loads(built.layout.report_data.read_bytes())["previous"]["changes"] == {"metadata": []} | found
    return {(kind, each["cause"]): each["samples"] for kind in ("nodes", "edges") for each in found[kind]["by_cause"]}


def edges(*rows, ids=True):
    text = HEAD + "".join(rows)
    return BASE | {"a_edges.tsv": text if ids else "".join(line.partition("→")[2] + "\n" for line in text.splitlines())}


@pytest.mark.parametrize("ids", [True, False], ids=["with ids", "without ids"])
def test_edited_rows_get_their_true_cause_though_their_lines_moved(tmp_path, ids):
    rows = [*ROWS, "e4→A:2→biolink:treats→B:2→P:4→n\n", "e5→B:1→biolink:causes→B:2→P:5→n\n"]
    always_dangling = "e6→B:1→biolink:causes→GONE:1→P:5→n\n"
    edited = [
        "e0→B:2→biolink:causes→A:2\n",
        rows[0].replace("B:1", "TYPO:1"),
        rows[1].replace("biolink:affects", ""),
        rows[2].replace("→n", "→secret"),
        rows[3].replace("→n", "→n→extra→cells"),
    ]
    sources = {"a": {"nodes": "a_nodes.tsv", "edges": "a_edges.tsv", "malformed": "reject"}}
    hidden = [{"name": "hidden", "drop_edges": {"column": "note", "values": ["secret"]}}]
    found = changes(
        tmp_path,
        edges(*rows, always_dangling, ids=ids),
        edges(*edited, always_dangling, ids=ids),
        filters=hidden,
        sources=sources,
    )
    lines = {cause: [each["line"] for each in samples] for (_, cause), samples in found.items()}
    assert lines == {
        "new in the source": [2],
        "now dangling": [3],
        "now rejected": [4, 6],
        "filtered": [5],
        "gone from the source": [6],
    }
    [dangling] = found["edges", "now dangling"]
    assert (dangling["label"], dangling["detail"]) == ("A:1 biolink:affects TYPO:1", "the object TYPO:1 is no node")
    assert dangling["values"] == [{"column": "object", "before": "B:1", "after": "TYPO:1"}]
    assert found["edges", "now rejected"][0]["detail"] == "no predicate"
    back = json.loads(kgmerge("diff", tmp_path, min((tmp_path / "build/releases").iterdir()), "--json").stdout)
    assert {"no longer rejected", "no longer dangling"} <= {each["cause"] for each in back["edges"]["by_cause"]}


def test_a_new_dangling_row_is_not_taken_for_a_deleted_one(tmp_path):
    found = changes(tmp_path, BASE, edges("e9→A:1→biolink:affects→GONE:1→P:1→n\n", *ROWS[1:]))
    assert list(found) == [("edges", "gone from the source")]


def test_an_edge_that_dangles_is_not_paired_with_a_similar_one_that_no_longer_does(tmp_path):
    def files(mapped, count):
        rows = f"→A:1→p:q→OLD:1→1\n→A:1→p:q→OLD:2→2\n→A:2→p:q→B:1→{count}\n"
        mappings = f"{MAPPINGS}B:1→skos:exactMatch→{mapped}\n"
        return {
            "a_nodes.tsv": NODES,
            "a_edges.tsv": f"id→subject→predicate→object→has_count\n{rows}",
            "m.sssom.tsv": mappings,
        }

    found = changes(tmp_path, files("OLD:1", 10), files("OLD:2", 11))
    assert {cause for _, cause in found} == {"now dangling", "no longer dangling", "values changed"}
    assert [each["values"] for each in found["edges", "values changed"]] == [
        [{"column": "has_count", "before": "10", "after": "11"}]
    ]


def test_a_node_whose_row_is_rejected_takes_its_edges_along(tmp_path):
    found = changes(tmp_path, BASE, BASE | {"a_nodes.tsv": NODES.replace("B:2", "")})
    assert {key: each["detail"] for key, [each] in found.items()} == {
        ("nodes", "now rejected"): "no id",
        ("edges", "now dangling"): "the object B:2 is no node",
    }


@pytest.fixture(scope="module")
def withdrawn(tmp_path_factory):
    """A mapping is withdrawn, one is pointed elsewhere, a row is deleted and a name is changed."""
    folder = tmp_path_factory.mktemp("withdrawn")
    files = BASE | {"b_edges.tsv": HEAD + "f1→A:1→biolink:causes→OLD:1\nf2→OLD:2→biolink:causes→B:2\n"}
    close = "B:1→skos:closeMatch→OLD:1\n"
    before = files | {"m.sssom.tsv": MAPPINGS + "B:1→skos:exactMatch→OLD:1\nA:2→skos:exactMatch→OLD:2\n"}
    after = files | {"m.sssom.tsv": MAPPINGS + close + "A:9→skos:exactMatch→OLD:2\n"}
    after |= {"a_edges.tsv": HEAD + "".join(ROWS[:2]), "a_nodes.tsv": NODES.replace("one", "=1+1")}
    return folder, changes(folder, before, after)


def test_a_withdrawn_mapping_is_named_with_the_id_that_is_missing(withdrawn):
    assert [(each["label"], each["detail"]) for each in withdrawn[1]["edges", "now dangling"]] == [
        ("A:1 biolink:causes OLD:1", "the object OLD:1 is no node: m.sssom.tsv no longer maps OLD:1 to B:1"),
        ("A:9 biolink:causes B:2", "the subject A:9 is no node: m.sssom.tsv, line 4 now maps OLD:2 to A:9"),
    ]
    assert "no longer maps OLD:1 to B:1" in (withdrawn[0] / "build/release/qc_report.html").read_text()


def test_a_remapped_row_names_the_mapping_that_changed(tmp_path):
    files = {"a_nodes.tsv": "id\nA:1\nB:1\n", "a_edges.tsv": HEAD + "e1→A:1→biolink:causes→OLD:1\n"}
    pairs = ("A:1", "OLD:1"), ("NEW:1", "B:1")
    before, after = (files | {"m.sssom.tsv": f"{MAPPINGS}{new}→skos:exactMatch→{old}\n"} for new, old in pairs)
    found = changes(tmp_path, before, after, dangling="keep")
    assert found["nodes", "remapped"][0]["detail"] == "m.sssom.tsv, line 3 now maps B:1 to NEW:1"
    assert found["edges", "remapped"][0]["detail"] == "m.sssom.tsv no longer maps OLD:1 to A:1"


def explain(folder, *question):
    result = kgmerge("explain", *question, "--db", folder)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_explain_tells_a_node_which_edges_it_lost_and_which_mappings_are_unused(withdrawn):
    shown = explain(withdrawn[0], "B:1")
    assert "Since the last release" in shown and "m.sssom.tsv no longer maps OLD:1 to B:1" in shown
    assert "gone from the source" not in shown and "A:9" not in shown
    unused = "Mappings unused:\n  OLD:1 -> B:1  (m.sssom.tsv, line 3) predicate does not apply"
    assert all(unused in explain(withdrawn[0], asked) for asked in ("B:1", "OLD:1", "f1"))


@pytest.mark.parametrize("question", [["e3"], ["A:1", "biolink:treats", "B:2"], ["A:1 treats B:2"]])
def test_explain_knows_an_edge_that_only_the_last_release_had(withdrawn, question):
    shown = explain(withdrawn[0], *question)
    assert "was in the last release" in shown and "gone from the source: 1 (a 1)" in shown and "dangling" not in shown


def test_explain_takes_a_triple_as_it_is_or_as_it_was_written(withdrawn):
    with open_release(withdrawn[0]) as release:
        assert [each.id for each in release.explain("a:1", "affects", "B:1").edges] == ["e1"]
        [edge] = (found := release.explain("OLD:2", "biolink:causes", "B:2")).edges
        assert (edge.id, edge.fate, found.previous.edges[0].cause) == ("f2", "dangling", "now dangling")
    assert kgmerge("explain", "A:1", "biolink:affects", "B:2", "--db", withdrawn[0]).exit_code == 1
    assert kgmerge("explain", "A:1", "B:2", "--db", withdrawn[0]).exit_code == 2


@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl", "parquet"])
def test_diff_writes_every_changed_row(withdrawn, tmp_path, suffix):
    file = tmp_path / f"it's.{suffix}"
    assert kgmerge("diff", withdrawn[0], "--output", file).exit_code == 0
    rows = duckdb.execute("select kind, cause, id, line, columns from query_table(?)", [str(file)]).fetchall()
    assert rows == [
        ("nodes", "values changed", "A:1", 2, "name"),
        ("nodes", "values changed", "A:2", 3, "equivalent_identifiers"),
        ("nodes", "values changed", "B:1", 4, "equivalent_identifiers"),
        ("edges", "gone from the source", "e3", 4, None),
        ("edges", "now dangling", "f1", 2, "object"),
        ("edges", "now dangling", "f2", 3, "subject"),
    ]
    if suffix == "csv":
        node, _, _, edge, *_ = csv.DictReader(file.read_text().splitlines())
        assert (node["name"], json.loads(node["after"])) == ("'=1+1", {"name": "=1+1"})
        assert json.loads(edge["before"])["publications"] == "P:3"


def test_diff_refuses_an_output_that_it_cannot_or_must_not_write(withdrawn, tmp_path):
    write_files(tmp_path, {"manifest.json": "{}", "g_edges.tsv": "precious"})
    for name in ("rows.xls", "absent/rows.tsv", "g_edges.tsv"):
        assert kgmerge("diff", withdrawn[0], "-o", tmp_path / name).exit_code == 2
    assert (tmp_path / "g_edges.tsv").read_text() == "precious"


def test_a_change_to_a_merged_row_is_put_down_to_the_row_that_changed(tmp_path):
    before = BASE | {"b_edges.tsv": HEAD + ROWS[0].replace("P:1", "P:7") + ROWS[1].replace("P:2", "P:8")}
    after = BASE | {
        "b_edges.tsv": HEAD + ROWS[0].replace("P:1", "P:9"),
        "c_edges.tsv": HEAD + ROWS[2].replace("P:", "Q:"),
    }
    found = changes(tmp_path, before, after | {"c_nodes.tsv": "id→description\nA:2→more\n"})
    assert {key: (each["id"], each["file"], each["line"]) for key, [each] in found.items()} == {
        ("edges", "values changed"): ("e1", "b_edges.tsv", 2),
        ("edges", "merged row gone from the source"): ("e2", "b_edges.tsv", 3),
        ("edges", "merged row new in the source"): ("e3", "c_edges.tsv", 2),
        ("nodes", "merged row new in the source"): ("A:2", "c_nodes.tsv", 2),
    }


def test_a_row_that_leaves_or_joins_a_merge_gives_its_own_cause(tmp_path):
    rows = [f"→{subject}→biolink:affects→{{}}→Q:1→n\n" for subject in ("A:1", "A:2", "B:1", "B:2")]
    files = {
        "a_nodes.tsv": NODES + "OLD:2→other\n",
        "a_edges.tsv": HEAD + "".join(rows).replace("{}", "B:1").replace("Q:", "P:"),
    }
    merging = "".join(rows).format("OLD:1", "OLD:2", "B:1", "B:1")
    mapped = MAPPINGS + "B:1→skos:exactMatch→OLD:1\nB:1→skos:exactMatch→OLD:2\n"
    edited = "".join(rows[:3]).format("OLD:1", "OLD:2", "TYPO:1")
    found = changes(
        tmp_path,
        files | {"b_edges.tsv": HEAD + merging, "m.sssom.tsv": mapped},
        files | {"b_edges.tsv": HEAD + edited, "m.sssom.tsv": MAPPINGS},
    )
    details = {key: [(each["line"], each["detail"].partition(": ")[2]) for each in found[key]] for key in found}
    first, second = (f"m.sssom.tsv no longer maps OLD:{n} to B:1" for n in "12")
    assert details == {
        ("nodes", "no longer merged"): [(6, second)],
        ("nodes", "merged row remapped"): [(6, second)],
        ("edges", "no longer merged"): [(3, second)],
        ("edges", "merged row remapped"): [(3, second)],
        ("edges", "merged row now dangling"): [
            (2, f"the object OLD:1 is no node: {first}"),
            (4, "the object TYPO:1 is no node"),
        ],
        ("edges", "merged row gone from the source"): [(5, "")],
    }
    back = json.loads(kgmerge("diff", tmp_path, min((tmp_path / "build/releases").iterdir()), "--json").stdout)
    assert {each["cause"]: each["rows"] for each in back["edges"]["by_cause"]} == {
        "merged": 1,
        "merged row remapped": 1,
        "merged row no longer dangling": 2,
        "merged row new in the source": 1,
    }


def test_rows_without_ids_are_paired_by_their_neighbours_or_not_at_all(tmp_path):
    def files(*rows):
        lines = ("{}→p:q→{}→{}\n".format(*row.split()) for row in rows)
        return {"a_nodes.tsv": NODES, "a_edges.tsv": "subject→predicate→object→note\n" + "".join(lines)}

    # Of each subject's rows the first is deleted and the last is edited. Only those of B:1 lie side by side.
    before = ["A:1 B:1 a", "A:1 B:1 b", "A:1 B:1 c", "A:2 B:1 d", "B:2 B:2 e", "A:2 B:2 d", "B:2 B:2 f"]
    after = ["A:1 B:1 b", "A:1 B:1 C", "B:2 B:2 e", "A:2 TYPO:1 d", "B:2 B:2 f"]
    found = changes(tmp_path, files(*before, "B:1 B:1 g", "B:1 B:1 h"), files(*after, "B:1 B:1 H"))
    assert found["edges", "values changed"][0]["values"] == [{"column": "note", "before": "c", "after": "C"}]
    assert found["edges", "now dangling"][0]["values"] == [{"column": "object", "before": "B:2", "after": "TYPO:1"}]
    assert {cause: [each["line"] for each in samples] for (_, cause), samples in found.items()} == {
        "values changed": [3],
        "now dangling": [5],
        "gone from the source": [2, 5, 9, 10],
        "new in the source": [7],
    }


def test_each_source_and_reason_has_a_sample(tmp_path):
    def files(mapped, lost):
        rows = [*(f"→A:1→p:q→OLD:{n}→→{n}\n" for n in range(7)), f"→A:2→p:q→{lost}\n"]
        mappings = "".join(f"B:1→skos:exactMatch→OLD:{n}\n" for n in range(mapped))
        others = {f"{name}_edges.tsv": f"{HEAD}→A:1→p:{name}→OLD:1\n" for name in "bcdef"}
        return {"a_nodes.tsv": NODES, "a_edges.tsv": HEAD + "".join(rows), "m.sssom.tsv": MAPPINGS + mappings} | others

    gates = {"drop": {"severity": "warn"}}
    kept = {"z_edges.tsv": HEAD + ROWS[0]}
    samples = changes(tmp_path, files(7, "B:2") | kept, files(0, "TYPO:1") | kept, gates=gates)["edges", "now dangling"]
    shown = [(each["source"], each["line"]) for each in samples]
    assert shown == [("a", 2), ("a", 9), *((name, 2) for name in "bcdef")]
    assert "f_edges.tsv, line 2" in kgmerge("diff", tmp_path).stdout


def test_diff_shows_the_versions_and_licences_that_changed(tmp_path):
    for version in "12":
        build(tmp_path, BASE, **NO_EXPORTS, sources={"a": {"nodes": "a_nodes.tsv", "version": f"v{version}"}})
    assert json.loads(kgmerge("diff", tmp_path, "--json").stdout)["metadata"] == [
        {"source": "a", "field": "version", "before": "v1", "after": "v2"}
    ]
    assert "v1" in kgmerge("diff", tmp_path).stdout


def test_an_id_that_became_ambiguous_is_named_with_its_matches(tmp_path):
    before = edges(*ROWS, "e4→P:1→biolink:affects→B:2→P:4→n\n") | {
        "m.sssom.tsv": MAPPINGS + "A:1→skos:exactMatch→P:1\n"
    }
    after = before | {"m.sssom.tsv": before["m.sssom.tsv"] + "A:2→skos:exactMatch→P:1\n"}
    [sample] = changes(tmp_path, before, after)["edges", "now dangling"]
    assert sample["detail"] == "the subject P:1 is no node: ambiguous, P:1 matches A:1, A:2"
    told = kgmerge("explain", "e4", "--db", tmp_path).output
    assert "ambiguous" in told and "P:1 matches A:1, A:2" in told


@pytest.mark.parametrize("is_added", [True, False])
def test_a_copy_comes_and_goes_with_its_match(tmp_path, is_added):
    two = edges(*ROWS, "e4→P:1→biolink:affects→B:2→P:4→n\n") | {
        "m.sssom.tsv": MAPPINGS + "A:1→skos:exactMatch→P:1\nA:2→skos:exactMatch→P:1\n"
    }
    three = two | {"m.sssom.tsv": two["m.sssom.tsv"] + "B:1→skos:exactMatch→P:1\n"}
    before, after = (two, three) if is_added else (three, two)
    causes = changes(tmp_path, before, after, mappings={"file": "m.sssom.tsv", "ambiguous": "each"})
    [sample] = causes.pop(("edges", "now copied to this match" if is_added else "no longer copied to this match"))
    assert (sample["label"], causes) == ("B:1 biolink:affects B:2", {})
    told = kgmerge("explain", "P:1", "--db", tmp_path).output
    assert "It is one of the matches of P:1" in told and "another id" not in told


def test_a_copy_that_lost_its_node_did_not_merge_with_another_copy(tmp_path):
    before = edges("e1→A:1→biolink:affects→B:2→P:1→n\n", "e4→P:1→biolink:affects→B:2→P:4→n\n") | {
        "m.sssom.tsv": MAPPINGS + "A:1→skos:exactMatch→P:1\nC:1→skos:exactMatch→P:1\n",
        "c_nodes.tsv": "id\nC:1\nC:2\n",
    }
    after = before | {"c_nodes.tsv": "id\nC:2\n"}
    causes = changes(tmp_path, before, after, mappings={"file": "m.sssom.tsv", "ambiguous": "each"})
    assert [cause for kind, cause in causes if kind == "edges"] == ["no longer copied to this match"]
