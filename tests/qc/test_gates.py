import re
import shutil

import pytest
import yaml
from building import REPOSITORY, build, kgmerge, rebuild, write_files, write_project

from kgmerge_assets.model.errors import DataError, UsageError


@pytest.fixture
def sized(tsv):
    """A source of ten nodes, and one of so many edges."""
    nodes = tsv.nodes(*(f"A:{n}" for n in range(10)))
    return lambda edges: {"a_nodes.tsv": nodes, "b_edges.tsv": tsv.edges(*(f"A:0 A:{n}" for n in range(edges)))}


def test_losing_over_half_to_pruning_warns_by_default(report, sized):
    assert report(sized(20)).failed == {}
    found = report(sized(21))
    assert found.verdict == "warnings" and "b loses 52% of its edges" in found.failed["dangling_share"]["message"]
    assert report(sized(12), gates={"dangling": {"share": 0.1, "severity": "block"}}).verdict == "blocked"
    assert report(sized(21), gates={"dangling": 0.6}).failed == {}
    assert "dangling_share" not in [check["name"] for check in report(sized(21), gates={"dangling": None}).checks]


def test_shrinking_by_a_fifth_warns_until_the_graph_changes_again(tmp_path, report, sized):
    build(tmp_path, sized(10))
    assert report(sized(9)).failed == {}
    build(tmp_path, sized(8))
    assert not rebuild(tmp_path).rebuilt
    assert "b shrank from 10 to 8 edges (-20%)" in report().failed["drop_since_release"]["message"]

    # Neither a lost cache nor another setting makes the release its own baseline.
    shutil.rmtree(tmp_path / "build/.kgmerge")
    found = report(sized(8), gates={"dangling": 0.9})
    assert "drop_since_release" in found.failed and found.previous["changes"]["edges"]["removed"] == 2
    assert "gone from the source" in found.page
    assert report(sized(9)).failed == {}


def test_a_blocked_drop_stays_blocked_until_it_is_accepted(tmp_path, sized):
    strict = {"drop": {"severity": "block"}}
    published = build(tmp_path, sized(10), gates=strict)
    for _ in range(2):
        with pytest.raises(DataError, match="shrank from 10 to 5"):
            build(tmp_path, sized(5), gates=strict)
    assert published.column("select count(*) from edges") == [10]
    build(tmp_path, sized(5))
    assert build(tmp_path, sized(5), gates=strict).column("select count(*) from edges") == [5]


def test_a_source_that_vanished_or_emptied_is_a_drop(tmp_path, report, sized, tsv):
    build(tmp_path, sized(3) | {"c_edges.tsv": tsv.edges("A:1 A:2")})
    (tmp_path / "c_edges.tsv").unlink()
    samples = report(sized(0)).failed["drop_since_release"]["samples"]
    assert [tuple(each.values()) for each in samples] == [("b", "edges", 3, 0), ("c", "edges", 1, 0)]


def test_rows_that_merge_into_another_source_are_no_drop(tmp_path, report, sized):
    build(tmp_path, sized(5))
    assert report(sized(5) | {"a_edges.tsv": sized(5)["b_edges.tsv"]}).failed == {}


def test_least_counts_block_and_know_absent_sources(report, sized):
    least = {"a": {"nodes": 10}, "b": {"edges": 4}, "gone": {"nodes": 1}}
    check = report(sized(3), gates={"least_counts": {"sources": least}}).failed["least_counts"]
    assert check["blocking"] and [each["source"] for each in check["samples"]] == ["b", "gone"]


def test_required_fields_are_judged_on_input_rows(tmp_path, tsv):
    # The second row merges into one that has a name, and the third is rejected.
    write_files(tmp_path, {"a_nodes.tsv": tsv.table("id name", "A:1 one", "A:1", " three")})
    call = ("merge", "-n", tmp_path / "a_nodes.tsv", "--skip-normalize", "-o", tmp_path / "g.duckdb")
    result = kgmerge(*call, "--required-node-field", "name", "--required-node-field", "id")
    assert result.exit_code == 1 and not (tmp_path / "g.duckdb").exists()
    assert "a_nodes.tsv, line 3: the required node field 'name'" in result.output
    assert "a_nodes.tsv, line 4: the required node field 'id'" in result.output


def test_a_required_column_that_is_absent_fails_every_row(report, sized):
    found = report(sized(3), gates={"required_fields": {"edges": "knowledge_level", "severity": "warn"}})
    assert found.verdict == "warnings" and found.tables["missing_required_fields"]["rows"][0]["line"] == 2
    assert "as in 2 more of its rows" in found.failed["required_fields"]["message"]


def test_the_biolink_gate_counts_the_findings_it_names(report, sized, tsv):
    files = sized(2) | {"c_edges.tsv": tsv.table("subject predicate object", "A:1 RO:1 A:2")}
    assert (
        "unknown_predicates: 1, such as RO:1"
        in report(files, gates={"biolink": {}}).failed["biolink_validity"]["message"]
    )
    assert report(files, gates={"biolink": {"most": 1}}).failed == {}
    assert report(files, gates={"biolink": {"findings": "missing_provenance", "most": 1}}).verdict == "blocked"


def test_qc_expect_warns_under_min_and_blocks_under_seven_tenths(tmp_path, report, sized):
    write_project(tmp_path, sized(7), gates={"qc_expect": "expect.yaml"})
    cases = [("b_edges", 7, "passed"), ("b_edges", 10, "warnings"), ("b_edges", 11, "blocked"), ("z", 1, "blocked")]
    for stem, least, verdict in cases:
        expected = (
            f"nodes: {{provided_by: {{a_nodes: {{min: 10}}}}}}\nedges: {{provided_by: {{{stem}: {{min: {least}}}}}}}"
        )
        write_files(tmp_path, {"expect.yaml": expected})
        assert report().verdict == verdict


@pytest.mark.parametrize("text", [None, "edges: [1]", "edges: {provided_by: {b: {min: many}}}", "edge: {}"])
def test_an_unusable_qc_expect_file_is_named(report, sized, text):
    with pytest.raises(UsageError, match=r"expect\.yaml: "):
        report(sized(1) | ({"expect.yaml": text} if text else {}), gates={"qc_expect": "expect.yaml"})


def test_the_manual_s_examples_are_valid(tmp_path, report, sized):
    gates, expected = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/qc.md").read_text("utf-8"), re.DOTALL)
    found = report(sized(3) | {"qc_expect.yaml": expected}, **yaml.safe_load(gates))
    assert set(found.failed) == {"least_counts", "required_fields", "qc_expect"}
