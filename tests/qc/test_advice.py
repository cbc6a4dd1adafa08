"""What the report advises, says on its first screen, and shows of each source."""

import json
import re

import pytest
import yaml
from building import build, kgmerge, write_files, write_project

from kgmerge_assets.publish import release_report
from kgmerge_assets.qc import mapping_findings
from kgmerge_assets.qc.tables import CONCERNS
from kgmerge_assets.qc.tally import inflected, percent


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def advised(found):
    return {each["table"]: each["count"] for each in found.advice}


def test_ids_in_other_columns_are_counted_until_id_columns_names_them(report, tsv, monkeypatch):
    files = {
        "a_nodes.tsv": tsv.table("id xref", "D:1 O:1", "D:2"),
        "a_edges.tsv": tsv.table(
            "subject predicate object disease_context_qualifier publications stage",
            "D:1 p D:2 O:1 O:1 S:1",
            "D:2 p D:1 O:1 O:1 D:1",
            "D:2 q D:1 O:7",
            "D:2 q GONE:1 O:1",
        ),
        "m.sssom.tsv": tsv.mappings("D:1 skos:exactMatch O:1"),
    }
    found = report(files)
    assert found.rows["unmapped_columns"] == [("edges", "disease_context_qualifier", "O:1 → D:1", 3, "exact", 2)]
    assert advised(found)["unmapped_columns"] == 2
    assert "unmapped_columns" not in advised(report(files, id_columns=["Disease_Context_Qualifier"]))
    monkeypatch.setattr(mapping_findings, "MOST_COUNTED", 1)
    assert "estimated from a sample" in report(files).page


def test_nodes_of_one_prefix_that_were_fused_are_advised_on(report, tsv):
    found = report(
        {
            "a_nodes.tsv": tsv.nodes("D:1", "O:1", "O:2", "D:2", "O:3", "o:3"),
            "m.sssom.tsv": tsv.mappings(*(f"D:{1 + n // 3} skos:exactMatch O:{n}" for n in (1, 2, 3, 4))),
        }
    )
    assert found.rows["fused_nodes"] == [("D:1", "O", "O:1, O:2", 2)] and advised(found)["fused_nodes"] == 2


@pytest.mark.parametrize(
    ("nodes", "in_edges", "subject", "target", "is_backward"),
    [
        ("D", "O", "O", "D", True),
        ("D", "O", "D", "O", False),
        ("MONDO", "MONDO", "DOID", "MONDO", True),
        ("OMIM", "OMIM", "MONDO", "OMIM", False),
    ],
)
def test_mappings_that_take_the_nodes_ids_away_seem_backward(
    report, tsv, nodes, in_edges, subject, target, is_backward
):
    files = {
        "a_nodes.tsv": tsv.nodes(f"{nodes}:1", f"{nodes}:2"),
        "a_edges.tsv": tsv.edges(f"{in_edges}:1 {in_edges}:2"),
        "m.sssom.tsv": tsv.mappings(*(f"{subject}:{n} skos:exactMatch {target}:{n}" for n in "12")),
    }
    assert advised(report(files)).get("backward_mappings") == (2 if is_backward else None)


def test_only_ids_that_gain_by_being_rewritten_are_advised_on(report, tsv):
    files = {
        "a_nodes.tsv": tsv.table("id former", "D:1 O:1", "Orphanet:2"),
        "a_edges.tsv": tsv.table("subject predicate object curator context", "D:1 p D:1 ORPHA:ann[2025] ORPHA:2"),
        "m.sssom.tsv": tsv.mappings("D:1 skos:exactMatch O:1"),
    }
    found = report(files, prefixes={"ORPHA": "Orphanet"})
    assert [row[1:3] for row in found.rows["unmapped_columns"]] == [("context", "ORPHA:2 → Orphanet:2")]


# Each kind of advice: the files that earn it, then the files and settings of someone who follows it.
NODES, EDGES, SSSOM = "id category", "subject predicate object", "subject_id predicate_id object_id"
PROVENANCE = "primary_knowledge_source knowledge_level agent_type"
TWO = {"a_nodes.tsv": ["id", "D:1", "D:2"]}
FOLLOWED = {
    "missing_ids": (
        TWO | {"a_edges.tsv": [EDGES, "D:1 p D:2", "D:1 p Z:9"]},
        {"b_nodes.tsv": ["id", "Z:9"]},
        {},
    ),
    "unrelated_groups": (
        {
            "a_nodes.tsv": [NODES, "D:1 biolink:Disease", "G:1 biolink:Gene"],
            "m.sssom.tsv": [SSSOM, "D:1 skos:exactMatch G:1"],
        },
        {"m.sssom.tsv": [SSSOM, "D:1 skos:exactMatch O:1"]},
        {},
    ),
    "backward_mappings": (
        TWO
        | {
            "a_edges.tsv": [EDGES, "O:1 p O:2"],
            "m.sssom.tsv": [SSSOM, "O:1 skos:exactMatch D:1", "O:2 skos:exactMatch D:2"],
        },
        {},
        {"mappings": [{"file": "m.sssom.tsv", "reversed": True}]},
    ),
    "fused_nodes": (
        TWO | {"m.sssom.tsv": [SSSOM, "D:1 skos:exactMatch D:2"]},
        {},
        {"guards": {"one_id_prefixes": ["D"]}},
    ),
    "self_loops_by_mapping": (
        TWO | {"a_edges.tsv": [EDGES, "D:1 p D:2"], "m.sssom.tsv": [SSSOM, "D:1 skos:exactMatch D:2"]},
        {"m.sssom.tsv": [SSSOM, "D:1 skos:exactMatch O:1"]},
        {},
    ),
    "refused_mappings": (
        TWO | {"m.sssom.tsv": [SSSOM, "D:1 skos:exactMatch O:1", "D:2 skos:exactMatch O:1"]},
        {"m.sssom.tsv": [SSSOM, "D:1 skos:exactMatch O:1"]},
        {},
    ),
    "rejected_rows": ({"a_nodes.tsv": ["id name", "D:1 a", " b"]}, {"a_nodes.tsv": ["id name", "D:1 a", "D:2 b"]}, {}),
    "empty_columns": ({"a_nodes.tsv": ["id name", "D:1"]}, {"a_nodes.tsv": ["id name", "D:1 a"]}, {}),
    "unknown_categories": ({"a_nodes.tsv": [NODES, "D:1 x:y"]}, {"a_nodes.tsv": [NODES, "D:1 biolink:Disease"]}, {}),
    "unknown_predicates": (
        TWO | {"a_edges.tsv": [EDGES, "D:1 p D:2"]},
        {"a_edges.tsv": [EDGES, "D:1 biolink:causes D:2"]},
        {},
    ),
    "other_biolink_errors": (
        TWO | {"a_edges.tsv": [f"{EDGES} agent_type", "D:1 p D:2 robot"]},
        {"a_edges.tsv": [f"{EDGES} agent_type", "D:1 p D:2 manual_agent"]},
        {},
    ),
    "contradictions": (
        TWO | {"a_edges.tsv": [f"{EDGES} negated", "D:1 p D:2 true", "D:1 p D:2 false"]},
        {"a_edges.tsv": [f"{EDGES} negated", "D:1 p D:2 true"]},
        {},
    ),
    "missing_provenance": (
        TWO | {"a_edges.tsv": [EDGES, "D:1 p D:2"]},
        {"a_edges.tsv": [f"{EDGES} {PROVENANCE}", "D:1 p D:2 infores:a prediction manual_agent"]},
        {},
    ),
    "deprecated_ends": (
        {"a_nodes.tsv": ["id deprecated replaced_by", "D:1", "D:2 true D:1"], "a_edges.tsv": [EDGES, "D:1 p D:2"]},
        {},
        {"mappings": [{"replaced_by": ["a"]}]},
    ),
    "domain_and_range": (
        {
            "a_nodes.tsv": [NODES, "D:1 biolink:Disease", "D:2 biolink:Gene"],
            "a_edges.tsv": [EDGES, "D:1 biolink:has_phenotype D:2"],
        },
        {"a_nodes.tsv": [NODES, "D:1 biolink:Disease", "D:2 biolink:PhenotypicFeature"]},
        {},
    ),
}


@pytest.mark.parametrize("kind", FOLLOWED)
def test_advice_goes_once_it_is_followed(report, tsv, kind):
    files, edits, settings = FOLLOWED[kind]
    before, after = ({name: tsv.table(*rows) for name, rows in each.items()} for each in (files, files | edits))
    assert kind in advised(report(before))
    assert kind not in advised(report(after, **settings))


def test_every_kind_of_advice_is_followed_in_a_test():
    assert CONCERNS.keys() - FOLLOWED.keys() == {"unmapped_columns"}


def test_wholly_empty_columns_are_listed_by_source(report, tsv):
    found = report({"a_nodes.tsv": tsv.table("id name note xref", "A:1 x"), "b_nodes.tsv": tsv.nodes("B:1")})
    assert found.rows["empty_columns"] == [("a", "nodes", "note"), ("a", "nodes", "xref")]
    assert [(each["count"], each["what"]) for each in found.advice] == [(1, "Column that is wholly empty in a source")]


@pytest.mark.parametrize(
    ("more", "settings", "recovered", "added", "said"),
    [
        ([], {}, 3, 0, "The graph gains no edge, since 3 merge with equal edges."),
        (
            ["ORPHA:1 Orphanet:3", "ORPHA:1 ORPHA:3"],
            {},
            5,
            1,
            "The graph gains 1 edge, since 4 merge with equal edges.",
        ),
        ([], {"edge_merge": {"key": "none"}}, 3, 3, "The graph gains 3 edges."),
        ([], {"dangling": "keep"}, 3, 0, "it keeps them already"),
    ],
)
def test_a_repair_says_what_the_graph_would_gain(report, tsv, more, settings, recovered, added, said):
    pairs = [f"X:1 {prefix}:{n}" for prefix in ("Orphanet", "ORPHA") for n in "123"]
    files = {
        "a_nodes.tsv": tsv.nodes("X:1", *(f"Orphanet:{n}" for n in "123")),
        "a_edges.tsv": tsv.edges(*pairs, *more),
    }
    before = report(files, **settings)
    [repair] = before.repairs
    assert (repair["recovered_edges"], repair["added_edges"]) == (recovered, added) and said in before.page
    if "dangling" not in settings:
        after = report(files, **settings, **yaml.safe_load(repair["setting"]))
        assert after.figures["edges"] - before.figures["edges"] == added


def test_a_repair_of_a_large_graph_promises_no_gain(report, tsv, monkeypatch):
    monkeypatch.setattr(release_report, "MOST_EDGES", 0)
    found = report(
        {
            "a_nodes.tsv": tsv.nodes("Orphanet:1"),
            "a_edges.tsv": tsv.edges("Orphanet:1 ORPHA:1", "Orphanet:1 Orphanet:1"),
        }
    )
    assert found.repairs[0]["added_edges"] is None and "may gain fewer" in found.page


def test_the_report_of_a_merge_has_a_project_file_that_applies_the_repair(tmp_path, tsv, monkeypatch):
    edges = tsv.edges("Orphanet:1 ORPHA:1", "X:1 X:1")
    write_files(tmp_path, {"a_nodes.tsv": tsv.nodes("Orphanet:1", "X:1", "X:2"), "in/b_edges.tsv": edges})
    monkeypatch.chdir(tmp_path)
    arguments = "merge -n a_nodes.tsv -e in/*.tsv --skip-normalize --remove-singletons -o g.duckdb"
    assert "The report has a project file" in kgmerge(*arguments.split()).stdout
    (tmp_path / "kgmerge.yaml").write_text(json.loads((tmp_path / "g.qc.json").read_bytes())["project_file"])
    assert kgmerge("build").exit_code == 0
    figures = json.loads((tmp_path / "build/release/qc_report.json").read_bytes())["figures"]
    assert (figures["nodes"], figures["edges"], figures["dangling_edges"]) == (2, 2, 0)


def test_the_first_screen_has_the_time_the_loss_and_what_dangles(tmp_path, tsv):
    files = {"a_nodes.tsv": tsv.nodes("A:1"), "a_edges.tsv": tsv.edges("A:1 A:1", "A:1 Z:1", "A:1 Z:2", "A:1 ")}
    pruned, kept = (
        words(build(tmp_path, files, dangling=mode).layout.report.read_text().partition("<h2")[0])
        for mode in ("prune", "keep")
    )
    assert "1 node 1 edge 75% of edges lost: 3 of 4 2 dangling edges" in pruned
    assert re.search(r"Built \d{4}-\d\d-\d\d \d\d:\d\d UTC, in [\d.]+ s", pruned)
    assert "25% of edges lost: 1 of 4 2 dangling edges, kept" in kept


def test_a_blocked_report_names_its_cause_and_goes_when_bad_input_stops_a_build(tmp_path, tsv):
    write_project(tmp_path, {"a_nodes.tsv": tsv.nodes("A:1"), "a_edges.tsv": tsv.edges("A:1 Z:1")})
    page = tmp_path / "build/blocked_qc_report.html"
    for _ in "12":
        assert kgmerge("build", tmp_path).exit_code == 1 and "<h1>Blocked by edges_are_kept" in page.read_text()
    write_files(tmp_path, {"a_edges.tsv": "no→such→columns\n1→2→3\n"})
    assert kgmerge("build", tmp_path).exit_code == 1 and not page.exists()


def test_the_drop_gate_says_when_it_has_nothing_to_compare(report, tsv):
    found = report({"a_nodes.tsv": tsv.nodes("A:1")})
    [gate] = [each for each in found.checks if each["skipped"]]
    assert (gate["name"], gate["message"]) == ("drop_since_release", "There is no earlier release to compare with.")
    assert "Passed all" not in found.page


def test_each_source_has_its_ledger_and_an_example_of_every_loss(report, tsv):
    files = {}
    for n in range(12):
        files[f"s{n}_nodes.tsv"] = tsv.table("id name", f"N{n}:1", f"N{n}:1", f"N{n}:2", f"N{n}:3 secret", " none")
        loop, rest = f"N{n}:1 p N{n}:1", (f"N{n}:1 p Z:1", f"N{n}:1 no N{n}:1", f"N{n}:1 p")
        files[f"s{n}_edges.tsv"] = tsv.table("subject predicate object", loop, loop, *rest)
    filters = [
        {"name": "no", "drop_edges": {"predicate": "no"}},
        {"name": "hidden", "drop_nodes": {"column": "name", "values": ["secret"]}},
    ]
    found = report(files, filters=filters, singletons="remove")
    sections = {words(each).split()[0]: words(each) for each in found.page.split('<details class="panel">')[1:]}
    assert len(sections) == 12
    for name, text in sections.items():
        assert "read 5 5 kept 1 1 merged 1 1 dangling 0 1 rejected 1 1 filtered 1 1 singleton 1 0" in text
        examples = set(re.findall(rf"{name}_(nodes|edges)\.tsv,? (?:line )?(\d)", text))
        assert examples == {(kind, line) for kind in ("nodes", "edges") for line in "3456"}


def test_a_table_that_is_cut_says_so(report, tsv):
    many = range(130)
    found = report(
        {
            "a_nodes.tsv": tsv.table("id name", *(f"N{n}:1 a" for n in many)),
            "b_nodes.tsv": tsv.table("id name", *(f"N{n}:1 b" for n in many)),
            "a_edges.tsv": tsv.edges(*(f"N{n}:1 {end}" for n in many for end in ("N0:1", f"Z{n}:a"))),
        }
    )
    panels = dict(re.findall(r'id="t-(\w+)"(.*?)</div></div>', found.page))
    assert "Not listed: others, with 30 edges." in panels["dangling_samples"]
    assert "Not listed: 125 more." in panels["lost_node_samples"]
    assert "Listed: the first 20 of 130." in panels["hubs"]


def test_the_page_names_its_release_and_plots_each_source_across_releases(tmp_path, tsv):
    for ids in (["A:1"], ["A:1", "A:2", "A:3"]):
        built = build(tmp_path, {"a_nodes.tsv": tsv.nodes("B:1"), "b_nodes.tsv": tsv.nodes(*ids)})
    version, page = json.loads(built.layout.report_data.read_bytes())["version"], words(built.layout.report.read_text())
    assert f"Release {version}" in page and "All nodes nodes 2 4 All edges edges 0 0 b nodes 1 3 a nodes 1 1" in page


def test_numbers_in_sentences():
    assert [inflected(n, "# [row is|rows are] gone") for n in (1, 1200)] == ["1 row is gone", "1,200 rows are gone"]
    assert [percent(n, 10**6) for n in (0, 1, 190_400, 10**6 - 1, 10**6)] == ["0%", "<0.1%", "19%", ">99.9%", "100%"]
