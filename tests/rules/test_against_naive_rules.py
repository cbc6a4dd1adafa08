import json
import tempfile
from pathlib import Path

import naive_merge as naive
from building import build
from hypothesis import given, settings
from random_graphs import ambiguous_graphs, random_graphs
from slow_cases import EVERYTHING


def exported(built, kind):
    return [json.loads(line) for line in (built.folder / f"g_{kind}.jsonl").read_text().splitlines()]


@given(random_graphs())
@settings(max_examples=40 if EVERYTHING else 12)
def test_the_stages_give_what_the_naive_rules_give(graph):
    assert_as_the_naive_rules(graph)


@given(ambiguous_graphs())
@settings(max_examples=20 if EVERYTHING else 6)
def test_ambiguous_ids_are_held_back_and_copied_as_the_naive_rules_say(graph):
    assert_as_the_naive_rules(graph)


def assert_as_the_naive_rules(graph):
    canonical = naive.Identity(graph)
    nodes = naive.merge_nodes(graph, canonical)
    edges, dangling = naive.merge_edges(graph, canonical, nodes)

    with tempfile.TemporaryDirectory() as folder:
        files, project = graph.project()
        built = build(Path(folder), files, **project, exports={"formats": "jsonl"})
        got = exported(built, "edges")
        ids = [edge.pop("id") if edge["id"].startswith("urn:uuid:") else edge["id"] for edge in got]

        assert {node["id"]: node for node in exported(built, "nodes")} == nodes
        assert got == edges
        held = built.column("select distinct object_id from mapping_conflicts where reason = 'ambiguous' order by 1")
        assert held == sorted(canonical.matches)
        assert len(set(ids)) == len(ids)
        assert built.column("select count(*) from dangling_edges") == [dangling]
        assert_the_ledger_accounts_for(graph, built)
        assert_mapping_disconnected_nothing(graph, built)


def assert_the_ledger_accounts_for(graph, built):
    outcomes = "rejected + filtered + dangling + merged + singleton + kept"
    accounted = built.rows(f"select source, kind, rows_read, {outcomes} - copies from row_ledger")
    assert sorted(accounted) == sorted(
        (name, kind, len(rows), len(rows)) for name, kinds in graph.sources.items() for kind, rows in kinds.items()
    )
    for kind in ("nodes", "edges"):
        in_tables = f"select (select count(*) from {kind}), (select count(*) from duplicate_{kind} where not _first)"
        assert built.rows(f"select sum(kept), sum(merged) from row_ledger where kind = '{kind}'") == built.rows(
            in_tables
        )
        assert built.rows(f"from duplicate_{kind} where _merged_into not in (select id from {kind})") == []


def assert_mapping_disconnected_nothing(graph, built):
    written = {row["id"] for row in naive.rows_of(graph, "nodes")}
    for source, line in built.rows("select _source, _line from dangling_edges"):
        row = graph.sources[source]["edges"][line - (1 if source in "bd" else 2)]
        assert not {row["subject"], row["object"]} <= written
