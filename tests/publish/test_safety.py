"""Publishing harms nobody else's files."""

import os
import shutil
import stat
import subprocess
import sys

import duckdb
import pytest
import yaml
from building import kgmerge, query_database, write_files, write_project
from histories import publish, versions
from snapshots import file_bytes, is_whole

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.system.remote import Remote

posix = pytest.mark.skipif(os.name != "posix", reason="needs permissions and signals")
TABLES = {"t": {"file": "t.csv", "export": "tsv"}}


def table_project(folder, rows=1, **settings):
    return write_project(folder, {"t.csv": "id\n" + "x\n" * rows}, tables=TABLES, **settings)


@pytest.mark.parametrize("manifest", ['{"outputs": [{"path": "data.txt"}]}', '["data.txt"]', "no JSON", ""])
@pytest.mark.parametrize("is_url", [False, True])
def test_another_tools_manifest_is_refused_even_by_force(tmp_path, manifest, is_url):
    out, theirs = tmp_path / "out", {"manifest.json": manifest.encode(), "data.txt": b"theirs"}
    write_files(out / "release", theirs)
    with pytest.raises(UsageError, match="was not written by kgmerge"):
        publish(table_project(tmp_path, output=out.as_uri() if is_url else "out"), force=True)
    assert file_bytes(out / "release") == theirs


def test_a_release_of_a_later_format_is_left_alone(tmp_path):
    write_files(tmp_path, {"build/release/manifest.json": '{"format_version": 99, "kgmerge_version": "9"}'})
    with pytest.raises(DataError, match="Upgrade kgmerge"):
        publish(table_project(tmp_path))


def test_a_file_with_the_name_of_an_output_is_replaced_only_by_force(tmp_path):
    write_files(table_project(tmp_path), {"build/release/tables/t.tsv": "theirs"})
    with pytest.raises(UsageError, match="Move it away"):
        publish(tmp_path)
    publish(tmp_path, force=True, version="a")
    publish(write_project(tmp_path, {}, tables={"t": {"file": "t.csv", "export": "csv"}}))
    write_files(tmp_path, {"build/release/tables/t.tsv": "theirs"})
    assert kgmerge("rollback", "a", tmp_path).exit_code == 2
    assert (tmp_path / "build/release/tables/t.tsv").read_text() == "theirs"


@pytest.mark.parametrize("name", ["g", "other"])
def test_a_second_project_with_the_same_output_is_refused(tmp_path, name):
    publish(first := table_project(tmp_path / "first", output="../out"), version="a")
    before = file_bytes(tmp_path / "out/release")
    second = table_project(tmp_path / "second", 2, output="../out", name=name)
    beside = first / "other.yaml"
    beside.write_text(yaml.safe_dump({"name": name, "output": "../out", "tables": TABLES}))
    for project in (second, beside):
        with pytest.raises(UsageError, match="another project"):
            publish(project, force=name == "other")
        assert kgmerge("rollback", "a", project).exit_code == 2
    assert file_bytes(tmp_path / "out/release") == before


def test_a_project_may_be_renamed_or_moved_or_hand_its_output_over(tmp_path):
    publish(table_project(tmp_path / "first", output="../out"))
    assert publish(table_project(tmp_path / "first", output="../out", name="h")) == "published"
    assert publish((tmp_path / "first").rename(tmp_path / "moved")) == "unchanged"
    publish(table_project(tmp_path / "moved", 2, output="../out", name="h"))
    table_project(tmp_path / "moved", output="elsewhere")
    assert publish(table_project(tmp_path / "heir", 3, output="../out", name="h")) == "published"


@pytest.mark.s3
def test_a_project_of_another_name_is_refused_in_a_bucket(tmp_path, bucket):
    publish(table_project(tmp_path / "first", output=bucket, cache=False))
    before = (Remote(bucket) / "release").files()
    with pytest.raises(UsageError, match="another project, named 'g'"):
        publish(table_project(tmp_path / "second", output=bucket, name="other"))
    assert (Remote(bucket) / "release").files() == before


def test_merge_replaces_a_file_that_holds_no_graph_only_by_force(project):
    def merge(name, *more):
        return kgmerge("merge", "-n", project / "a_nodes.tsv", "--skip-normalize", "-o", project / name, *more)

    with duckdb.connect(str(project / "lab.duckdb")) as connection:
        connection.execute("create table samples as select 1 as n")
    (project / "notes.db").write_text("my notes")
    for name in ("lab.duckdb", "notes.db"):
        before = (project / name).read_bytes()
        result = merge(name)
        assert result.exit_code == 2 and "holds no graph" in result.output and (project / name).read_bytes() == before
    assert merge("lab.duckdb", "--force").exit_code == 0 and kgmerge("verify", project / "lab.duckdb").exit_code == 0
    shutil.copyfile(project / "lab.duckdb", project / "graph.duckdb")
    (project / "graph.duckdb").chmod(0o600)
    assert merge("graph.duckdb").exit_code == 0
    assert os.name != "posix" or mode(project / "graph.duckdb") == 0o600


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
def test_a_private_release_stays_private_and_so_do_the_kept_ones(project, edit):
    publish(project, version="a")
    out = project / "build"
    (out / "release").chmod(0o700)
    (out / "release/g.duckdb").chmod(0o600)
    (out / "release/mine").mkdir(mode=0o710)
    edit("c_edges.tsv", "causes", "treats")
    for step in (lambda: publish(project, version="b"), lambda: kgmerge("rollback", "a", project)):
        step()
        for folder in (out / "release", out / "releases/a", out / "releases/b"):
            assert (mode(folder), mode(folder / "g.duckdb")) == (0o700, 0o600)
        assert mode(out / "release/mine") == 0o710


NOTEBOOK = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1])
print(flush=True)
sys.stdin.readline()
connection.execute("delete from edges")
print(flush=True)
sys.stdin.readline()
"""


@posix
def test_the_log_of_a_writer_that_outlived_a_build_is_seen_and_removed(project, edit):
    publish(project, version="a")
    database = project / "build/release/g.duckdb"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", NOTEBOOK, database], **pipes) as notebook:
        assert notebook.stdout.readline()
        edit("c_edges.tsv", "causes", "treats")
        publish(project, version="b")
        notebook.stdin.write(b"\n")
        assert notebook.stdout.readline()
        notebook.kill()
    assert "g.duckdb.wal" in kgmerge("status", project).output and kgmerge("verify", project).exit_code == 1
    assert kgmerge("explain", "A:1", "--db", project).exit_code == 0
    assert publish(project) == "restored" and is_whole(project) and versions(project) == ["b*", "a"]
    assert query_database(database, "select count(*) from edges") == [(2,)]
