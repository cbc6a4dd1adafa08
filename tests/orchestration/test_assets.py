import os
import subprocess
import sys

import dagster as dg
import pytest
from building import kgmerge, query_database, write_project
from dagster_runs import SOURCES, WHOLE_RANGE, example, materializations, run

from kgmerge_assets import build_definitions
from kgmerge_assets.orchestration.dagster_internals import RANGE_END, RANGE_START

# Each asset's group, whether it is partitioned, and what it reads.
GRAPH = {
    "raw_sources": ("read", True, {"source_files"}),
    "joined_graph": ("read", True, {"raw_sources"}),
    "id_map": ("merge", False, {"joined_graph", "mapping_files"}),
    "merged_nodes": ("merge", False, {"joined_graph", "id_map"}),
    "normalized_edges": ("merge", True, {"joined_graph", "id_map"}),
    "pruned_graph": ("merge", True, {"normalized_edges", "merged_nodes"}),
    "merged_edges": ("merge", False, {"pruned_graph", "merged_nodes"}),
    "qc_report": ("qc", True, {"pruned_graph", "merged_edges"}),
    "release_report": ("qc", False, {"qc_report", "merged_edges", "id_map"}),
    "exports": ("publish", True, {"pruned_graph", "merged_edges", "id_map"}),
    "release": ("publish", False, {"exports", "release_report"}),
}
PARTITIONS = {
    (name, source) for name, (_, is_split, _) in GRAPH.items() for source in (SOURCES if is_split else [None])
}
CHECKS = {"ledger_balances", "ids_are_unique", "no_dangling_edges", "edges_are_kept", "totals_agree"}


def count(folder, table):
    return query_database(folder / "build/release/example.duckdb", f"select count(*) from {table}")[0][0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = example(tmp_path_factory.mktemp("example"))
    return folder, run(build_definitions(folder))


def test_the_graph_has_eleven_assets_and_six_are_partitioned(built):
    graph = build_definitions(built[0]).resolve_asset_graph()
    nodes = [graph.get(key) for key in graph.materializable_asset_keys]
    assert {
        node.key.path[0]: (node.tags["step"], node.is_partitioned, {key.path[0] for key in node.parent_keys})
        for node in nodes
    } == GRAPH
    assert all(node.description and node.kinds for node in nodes)
    assert graph.get(dg.AssetKey("exports")).partitions_def.get_partition_keys() == SOURCES
    assert {key.name for key in graph.asset_check_keys} >= CHECKS
    assert {key.asset_key for key in graph.asset_check_keys} == {dg.AssetKey("release_report"), dg.AssetKey("release")}
    assert len({graph.get(key).group_name for key in graph.get_all_asset_keys()}) == 1, "or the lineage opens collapsed"


def test_each_partition_has_its_own_counts(built):
    folder, result = built
    made = materializations(result)
    assert set(made) == PARTITIONS
    for (name, source), values in made.items():
        assert values["reused"] is False
        if source:
            counts = [
                "nodes",
                "edges",
                *(["dangling_edges"] if name in ("pruned_graph", "qc_report", "exports") else []),
            ]
            assert {type(values[each]) for each in counts} == {int}
    for name, table in [("exports", "nodes"), ("exports", "edges"), ("pruned_graph", "dangling_edges")]:
        assert sum(made[name, source][table] for source in SOURCES) == count(folder, table) > 0


def test_a_partition_shows_its_columns_rows_and_missing_ids(built):
    made = materializations(built[1])
    values = max((made["pruned_graph", source] for source in SOURCES), key=lambda each: each["dangling_edges"])
    assert {"subject", "predicate", "object"} <= {column.name for column in values["dagster/column_schema"].columns}
    assert "biolink:" in values["preview"]
    assert len(values["most_missed_ids"].splitlines()) > 2
    assert 0 < values["resolved_share"] < 1


def test_a_second_run_reuses_everything(built):
    made = materializations(run(build_definitions(built[0])))
    assert {key for key, values in made.items() if values["reused"]} == PARTITIONS


def test_a_single_partition_brings_the_others_up_to_date(tmp_path, built):
    made = materializations(run(build_definitions(example(tmp_path)), None, partition_key="clinic"))
    assert set(made) == PARTITIONS
    assert "joined_graph[genes]" in made["id_map", None]["brought_up_to_date"]
    assert count(tmp_path, "edges") == count(built[0], "edges")


@pytest.mark.parametrize(
    ("tags", "advice"),
    [
        ({RANGE_START: "clinic", RANGE_END: "genes"}, "The whole range is genes...literature"),
        (None, "Choose a partition"),
    ],
)
def test_a_reversed_or_missing_range_is_an_error(tmp_path, tags, advice):
    result = run(build_definitions(example(tmp_path)), tags, raise_on_error=False)
    assert not result.success
    assert any(advice in str(event) for event in result.all_events)
    assert not (tmp_path / "build/release").exists()


def test_launchpad_options_hold_for_one_run(tmp_path, built):
    definitions, release = build_definitions(example(tmp_path)), tmp_path / "build/release"
    run(definitions, options={"dangling": "keep", "export_formats": ["parquet"]})
    assert count(tmp_path, "edges") > count(built[0], "edges")
    assert (release / "example_edges.parquet").exists() and not (release / "example_edges.tsv").exists()
    run(definitions, options={"match_predicates": ["skos:closeMatch"]})
    assert count(tmp_path, "dangling_edges") > count(built[0], "dangling_edges")
    run(definitions, options={"singletons": "remove"})
    assert count(tmp_path, "nodes") < count(built[0], "nodes")
    assert count(tmp_path, "edges") == count(built[0], "edges")


def test_options_that_a_run_leaves_out_are_the_projects(tmp_path):
    run(build_definitions(example(tmp_path, dangling="keep", exports={"formats": ["jsonl"]})), options={"force": True})
    assert count(tmp_path, "dangling_edges") == 0 and (tmp_path / "build/release/example_edges.jsonl").exists()


def test_a_whole_graph_asset_needs_no_partition(tmp_path):
    definitions = build_definitions(example(tmp_path))
    job = definitions.resolve_implicit_global_asset_job_def()
    made = materializations(job.execute_in_process(asset_selection=[dg.AssetKey("release")]))
    assert set(made) == PARTITIONS


def test_a_failed_check_explains_itself_and_stops_the_release(tmp_path):
    files = {"a_nodes.tsv": "id→category\nX:1→biolink:Gene\n", "a_edges.tsv": "subject→predicate→object\nX:1→p:q→X:2\n"}
    result = run(build_definitions(write_project(tmp_path, files)), None, partition_key="a", raise_on_error=False)
    failed = {each.check_name: each for each in result.get_asset_check_evaluations() if not each.passed}
    assert "edge" in failed["edges_are_kept"].metadata["explanation"].value
    assert not result.success and ("release", None) not in materializations(result)


def test_a_transform_that_gives_no_rows_is_a_warning_on_its_partition(tmp_path):
    files = {"a.tsv": "id→category\nX:1→biolink:Gene\n"}
    emptied = {"nodes": "a.tsv", "transform_nodes": {"sql": "select * from input where false"}}
    folder = write_project(tmp_path, files, sources={"a": {"nodes": "a.tsv"}, "b": emptied})
    made = materializations(run(build_definitions(folder), None, partition_key="b"))
    assert "gave no nodes" in made["joined_graph", "b"]["warnings"]
    assert "warnings" not in made["joined_graph", "a"]


def test_two_projects_mount_beside_a_teams_own_assets(tmp_path):
    @dg.asset(deps=[["kg", "one", "release"]])
    def release():
        return None

    one, two = example(tmp_path / "one"), example(tmp_path / "two")
    merged = dg.Definitions.merge(
        dg.Definitions(assets=[release]), build_definitions(one, ["kg", "one"]), build_definitions(two, "kg-two")
    )
    dg.Definitions.validate_loadable(merged)
    for job, prefix in {"kg_one_rebuild": "kg/one", "kg_two_rebuild": "kg-two"}.items():
        assert set(materializations(run(merged, job=job))) == {(f"{prefix}/{name}", each) for name, each in PARTITIONS}
    assert count(one, "edges") == count(two, "edges") > 0


def test_a_project_of_tables_needs_no_range(tmp_path):
    tables = {"a": {"file": "a.csv"}, "both": {"dataset_keys": ["a"], "export": ["tsv"]}}
    folder = write_project(tmp_path, {"a.csv": "id,x\n1,2\n"}, tables=tables)
    made = materializations(run(build_definitions(folder), None))
    assert set(made) == {("a", None), ("both", None), ("release", None)}
    assert made["both", None]["rows_out"] == 1


def test_a_command_line_build_is_recorded_in_the_dagster_home(tmp_path, monkeypatch):
    folder = example(tmp_path / "project")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    assert kgmerge("build", folder).exit_code == 0
    with dg.DagsterInstance.get() as instance:
        assert [(each.job_name, each.is_success) for each in instance.get_runs()] == [("rebuild", True)]
        assert instance.get_materialized_partitions(dg.AssetKey("pruned_graph")) == set(SOURCES)


def test_dagsters_own_command_builds_everything_in_one_run_on_a_fresh_home(tmp_path, built, monkeypatch):
    folder = example(tmp_path / "project")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    whole = kgmerge("partition-range", folder).output.strip()
    assert whole == "...".join(WHOLE_RANGE.values())
    command = [sys.executable, "-m", "dagster", "asset", "materialize", "-m", "kgmerge_assets.definitions"]
    environment = os.environ | {"KGMERGE_PROJECT": str(folder)}
    subprocess.run([*command, "--select", "*", "--partition-range", whole], env=environment, cwd=tmp_path, check=True)
    assert count(folder, "edges") == count(built[0], "edges")
    with dg.DagsterInstance.get() as instance:
        assert [each.is_success for each in instance.get_runs()] == [True]


def test_a_recorded_run_stores_one_materialization_for_each_partition(tmp_path):
    with dg.instance_for_test() as instance:
        result = run(build_definitions(example(tmp_path)), instance=instance)
        stored = instance.all_logs(result.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)
        assert len(stored) == len(PARTITIONS)
        assert instance.get_materialized_partitions(dg.AssetKey("exports")) == set(SOURCES)
