"""Tables and transformers in the Dagster graph, up to a published release."""

import dagster as dg
import pytest
from building import kgmerge, query_database, write_project

from kgmerge_assets.orchestration.dagster_internals import RANGE_END, RANGE_START
from kgmerge_assets.orchestration.factory import build_definitions
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.catalog import assets_of

FILES = {"a.csv": "id,n\nP:1,1\nP:1,1\nP:2,2\n", "b.csv": "id,m\nP:1,x\nP:1,y\nP:3,z\n"}
TABLES = {"a": "a.csv", "b": "b.csv", "j": {"dataset_keys": ["a", "b"], "join_on": "id", "deduplication_column": "id"}}


def materializations(folder, tags=None, **selection):
    result = build_definitions(folder).resolve_job_def("rebuild").execute_in_process(tags=tags, **selection)
    events = (each.materialization for each in result.get_asset_materialization_events())
    return {each.asset_key.path[-1]: {key: value.value for key, value in each.metadata.items()} for each in events}


def test_each_table_is_an_asset_with_lineage_and_figures(tmp_path):
    write_project(tmp_path, FILES, tables=TABLES, sources={"s": {"nodes": {"table": "j"}}})
    graph = build_definitions(tmp_path, "kg").resolve_asset_graph()
    assert graph.get(dg.AssetKey(["kg", "j"])).parent_keys == {dg.AssetKey(["kg", name]) for name in "ab"}
    assert dg.AssetKey(["kg", "j"]) in graph.get(dg.AssetKey(["kg", "raw_sources"])).parent_keys
    found = materializations(tmp_path, {RANGE_START: "s", RANGE_END: "s"})
    figures = {"rows_in": 6, "rows_out": 3, "unmatched_keys": 2, "fan_out": 2, "duplicates_removed": 3, "reused": False}
    assert {name: found["j"][name] for name in figures} == figures
    assert found["raw_sources"]["nodes"] == found["release"]["nodes"] == 3


def test_a_table_that_the_run_left_out_is_made_first_and_reported(tmp_path):
    write_project(tmp_path, FILES, tables=TABLES, sources={"s": {"nodes": {"table": "j"}}})
    assert materializations(tmp_path, asset_selection=[dg.AssetKey("id_map")])["j"]["rows_out"] == 3


def test_a_project_of_tables_alone_runs_whatever_their_names(tmp_path):
    names = ["release", "rebuild", "input", "class", "a-b", "a_b", "a b", "é", "2024"]
    tables = dict.fromkeys(names, "a.csv") | {"all": {"dataset_keys": names}}
    found = materializations(write_project(tmp_path, FILES, tables=tables))
    named = {each.partition: each.name for each in assets_of(load_project(tmp_path))}
    assert [found[named[name]]["rows_out"] for name in tables] == [3] * len(names) + [3 * len(names)]
    assert len(found) == len(tables) + 1


def test_all_broken_tables_are_named_at_once(tmp_path):
    result = kgmerge("build", write_project(tmp_path, {}, tables=TABLES))
    assert (result.exit_code, result.output.count("there is no such file")) == (1, 2)


@pytest.mark.parametrize(("query", "kept"), [("select distinct id from input", 2), ("from input where false", 0)])
def test_the_ledger_counts_rows_after_the_transformer(tmp_path, query, kept):
    sources = {"s": {"nodes": "a.csv", "transform_nodes": {"sql": query}}, "other": {"nodes": "b.csv"}}
    assert kgmerge("build", write_project(tmp_path, FILES, sources=sources)).exit_code == 0
    ledger = "select sum(rows_read), sum(kept) from row_ledger where source = 's'"
    assert query_database(tmp_path / "build/release/g.duckdb", ledger) == [(kept, kept)]
