"""No input can break most of these checks, so the tests break a stage."""

from dataclasses import replace

import pytest
from building import kgmerge, write_project

from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.model import sql
from kgmerge_assets.qc import source_findings
from kgmerge_assets.rules import edge_ids, node_merge, pruning


@pytest.fixture
def files(tsv):
    return {
        "a_nodes.tsv": tsv.nodes("A:1", "A:2", "A:2"),
        "a_edges.tsv": tsv.table("id subject predicate object", "e A:1 p A:2", "e A:2 p A:1", "f A:1 p B:9"),
    }


def test_a_sound_build_passes_every_check(report, files):
    found = report(files)
    assert (found.verdict, found.failed, found.format_version) == ("passed", {}, 1)


def test_a_lost_row_unbalances_the_ledger(report, files, monkeypatch):
    first_rows = Graph.first_rows
    monkeypatch.setattr(Graph, "first_rows", lambda *args: first_rows(*args).without("select 3 as _row"))
    check = report(files).failed["ledger_balances"]
    assert check["blocking"] and "a gave 3 rows of edges, but 2 are accounted for" in check["message"]


def test_a_repeated_node_id_blocks(report, files, monkeypatch):
    shared = node_merge.shared_ids
    monkeypatch.setattr(node_merge, "shared_ids", lambda nodes: f"select * from ({shared(nodes)}) as t where false")
    check = report(files).failed["ids_are_unique"]
    assert check["blocking"] and {"kind": "node", "id": "A:2", "count": 2} in check["samples"]


def test_a_repeated_edge_id_blocks(report, files, monkeypatch):
    losers = edge_ids.outranked
    monkeypatch.setattr(edge_ids, "outranked", lambda *args: f"select * from ({losers(*args)}) as t where false")
    check = report(files).failed["ids_are_unique"]
    assert check["blocking"] and "2 edges have the id e" in check["message"]


def test_a_dangling_edge_in_a_pruned_graph_blocks(report, files, monkeypatch):
    flagged = pruning.flagged
    monkeypatch.setattr(pruning, "flagged", lambda *args: f"select * from ({flagged(*args)}) as t where false")
    check = report(files).failed["no_dangling_edges"]
    assert check["blocking"] and check["samples"] == [{"subject": "A:1", "predicate": "p", "object": "B:9"}]


@pytest.mark.parametrize(("dangling", "nodes"), [("keep", 2), ("placeholders", 3)])
def test_edges_that_the_project_keeps_are_reported_and_pass(report, files, dangling, nodes):
    found = report(files, dangling=dangling)
    assert (found.failed, found.figures["loose_edges"], found.figures["nodes"]) == ({}, 1, nodes)
    assert found.rows["missing_ids"] == [("B:9", "A:1 p B:9", 1)]


def test_a_table_that_disagrees_with_the_ledger_blocks(report, files, monkeypatch):
    listings = source_findings._edge_listings()
    empty = replace(listings["predicates"], query=sql.empty({"predicate": "text", "n": "bigint"}))
    monkeypatch.setattr(source_findings, "_edge_listings", lambda: listings | {"predicates": empty})
    assert report(files).failed["totals_agree"]["samples"] == [{"table": "predicates", "total": 0, "ledger": 2}]


def test_keeping_no_edge_blocks_and_names_the_most_missed_ids(tmp_path, tsv):
    files = {"a_nodes.tsv": tsv.nodes("A:1", "A:2"), "a_edges.tsv": tsv.edges("A:1 X:7", "A:2 X:7", "A:1 X:1")}
    result = kgmerge("build", write_project(tmp_path, files))
    assert result.exit_code == 1
    assert "3 dangling" in result.output and "X:7 (2), X:1 (1)" in result.output
    assert "blocked_qc_report.html" in result.output and not (tmp_path / "build/release").exists()
    assert "Blocked" in (tmp_path / "build/blocked_qc_report.html").read_text("utf-8")


@pytest.mark.parametrize("kind", ["nodes", "edges"])
def test_a_graph_of_one_kind_passes(report, files, kind):
    found = report({f"a_{kind}.tsv": files[f"a_{kind}.tsv"]}, dangling="keep")
    assert found.verdict == "passed" and found.figures[kind] == {"nodes": 2, "edges": 3}[kind]
