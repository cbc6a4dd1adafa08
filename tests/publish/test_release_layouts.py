"""Parquet tables, tables' own exports, and fsspec URLs that need no server."""

import json
import subprocess
import sys

import pytest
from building import build, kgmerge, write_project
from releases import parquet_tables_of, tables_of

from kgmerge_assets.inputs import session
from kgmerge_assets.model.errors import UsageError

FILES = {
    "a_nodes.jsonl": '{"id": "A:1", "size": 3, "extra": {"k": 1}}\n{"id": "A:2", "synonym": ["x", "y"]}\n',
    "b_edges.tsv": "subject→predicate→object\nB:1→biolink:related_to→A:2\nA:1→biolink:related_to→Z:1\n→→A:1\n",
    "c_edges.tsv": "subject→predicate→object\nA:2→biolink:related_to→A:2\n",
    "m.sssom.tsv": "subject_id→object_id\nA:1→B:1\n",
}
CHANGED = FILES | {"c_edges.tsv": FILES["c_edges.tsv"] + "A:2→biolink:related_to→A:1\n"}
NO_DATABASE = {"exports": {"database": False}}


def parts(built):
    return {path.relative_to(built.folder).as_posix(): path.stat().st_ino for path in built.folder.glob("tables/*/*")}


def test_parquet_tables_hold_what_the_database_does(tmp_path):
    database, built = build(tmp_path / "one", FILES), build(tmp_path / "two", FILES, **NO_DATABASE)
    assert parquet_tables_of(built.folder) == tables_of(database.layout.database)
    manifests = [json.loads(each.layout.manifest.read_bytes()) for each in (database, built)]
    assert manifests[0]["tables"] == manifests[1]["tables"]
    assert parts(built).keys() <= {each["path"] for each in manifests[1]["outputs"]}
    assert not built.layout.database.exists() and not (database.folder / "tables").exists()


def test_an_unchanged_sources_parts_are_taken_over(tmp_path):
    before = parts(build(tmp_path / "one", FILES, **NO_DATABASE))
    built = build(tmp_path / "one", CHANGED, **NO_DATABASE)
    rewritten = [name for name, inode in parts(built).items() if before.get(name) != inode]
    assert rewritten and not any("part-a-" in name or "part-b-" in name for name in rewritten)
    assert parquet_tables_of(built.folder) == parquet_tables_of(build(tmp_path / "two", CHANGED, **NO_DATABASE).folder)


def test_a_damaged_part_is_written_again(tmp_path):
    folder = build(tmp_path, FILES, **NO_DATABASE).folder
    before = parquet_tables_of(folder)
    (part := next(folder.glob("tables/edges.parquet/*"))).chmod(0o644)
    part.write_bytes(b"broken")
    assert parquet_tables_of(build(tmp_path, FILES, **NO_DATABASE).folder) == before


def test_explain_and_diff_read_parquet_tables(tmp_path):
    old, new = build(tmp_path / "old", FILES), build(tmp_path / "new", CHANGED, **NO_DATABASE)
    explained = [kgmerge("explain", "B:1", "--db", each.folder, "--json") for each in (old, new)]
    assert [each.exit_code for each in explained] == [0, 0] and "A:1" in explained[1].output
    changes = json.loads(kgmerge("diff", old.layout.database, new.folder, "--json").output)
    assert (changes["edges"]["added"], changes["edges"]["changed"], changes["nodes"]["changed"]) == (1, 0, 0)


def test_a_project_of_tables_alone_publishes_their_exports(tmp_path):
    built = build(tmp_path, {"t.csv": "id,n\na,1\n"}, tables={"t": {"file": "t.csv", "export": "tsv"}})
    manifest = json.loads(built.layout.manifest.read_bytes())
    assert (built.folder / "tables" / "t.tsv").read_text() == "id\tn\na\t1\n"
    assert [(each["path"], each["rows"]) for each in manifest["inputs"] + manifest["outputs"]] == [
        ("t.csv", 1),
        ("tables/t.tsv", 1),
    ]


def test_a_table_cannot_take_the_place_of_a_release_table(tmp_path):
    tables = {"nodes": {"file": "t.csv", "export": "parquet"}}
    with pytest.raises(UsageError, match="Rename it"):
        build(tmp_path, FILES | {"t.csv": "id\na\n"}, tables=tables, discover=".", **NO_DATABASE)


def test_any_fsspec_url_can_hold_the_cache_and_the_release(tmp_path):
    places = {"output": (tmp_path / "out").as_uri(), "cache": (tmp_path / "cache").as_uri()}
    build(tmp_path / "one", FILES, **places)
    assert ("raw_sources", "a") not in build(tmp_path / "two", CHANGED, **places).rebuilt
    manifest = json.loads((tmp_path / "out/release/manifest.json").read_bytes())
    assert all((tmp_path / "out/release" / each["path"]).is_file() for each in manifest["outputs"])


def test_a_local_duckdb_build_imports_neither_spark_nor_fsspec(tmp_path):
    script = f"""
import sys
from kgmerge_assets.publish.release import release
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.project.project import load_project
with open_build(load_project({str(write_project(tmp_path, FILES))!r})) as build:
    release(build)
print(sorted({{"pyspark", "sqlglot", "fsspec"}} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_spark_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install .*\[spark\]"):
        build(tmp_path, FILES, engine={"kind": "spark"})
