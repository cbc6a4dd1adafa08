"""What reruns after a change, what `status` says of it, and what the cache keeps."""

import json
import os
import shutil

import pytest
from building import kgmerge, rebuild, write_files, write_project
from snapshots import clean_content, content, file_bytes, is_whole, manifest_of

from kgmerge_assets.incremental.stage import lineage
from kgmerge_assets.publish.release import release
from kgmerge_assets.store import fingerprints

ASSETS = {stage.name for stage in lineage(release) if stage.group}
LAST = {"merged_edges", "release_report", "release"}


def reran(built):
    return {f"{stage} {partition}".strip() for stage, partition in built.rebuilt if stage in ASSETS}


def of(source, stages="raw_sources joined_graph normalized_edges pruned_graph qc_report exports"):
    return {f"{stage} {source}" for stage in stages.split()}


def test_touching_files_rebuilds_nothing(project):
    before = file_bytes(rebuild(project).folder)
    for path in project.glob("*.*"):
        path.touch()
    built = rebuild(project)
    assert built.rebuilt == set() and file_bytes(built.folder) == before


def test_a_changed_edge_file_reruns_its_own_source(project, edit):
    rebuild(project)
    edit("c_edges.tsv", "causes", "treats")
    assert reran(rebuild(project)) == of("c") | LAST


def test_a_changed_node_name_leaves_the_edges_alone(project, edit):
    rebuild(project)
    edit("a_nodes.tsv", "three", "drei")
    built = rebuild(project)
    assert reran(built) - LAST == of("a", "raw_sources joined_graph qc_report exports") | {"merged_nodes"}
    assert built.column("select name from nodes where id = 'A:3'") == ["drei"]


def test_a_changed_mapping_parses_no_source_and_exports_only_what_it_touches(project, edit):
    rebuild(project)
    edit("m.sssom.tsv", "A:1", "A:3")
    found = reran(rebuild(project))
    assert found >= {"id_map", "normalized_edges b", "exports b"}
    assert not [each for each in found if each.startswith(("raw_sources", "joined_graph")) or each == "exports c"]


def test_a_stage_that_yields_the_same_content_stops_the_rerun(project, edit):
    rebuild(project)
    edit("c_edges.tsv", "A:3\n", "A:3\n\n")
    assert reran(rebuild(project)) == {"raw_sources c", "release"}


@pytest.mark.parametrize("settled_after", [0, 10**12], ids=["remembered", "just written"])
def test_an_edit_that_keeps_size_and_time_is_seen(project, edit, monkeypatch, settled_after):
    monkeypatch.setattr(fingerprints, "_SETTLED_AFTER_NS", settled_after)
    rebuild(project)
    before = (project / "a_nodes.tsv").stat()
    edit("a_nodes.tsv", "one", "uno")
    os.utime(project / "a_nodes.tsv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rebuild(project).column("select name from nodes where id = 'A:1'") == ["uno"]


def test_force_reruns_everything(project):
    first = rebuild(project)
    assert rebuild(project, force=True).rebuilt == first.rebuilt


def test_a_copied_project_reuses_its_cache(project, tmp_path):
    rebuild(project)
    moved = shutil.copytree(project, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    shutil.rmtree(project)
    assert rebuild(moved).rebuilt == set()
    shutil.rmtree(moved / "build/release")
    assert reran(rebuild(moved)) == {"release"} and content(moved) == clean_content(moved)


def test_the_cache_does_not_grow(project, edit):
    cache = rebuild(project).layout.cache / "stages"
    before = len(list(cache.rglob("*")))
    for old, new in ("cd", "de"):
        (project / f"{old}_edges.tsv").rename(project / f"{new}_edges.tsv")
        edit("a_nodes.tsv", "one", "one more")
        rebuild(project)
    assert len(list(cache.rglob("*"))) == before
    assert {path.name for path in cache.parent.iterdir()} <= {"stages", "lock", "inputs.json", "published.json"}


def flip(path):
    path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))


@pytest.mark.parametrize("damage", [flip, os.remove])
@pytest.mark.parametrize("pattern", [".kgmerge/**/*.parquet", ".kgmerge/**/*.json", "release/g*", "release/*.json"])
def test_damaged_files_are_made_again(project, pattern, damage):
    rebuild(project)
    before = content(project)
    for path in list((project / "build").glob(pattern)):
        damage(path)
    assert rebuild(project).rebuilt
    assert is_whole(project) and content(project) == before


def test_a_lost_manifest_turns_no_export_into_a_source_or_a_users_file(project):
    write_project(project, {}, exports={"formats": ["jsonl"], "database": False})
    rebuild(project).layout.manifest.unlink()
    write_project(project, {}, discover=".", sources={"all": {"nodes": "**/*_nodes.*"}})
    assert list(rebuild(project).build.project.sources) == ["all", "b", "c"]
    assert is_whole(project) and len(manifest_of(project)["inputs"]) == 3


def test_status_says_what_changed_and_writes_nothing(project, edit):
    assert "raw_sources [a, b, c]: not built yet" in kgmerge("status", project).output
    assert not (project / "build").exists()
    rebuild(project)
    assert kgmerge("status", project).output == "Everything is up to date.\n"
    edit("c_edges.tsv", "causes", "treats")
    before = file_bytes(project)
    assert "raw_sources [c]: c_edges.tsv changed" in kgmerge("status", project).output
    status = json.loads(kgmerge("status", project, "--json").output)
    assert not status["up_to_date"] and [each["partition"] for each in status["stages"] if each["reasons"]] == ["c"]
    assert file_bytes(project) == before
    rebuild(project)
    assert json.loads(kgmerge("status", project, "--json").output)["up_to_date"]


def test_status_names_a_changed_mapping_a_lost_output_and_a_missing_input(project, edit):
    rebuild(project).layout.database.unlink()
    assert "release: g.duckdb is missing or was changed" in kgmerge("status", project).output
    edit("m.sssom.tsv", "A:1", "A:3")
    assert "m.sssom.tsv changed" in kgmerge("status", project).output
    (project / "m.sssom.tsv").unlink()
    assert "m.sssom.tsv: there is no such file" in kgmerge("status", project).output


KEEPING = """
from kgmerge_assets import GraphTransformer
class Keep(GraphTransformer):
    def transform_nodes(self, nodes_df, **kwargs):
        return nodes_df
"""


def test_the_manifest_lists_a_transformers_files_and_the_expectations(project):
    expected = "nodes: {provided_by: {a_nodes: {min: 1}}}"
    write_files(project, {"keeping.py": KEEPING, "lookup.txt": "x", "expect.yaml": expected})
    source = {"nodes": "a_nodes.tsv", "transformer": {"object": "keeping.Keep", "files": {"lookup": "lookup.txt"}}}
    rebuild(write_project(project, {}, sources={"a": source}, gates={"qc_expect": "expect.yaml"}))
    listed = {each["path"]: each["rows"] for each in manifest_of(project)["inputs"]}
    assert listed == {"a_nodes.tsv": 3, "lookup.txt": None, "expect.yaml": None}


def test_a_mapping_reruns_only_the_sources_with_its_prefix(project, edit):
    rebuild(project)
    edit("m.sssom.tsv", "A:1\tB:1", "A:3\tB:1")
    built = rebuild(project)
    assert {partition for stage, partition in built.rebuilt if stage == "normalized_edges"} == {"b"}
    assert built.column("select subject from edges where _source = 'b'") == ["A:3"]
