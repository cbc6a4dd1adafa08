"""The rules in a build: the chosen model, accepted patterns, and a team's own gates."""

import json
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest
from building import build, kgmerge, opened, query_database, write_files, write_project
from dagster import Definitions
from pydantic_core import to_json
from small_models import MODEL

from kgmerge_assets import build_definitions
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.publish.release import release
from kgmerge_assets.publish.release_report import DATA, release_report
from kgmerge_assets.qc.biolink_rules import is_models_own_fault

HEAD = "subject→predicate→object→agent_type→negated\n"
GO = f"{HEAD}NCBIGene:1→biolink:enables→GO:1\nHGNC:1→biolink:causes→MONDO:1\n"
FILES = {
    "a_nodes.tsv": "id→category→name\nHGNC:1→biolink:Gene→one\nHGNC:2→biolink:Gene\nGO:1→biolink:MolecularActivity→p\n"
    "MONDO:1→biolink:Disease→d\n",
    "a_edges.tsv": GO,
    "m.sssom.tsv": "subject_id→object_id\nHGNC:1→NCBIGene:1\n",
}
ACCEPT = {"subject": "Gene", "predicate": "enables", "reason": "As GO does."}
GUIDE = """
target_info:
  edge_type_info:
    - {subject_categories: [biolink:Gene], predicates: [biolink:contributes_to], object_categories: [biolink:Disease]}
"""


def report(folder, files=(), **settings):
    write_project(folder, FILES | dict(files), **settings)
    with opened(folder) as opened_build:
        data = json.loads((release_report(opened_build).folder / DATA).read_bytes())
    return data | {"checks": {check["name"]: check for check in data["checks"]}}


def test_accepted_patterns_are_counted_apart_and_hide_no_new_fault(tmp_path):
    gates = {"biolink": {"accept": [ACCEPT, {"predicate": "treats", "reason": "Gone."}]}}
    passed = report(tmp_path, gates=gates)
    assert passed["verdict"] == "passed" and "predicate: treats" in passed["checks"]["biolink_validity"]["message"]
    assert (passed["figures"]["accepted_findings"], passed["figures"]["domain_and_range"]) == (1, 0)
    failed = report(tmp_path, {"a_edges.tsv": f"{GO}MONDO:1→biolink:enables→GO:1\n"}, gates=gates)
    [sample] = failed["checks"]["biolink_validity"]["samples"]
    assert failed["verdict"] == "blocked" and (sample["file"], sample["line"]) == ("a_edges.tsv", 4)


def test_accepted_patterns_give_no_advice(tmp_path):
    edges = {"a_edges.tsv": f"{GO}MONDO:1→biolink:enables→GO:1→robot\nHGNC:1→biolink:causes→MONDO:1→→true\n"}
    rules = ["domain_and_range", "enum_values", "contradictions", "missing_provenance"]
    advised = {advice["table"] for advice in report(tmp_path, edges)["advice"]}
    assert advised >= {"domain_and_range", "other_biolink_errors", "contradictions", "missing_provenance"}
    accepted = report(tmp_path, edges, gates={"biolink": {"accept": {"finding": rules, "reason": "Known."}}})
    assert accepted["advice"] == []


@pytest.mark.parametrize(
    ("triple", "is_excused"),
    [
        ("Gene participates_in BiologicalProcess", True),
        ("Protein enables MolecularActivity", True),
        ("SmallMolecule participates_in Pathway", True),
        ("BiologicalProcess participates_in Gene", False),
        ("Gene has_participant BiologicalProcess", False),
        ("Pathway has_participant SmallMolecule", True),
        ("Gene enables MolecularActivity", True),
        ("Disease enables MolecularActivity", False),
        ("Gene precedes BiologicalProcess", False),
        ("Gene has_phenotype Disease", False),
    ],
)
def test_no_advice_is_given_where_the_model_contradicts_itself(triple, is_excused):
    assert is_models_own_fault(*(f"biolink:{term}" for term in triple.split())) == is_excused


def test_the_gate_can_name_any_rule_and_own_terms_pass(tmp_path):
    edges = {"a_edges.tsv": f"{HEAD}HGNC:1→METPO:1→GO:1→robot\n"}
    settings = {"biolink": {"extend": {"predicates": "METPO"}}}
    assert report(tmp_path, edges, gates={"biolink": {}}, **settings)["verdict"] == "passed"
    failed = report(tmp_path, edges, gates={"biolink": {"findings": "errors"}}, **settings)
    assert [row["finding"] for row in failed["checks"]["biolink_validity"]["samples"]] == ["enum_values"]
    assert failed["figures"]["other_biolink_errors"] == 1


def test_new_only_fails_on_what_the_last_release_lacked(tmp_path):
    gates = {"biolink": {"new_only": True}}
    with pytest.raises(DataError, match="domain_and_range: 1"):
        build(tmp_path, FILES, gates=gates)
    build(tmp_path, FILES)
    more = f"{GO}HGNC:2→biolink:enables→GO:1\n"
    assert report(tmp_path, {"a_edges.tsv": more}, gates=gates)["verdict"] == "passed"
    failed = report(tmp_path, {"a_edges.tsv": f"{more}HGNC:2→biolink:likes→GO:1\n"}, gates=gates)
    assert [row["finding"] for row in failed["checks"]["biolink_validity"]["samples"]] == ["unknown_predicates"]


def test_new_only_reads_the_tables_of_a_report_without_patterns(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "kgmerge_assets.qc.stamp.to_json",
            lambda data, indent: to_json(data, indent=indent, exclude={"biolink_patterns"}),
        )
        assert "biolink_patterns" not in build(tmp_path, FILES).layout.report_data.read_text()
    failed = report(
        tmp_path, {"a_edges.tsv": f"{GO}HGNC:2→biolink:likes→GO:1\n"}, gates={"biolink": {"new_only": True}}
    )
    assert [row["finding"] for row in failed["checks"]["biolink_validity"]["samples"]] == ["unknown_predicates"]


def test_the_chosen_model_decides_how_rows_are_read_and_merged(tmp_path):
    files = {
        "a_nodes.tsv": "id→nickname\nHGNC:1→x|y\nMONDO:1\n",
        "a_edges.tsv": f"{HEAD}MONDO:1→biolink:helped_by→HGNC:1\n",
        "m.yaml": MODEL,
    }
    query = "select predicate, nickname, value from edges, nodes, release_info"
    query += " where nickname is not null and key = 'biolink_version'"
    built = build(tmp_path, files, biolink={"model": "m.yaml", "canonical_predicates": True})
    assert built.rows(query) == [("biolink:helps", ["x", "y"], "0.1.0")]
    write_files(tmp_path, {"m.yaml": MODEL.replace("nickname: {multivalued: true}", "nickname: {}")})
    assert "the Biolink model" in kgmerge("status", tmp_path).stdout
    built = build(tmp_path, files, biolink={"canonical_predicates": True})
    assert built.rows(query)[0][:2] == ("biolink:helped_by", "x|y")


def test_projects_in_one_process_each_have_their_own_model(tmp_path):
    files = {"a_nodes.tsv": "id→nickname\nHGNC:1→x|y\n", "m.yaml": MODEL}
    own = write_project(tmp_path / "own", files, biolink={"model": "m.yaml"})
    shipped = write_project(tmp_path / "shipped", files)
    expected = {own: ["x", "y"], shipped: "x|y"}

    def nicknames():
        databases = {folder: folder / "build/release/g.duckdb" for folder in expected}
        return {folder: query_database(file, "select nickname from nodes")[0][0] for folder, file in databases.items()}

    # Both are open at once, and the one that was opened first is built while the other's model is the latest.
    with opened(own) as first, opened(shipped) as second:
        release(first)
        release(second)
    assert nicknames() == expected
    mounted = Definitions.merge(*(build_definitions(folder, folder.name) for folder in expected))
    for folder in expected:
        write_files(folder, {"a_nodes.tsv": "id→nickname\nHGNC:1→p|q\n"})
        assert mounted.resolve_job_def(f"{folder.name}_rebuild").execute_in_process(partition_key="a").success
    assert nicknames() == {own: ["p", "q"], shipped: "p|q"}


def test_merge_takes_a_model_from_a_url(tmp_path):
    write_files(tmp_path, FILES | {"m.yaml": MODEL})
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/m.yaml"
        result = kgmerge("merge", "-d", tmp_path, "--skip-normalize", "-o", tmp_path / "g.duckdb", "--biolink", url)
        server.shutdown()
    assert result.exit_code == 0 and json.loads((tmp_path / "g.qc.json").read_bytes())["biolink_version"] == "0.1.0"


def test_an_edition_is_held_to_the_biolink_gate_and_not_to_the_teams_own(tmp_path):
    gates = {"must_have": {"nodes": "HGNC:7"}, "edge_types": {"b": []}, "biolink": {"accept": ACCEPT}}
    editions = {"open": {"exclude_sources": "b"}}
    built = build(tmp_path, FILES | {"b_nodes.tsv": "id\nHGNC:7\n"}, gates=gates, editions=editions)
    checks = json.loads((built.folder / "editions/open/qc_report.json").read_bytes())["checks"]
    assert {"must_have", "edge_types", "biolink_validity"} & {check["name"] for check in checks} == {"biolink_validity"}


def test_must_have_follows_mappings_and_says_what_became_of_the_rest(tmp_path):
    edges = f"{GO}HGNC:1→biolink:affects→GO:9\nHGNC:1→biolink:affects→GO:1→→true\n"
    files = {"a_edges.tsv": edges, "list.tsv": "drug\nncbigene:1\nHGNC:2\nHGNC:3\ngo:1\n"}
    wanted = [["NCBIGene:1", "causes", "MONDO:1"], ["Mondo:1", "caused_by", "hgnc:1"]]
    wanted += [["NCBIGene:1", "affects", "GO:9"], ["HGNC:1", "affects", "GO:1"]]
    nodes = {"file": "list.tsv", "column": "drug"}
    check = report(tmp_path, files, singletons="remove", gates={"must_have": {"nodes": nodes, "edges": wanted}})
    assert [tuple(row.values()) for row in check["checks"]["must_have"]["samples"]] == [
        ("NCBIGene:1 biolink:affects GO:9", "dangling: the object is no node", "a_edges.tsv", 4),
        ("HGNC:1 biolink:affects GO:1", "the graph has it only negated", "a_edges.tsv", 5),
        ("HGNC:2", "singleton: it has no edge, and singletons are removed", "a_nodes.tsv", 3),
        ("HGNC:3", "no source has it, under this or a mapped id", None, None),
    ]
    gates = {"must_have": {"nodes": nodes | {"share": 0.75}}}
    assert report(tmp_path, files, gates=gates)["verdict"] == "passed"
    assert report(tmp_path, files | {"list.tsv": "drug\nHGNC:3\n"}, gates=gates)["verdict"] == "blocked"


def test_edge_types_come_from_the_project_or_an_ingest_guide(tmp_path):
    declared = {"subject": "Gene", "predicate": ["causes", "enables"], "object": "BiologicalEntity"}
    assert report(tmp_path, gates={"edge_types": {"a": [declared]}})["verdict"] == "passed"
    warned = report(tmp_path, {"a_rig.yaml": GUIDE}, gates={"edge_types": {"a": "a_rig.yaml", "severity": "warn"}})
    [sample] = warned["checks"]["edge_types"]["samples"]
    assert (warned["verdict"], sample["type"], sample["line"]) == (
        "warnings",
        "Gene enables MolecularActivity",
        2,
    )


def test_a_query_that_returns_rows_blocks_the_build_as_a_dagster_check(tmp_path):
    queries = {"named": "select id from genes where name is null", "sound": "select * from edges where false"}
    derived = {"genes": "select id, name from nodes where list_contains(category, 'biolink:Gene')"}
    result = kgmerge("build", write_project(tmp_path, FILES, derived=derived, gates={"queries": queries}))
    assert (
        result.exit_code == 1
        and "named: The query should return no rows, and returns 1, such as: HGNC:2" in result.stderr
    )
    assert "sound" not in result.stderr and not (tmp_path / "build/release").exists()


@pytest.mark.parametrize(
    ("gates", "words"),
    [
        ({"queries": {"q": "drop table nodes"}}, "one `select`"),
        ({"queries": {"q": "select * from read_csv('a_nodes.tsv')"}}, "read_csv"),
        ({"queries": {"q": "select * from node"}}, "The gate 'q' reads 'node'.*Did you mean 'nodes'"),
        ({"queries": {"q": "select nom from nodes"}}, "The gate 'q' has a query that fails"),
        ({"edge_types": {"b": []}}, "names 'b', which is no source"),
        ({"edge_types": {"a": "m.yaml"}}, "no ingest guide"),
        ({"edge_types": {"a": {"subject": "Gen", "predicate": "causes", "object": "Gene"}}}, "biolink:Gene'"),
        ({"must_have": {"nodes": {"file": "none.tsv"}}}, "no such file"),
        ({"biolink": {"accept": {"reason": "All."}}}, "would accept everything"),
        ({"biolink": {"accept": {"predicate": "causes"}}}, "reason"),
    ],
)
def test_a_broken_gate_is_named(tmp_path, gates, words):
    with pytest.raises(UsageError, match=words):
        report(tmp_path, {"m.yaml": MODEL}, gates=gates)
