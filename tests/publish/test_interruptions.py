"""Builds, rollbacks and removals that are cut short at each step, by a kill, a power failure or a full disk."""

import errno
import os
import shutil
import threading
from itertools import count

import pytest
from building import write_project
from histories import Consumer, publish

from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.rollbacks import roll_back
from kgmerge_assets.system import durable

pytestmark = pytest.mark.skipif(os.name != "posix", reason="follows inodes")
CHANGES = ("replace", "rename", "link", "unlink", "rmdir", "mkdir", "fsync")


class Steps:
    """Calls `after` each time that the file system has changed, while no other thread can change it."""

    def __init__(self, monkeypatch):
        self.after, self.flushed, self._lock, self._is_inside = None, set(), threading.RLock(), False
        for module, name in (*((os, name) for name in CHANGES), (durable, "exchange")):
            monkeypatch.setattr(module, name, self._watched(name, getattr(module, name)))

    def _watched(self, name, real):
        def step(*arguments, **options):
            with self._lock:
                result = real(*arguments, **options)
                if name == "fsync":
                    self.flushed.add(state(os.fstat(arguments[0])))
                if self.after and not self._is_inside:
                    self._is_inside = True
                    try:
                        self.after()
                    finally:
                        self._is_inside = False
                return result

        return step


def state(status):
    return status.st_ino, status.st_mtime_ns


def of_rows(folder, rows, output):
    tables = {"t": {"file": "t.csv", "export": "tsv"}, "u": {"file": "u.csv", "export": "tsv"}}
    files = {"t.csv": "id\n" + "x\n" * rows, "u.csv": "id\nu\n"}
    return write_project(folder, files, tables=tables, output=output, cache=False, releases={"keep": 2})


@pytest.mark.parametrize("kind", ["folder", "url"])
def test_a_kill_at_any_step_leaves_every_release_whole_and_the_work_is_resumed(tmp_path, monkeypatch, kind):
    """What a kill would leave is the files as they are between two steps, so each such state is saved and resumed."""
    project, out = tmp_path / "project", tmp_path / "out"
    output, consumer, steps, saved = out.as_uri() if kind == "url" else str(out), Consumer(out), Steps(monkeypatch), {}

    def save():
        assert "release" in consumer.whole_releases()
        # The stage cache has tests of its own, and a killed build's lease runs out.
        ignored = ("stages", "scratch", "leases")
        files = [path for path in out.rglob("*") if not set(ignored) & set(path.parts) and path.is_file()]
        if (key := frozenset((path, state(path.stat())) for path in files)) not in saved:
            saved[key] = {path: path.read_bytes() for path in files}

    def states_of(work):
        saved.clear()
        steps.after = save
        work()
        steps.after = None
        assert len(saved) > 4
        for files in saved.values():
            shutil.rmtree(out)
            for path, data in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            yield consumer.whole_releases()["release"]["outputs"][0]["rows"]

    def rows_by_folder():
        found = consumer.whole_releases()
        assert len(list((out / "releases").iterdir())) == len(found) - 1
        return [each["outputs"][0]["rows"] for _, each in sorted(found.items())]

    for rows in (1, 2):
        publish(of_rows(project, rows, output))
    for current in states_of(lambda: publish(of_rows(project, 3, output))):
        assert current in (2, 3)
        publish(project)
        assert rows_by_folder() == [3, 2, 3]
    older = min(each.name for each in (out / "releases").iterdir())
    for current in states_of(lambda: roll_back(load_project(project), older)):
        assert publish(project) == {2: "withdrawn", 3: "unchanged"}[current]
        assert rows_by_folder() == [current, 2, 3]


def test_whatever_is_published_was_flushed_first_and_stays_whole(project, edit, monkeypatch):
    out, steps = project / "build", Steps(monkeypatch)
    consumer, seen = Consumer(out), set()
    write_project(project, {}, releases={"keep": 1}, exports={"per_source": True})

    def check():
        found = consumer.whole_releases()
        assert "release" in found or not seen - {"releases/a"}
        for folder in found:
            seen.add(folder)
            assert {state(path.stat()) for path in (out / folder, *(out / folder).rglob("*"))} <= steps.flushed

    steps.after = check
    publish(project, version="a")
    for old, new in (("causes", "treats"), ("treats", "affects")):
        edit("c_edges.tsv", old, new)
        publish(project)
    roll_back(load_project(project), "a")
    assert len(seen) == 4 and len(consumer.whole_releases()) == 3
    assert {
        state(out.stat()),
        state((out / "releases").stat()),
        state((out / ".kgmerge-withdrawn.json").stat()),
    } <= steps.flushed


@pytest.mark.parametrize("work", ["build", "rollback"])
def test_a_disk_that_fills_at_any_flush_loses_nothing(tmp_path, monkeypatch, work):
    consumer, real = Consumer(tmp_path / "build"), os.fsync
    for rows in (1, 2):
        publish(of_rows(tmp_path, rows, "build"), version=f"v{rows}")
    before = consumer.whole_releases()
    for room in count():
        flushes = count()

        def fsync(descriptor, flushes=flushes, room=room):
            if next(flushes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            real(descriptor)

        monkeypatch.setattr(os, "fsync", fsync)
        try:
            publish(of_rows(tmp_path, 3, "build")) if work == "build" else roll_back(load_project(tmp_path), "v1")
        except OSError:
            found = consumer.whole_releases()
            assert found.keys() >= before.keys()
            if found["release"] == before["release"]:
                assert found == before
                continue
        break
    assert room > 3 and consumer.whole_releases()["release"]["version"] != "v2"
