"""A release is published whole or not at all, and harms nothing of the user's."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from building import kgmerge, opened, rebuild, write_files, write_project
from snapshots import clean_content, content, file_bytes, is_whole

from kgmerge_assets.graph import raw_sources
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.release import release
from kgmerge_assets.store.fingerprints import code_version
from kgmerge_assets.system import durable

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# Kills itself as soon as the named function has returned.
KILLED = """
import importlib, os, signal, sys
from kgmerge_assets.incremental import stage
from kgmerge_assets.publish import release
from kgmerge_assets.inputs import session
from kgmerge_assets.project.project import load_project
project, version, place, name = sys.argv[1:]
stage.code_version = lambda: version
module = importlib.import_module(f"kgmerge_assets.{place}")
real = getattr(module, name)
def last(*arguments):
    real(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)
setattr(module, name, last)
with session.open_build(load_project(project)) as opened:
    release.release(opened)
"""


@posix
@pytest.mark.parametrize(
    ("place", "name", "is_published"),
    [
        ("graph.raw_sources", "_ingest", False),
        ("publish.graph_files", "write_database", False),
        ("system.durable", "exchange", True),
    ],
)
def test_a_killed_build_leaves_one_whole_release_and_is_resumed(project, edit, place, name, is_published):
    folder = rebuild(project).folder
    before = file_bytes(folder)
    edit("c_edges.tsv", "causes", "treats")
    killed = subprocess.run([sys.executable, "-c", KILLED, project, code_version(), place, name])
    assert killed.returncode == -signal.SIGKILL
    assert is_whole(project) and (file_bytes(folder) != before) == is_published
    resumed = rebuild(project)
    assert resumed.rebuilt == {("release", "")} if name != "_ingest" else ("raw_sources", "b") not in resumed.rebuilt
    assert is_whole(project) and content(project) == clean_content(project)


def test_without_an_atomic_exchange_a_release_that_was_set_aside_comes_back(project, edit, monkeypatch):
    monkeypatch.setattr(durable, "exchange", lambda *_: False)
    rebuild(project)
    edit("c_edges.tsv", "causes", "treats")
    layout = rebuild(project).layout
    layout.folder.rename(layout.cache / "replaced")
    assert rebuild(project).rebuilt == set() and is_whole(project)


@posix
@pytest.mark.parametrize("most_bytes", [0, 1500, 6000, 200_000])
def test_a_full_disk_gives_a_message_and_keeps_the_release(project, edit, most_bytes):
    import resource

    before = file_bytes(rebuild(project).folder)
    edit("c_edges.tsv", "causes", "treats")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
    try:
        result = kgmerge("build", project)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 1 and "free space" in result.output and "Traceback" not in result.output
    assert file_bytes(project / "build/release") == before
    assert "biolink:treats" in rebuild(project).column("select predicate from edges")


HOLDING = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1])
connection.execute("delete from edges")
print(flush=True)
sys.stdin.read()
"""


@posix
def test_someone_who_has_the_old_database_open_neither_blocks_nor_marks_the_new_one(project, edit):
    command = [sys.executable, "-c", HOLDING, rebuild(project).layout.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        edit("c_edges.tsv", "causes", "treats")
        rebuild(project)
        assert content(project) == clean_content(project)
    assert is_whole(project)


def test_overlapping_builds_take_turns(project):
    waiting = threading.Event()

    def second():
        with open_build(load_project(project), on_wait=waiting.set) as build:
            return release(build).reused

    with ThreadPoolExecutor() as pool:
        with opened(project) as first:
            later = pool.submit(second)
            assert waiting.wait(60)
            assert not release(first).reused
        assert later.result() and is_whole(project)


def test_a_file_that_changes_while_it_is_read_is_not_cached(project, monkeypatch):
    path, ingest = project / "a_nodes.tsv", raw_sources._ingest
    original = path.read_text()

    def read_another_version(build, files, target, *rest):
        if target.kind == "edges":
            return ingest(build, files, target, *rest)
        path.write_text(original.replace("one", "uno"))
        rows = ingest(build, files, target, *rest)
        path.write_text(original)
        return rows

    with monkeypatch.context() as patch, pytest.raises(DataError, match=r"a_nodes\.tsv: changed while"):
        patch.setattr(raw_sources, "_ingest", read_another_version)
        rebuild(project)
    assert rebuild(project).column("select name from nodes where id = 'A:1'") == ["one"]


def test_all_broken_sources_are_named_and_the_others_work_is_kept(project):
    write_files(project, {"x_nodes.jsonl": "{broken\n", "y_edges.tsv": "subject→object\nA:1→A:2\n"})
    result = kgmerge("build", project)
    assert result.exit_code == 1 and "x_nodes.jsonl" in result.output and "y_edges.tsv" in result.output
    assert not (project / "build/release").exists()
    for name in ("x_nodes.jsonl", "y_edges.tsv"):
        (project / name).unlink()
    assert "raw_sources" not in {stage for stage, _ in rebuild(project).rebuilt}


@pytest.mark.parametrize(
    ("exports", "taken"), [({}, "g_nodes.tsv"), ({"database": False}, "tables/nodes.parquet")], ids=["file", "folder"]
)
def test_publishing_never_replaces_an_input(project, exports, taken):
    folder = rebuild(write_project(project, {}, exports=exports)).folder
    before = file_bytes(folder)
    with pytest.raises(UsageError, match="is an input"):
        rebuild(write_project(project, {}, sources={"old": {"nodes": f"build/release/{taken}"}}))
    assert file_bytes(folder) == before


def test_clean_up_removes_only_what_kgmerge_made(project):
    folder = rebuild(project).folder
    theirs = {"release/NOTES.md": b"mine", "release/plots/a.svg": b"<svg/>", "log.txt": b"log"}
    write_files(folder.parent, theirs)
    (folder / "empty").mkdir()
    (folder / "latest.duckdb").symlink_to("g.duckdb")
    rebuild(write_project(project, {}, exports={"formats": ["jsonl"]}))
    assert {name: (folder.parent / name).read_bytes() for name in theirs} == theirs
    assert (folder / "empty").is_dir() and (folder / "latest.duckdb").is_symlink()
    assert [path.name for path in folder.glob("g_nodes.*")] == ["g_nodes.jsonl"]
