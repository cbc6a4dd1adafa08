"""A rollback holds, and nothing reaches a kept release."""

import errno
import os
import shutil
import stat
import sys
import tarfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from building import build, kgmerge, opened, rebuild, write_files, write_project
from histories import PLACES, Consumer, publish, versions
from snapshots import file_bytes

from kgmerge_assets import biolink, open_release
from kgmerge_assets.incremental import stage
from kgmerge_assets.incremental.stage import WHOLE
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.publish import graph_files
from kgmerge_assets.publish.release import release
from kgmerge_assets.system import durable
from kgmerge_assets.system.remote import Remote

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
EDGES = "subject→predicate→object→publications\nA:1→biolink:affects→A:2→PMID:1\nA:1→biolink:affects→A:2→PMID:2\n"


class Lab:
    """A project whose graph is the name of one node."""

    def __init__(self, folder, output):
        self.folder, self.output = folder, output

    def build(self, name, settings=None, edges=EDGES, **options):
        files = {"n.tsv": f"id→category→name\nA:1→biolink:Gene→one\nA:2→biolink:Gene→{name}\n", "e.tsv": edges}
        own = {"sources": {"s": {"nodes": "n.tsv", "edges": "e.tsv"}}, "output": self.output, "cache": False}
        return publish(write_project(self.folder, files, **own | (settings or {})), **options)

    def table(self, name, settings=None, **options):
        """The same as a plain table, which builds more quickly."""
        tables = {"t": {"file": "n.tsv", "export": "tsv"}, "u": {"file": "e.tsv", "export": "tsv"}}
        return self.build(name, {"sources": {}, "tables": tables} | (settings or {}), **options)

    def roll_back(self, version=None):
        result = kgmerge("rollback", version or versions(self.folder)[-1], self.folder)
        assert result.exit_code == 0, result.output

    def lose(self, name):
        (Remote(self.output if "://" in self.output else Path(self.output).as_uri()) / name).remove_all()

    def name(self, version=""):
        with open_release(f"{self.folder}@{version}" if version else self.folder) as graph:
            return next(name for name in graph.nodes()["name"] if name != "one")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, str(tmp_path / "build"))


@pytest.fixture(params=PLACES)
def anywhere(request, lab):
    return lab if request.param == "folder" else Lab(lab.folder, request.getfixturevalue(request.param))


def upgrade(monkeypatch):
    """As after an upgrade, no digest is what it was."""
    for module in (stage, graph_files):
        monkeypatch.setattr(module, "code_version", lambda: "later")
    monkeypatch.setattr("kgmerge_assets.graph.final_graph.digest", lambda value: f"later{hash(repr(value))}")


@pytest.mark.parametrize("anywhere", ["folder", PLACES[-1]], indirect=True)
def test_a_withdrawn_graph_stays_out_until_its_rows_change(anywhere, monkeypatch):
    lab = anywhere
    lab.build("good")
    lab.build("bad")
    lab.roll_back()
    lab.lose("release")
    assert lab.build("bad", {"gates": {"drop": {"severity": "block"}}, "releases": {"keep": 1}}) == "withdrawn"
    assert lab.name() == "good" and len(versions(lab.folder)) == 1

    upgrade(monkeypatch)
    for lost in ("release/manifest.json", ".kgmerge"):
        lab.lose(lost)
    header, first, second = EDGES.splitlines()
    reordered = f"{header}\n\n{second}\n{first}\n"
    assert lab.build("bad", {"exports": {"database": False}}, edges=reordered) == "withdrawn"
    assert lab.name() == "good"
    assert (lab.build("fixed"), lab.build("bad"), lab.name()) == ("published", "withdrawn", "fixed")
    assert len(Consumer(lab.output).whole_releases()) == 3


@pytest.mark.parametrize("anywhere", ["folder", PLACES[-1]], indirect=True)
def test_withdrawn_releases_are_removed_first(anywhere):
    lab = anywhere
    for name in ("good", "bad", "worse"):
        lab.table(name)
    worse, _, good = versions(lab.folder)
    lab.roll_back()
    assert (lab.table("bad"), lab.table("fixed")) == ("withdrawn", "published")
    assert versions(lab.folder)[1:] == [worse.rstrip("*"), good]
    assert lab.table("bad", force=True) == lab.table("fixed") == lab.table("bad") == "published"


def test_with_the_same_rows_the_other_outputs_decide(lab):
    def edition(**settings):
        return {"editions": {"open": {"exclude_sources": []} | settings}}

    lab.build("good")
    lab.build("good", edition())
    lab.roll_back()
    assert lab.build("good", edition() | {"gates": {"drop": {"severity": "block"}}}, edges=EDGES + "\n") == "withdrawn"
    assert lab.build("good", edition(license="CC0-1.0")) == "published"


def test_a_gate_fails_a_graph_that_only_resembles_the_withdrawn_one(lab):
    more = f"{EDGES}A:2→biolink:affects→A:1→\n"
    lab.build("good", edges=more)
    lab.build("bad")
    lab.roll_back()
    gate = {"gates": {"drop": {"severity": "block"}}}
    assert lab.build("bad", gate, edges=EDGES + "\n") == "withdrawn"
    lab.lose("release")
    with pytest.raises(DataError, match="shrank from 3 to 2"):
        lab.build("other", gate)


@pytest.fixture
def earlier(anywhere, tmp_path):
    """An earlier kgmerge published `good`, `bad` and `worse`, then rolled back to `good`. Gives its edge file."""
    with tarfile.open(Path(__file__).with_name("format_2.tar.xz")) as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    if "://" in anywhere.output:
        for name, data in file_bytes(tmp_path / "stored/bucket").items():
            (Remote(anywhere.output) / name).write_bytes(data)
    else:
        (tmp_path / "stored/folder").rename(anywhere.output)
    write_project(tmp_path, {}, sources={}, tables={"t": {"file": "t.csv"}}, output=anywhere.output)
    return (tmp_path / "stored/e.tsv").read_text()


def test_a_history_of_format_2_opens_whole_and_keeps_its_rollback(anywhere, earlier):
    lab, before = anywhere, Consumer(anywhere.output).whole_releases()
    assert [lab.name(version.rstrip("*")) for version in versions(lab.folder)] == ["worse", "bad", "good"]
    assert (lab.build("worse", edges=earlier), lab.build("bad", edges=earlier)) == ("withdrawn", "withdrawn")
    assert Consumer(lab.output).whole_releases() == before
    assert lab.build("fixed", edges=earlier) == "published"


@pytest.mark.parametrize("anywhere", ["folder"], indirect=True)
def test_an_earlier_withdrawal_whose_files_are_gone_is_left_to_the_user(anywhere, earlier):
    anywhere.lose(f"releases/{versions(anywhere.folder)[0]}")
    with pytest.raises(DataError, match="build once with --force"):
        anywhere.table("worse")
    assert anywhere.table("fixed", force=True) == anywhere.table("later") == "published"


@posix
@pytest.mark.parametrize(("version", "second"), [("1.0", "changed"), ("1.0", "good"), (None, "good")])
def test_a_link_to_a_kept_release_is_replaced_and_not_followed(lab, version, second):
    lab.table("good", version=version)
    out = Path(lab.output)
    [kept] = (out / "releases").iterdir()
    before = file_bytes(kept)
    shutil.rmtree(out / "release")
    (out / "release").symlink_to(kept.relative_to(out))
    lab.table(second)
    assert file_bytes(kept) == before and not (out / "release").is_symlink()
    assert second in (out / "release/tables/t.tsv").read_text()


def test_an_output_inside_a_kept_release_is_refused(lab):
    lab.table("good", version="1.0")
    kept = Path(lab.output, "releases/1.0")
    before = file_bytes(kept)
    with pytest.raises(UsageError, match="is a kept release"):
        lab.table("other", {"output": str(kept)})
    result = kgmerge("merge", "--skip-normalize", "-n", lab.folder / "n.tsv", "-o", kept / "g.duckdb")
    assert result.exit_code == 2 and "is a kept release" in result.output and file_bytes(kept) == before


def overwrite(path):
    path.chmod(0o644)
    path.write_text("edited")


@posix
def test_exports_are_read_only_and_an_edit_reaches_no_named_version(lab):
    out = Path(lab.output)
    steps = [
        lambda: lab.table("one", version="1.0"),
        lambda: lab.table("two"),
        lambda: lab.table("two", version="2.0"),
        lambda: lab.table("three"),
        lambda: lab.table("three", version=versions(lab.folder)[0].rstrip("*")),
        lambda: lab.roll_back("1.0"),
    ]
    for step in steps:
        step()
        named = [folder for folder, manifest in Consumer(out).whole_releases().items() if manifest["named"]]
        for export in (out / "release/tables").iterdir():
            assert not export.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
            kept = [out / folder / "tables" / export.name for folder in named if folder != "release"]
            assert not any(map(export.samefile, kept))


def test_a_build_that_is_held_back_repairs_the_release_or_fails(lab):
    lab.table("good")
    lab.table("bad")
    lab.roll_back()
    overwrite(Path(lab.output, "release/tables/u.tsv"))
    assert lab.table("bad") == "withdrawn" and len(Consumer(lab.output).whole_releases()) == 3
    overwrite(Path(lab.output, "release/tables/t.tsv"))
    with pytest.raises(DataError, match="no whole copy"):
        lab.table("bad")


def test_planning_a_release_changes_nothing(lab):
    for name in ("one", "two"):
        lab.table(name)
    write_files(lab.folder, {"build/preview/diff.json": "null"})
    with (lab.folder / "kgmerge.yaml").open("a") as file:
        file.write("releases: {keep: 1}\n")
    with opened(lab.folder) as build:
        before = file_bytes(lab.folder)
        release.plan(build, WHOLE)
        assert file_bytes(lab.folder) == before
        assert release(build).reused and len(build.history.all) == 1


def test_flushing_ahead_opens_no_database_that_is_being_written(lab, monkeypatch):
    lab.table("one")
    flushed, reached = set(), threading.Event()
    with opened(lab.folder) as build:
        write_files(build.history.disk.staging, dict.fromkeys(["editions/a/a.duckdb", "g.duckdb.wal", "z.tsv"], "x"))
        with monkeypatch.context() as patch:
            patch.setattr(durable, "_LARGE_BYTES", 0)
            patch.setattr(durable, "flush", lambda path: (flushed.add(path.name), reached.set()))
            with build.history.writing():
                assert reached.wait(60)
    assert flushed == {"z.tsv"}


@pytest.mark.parametrize(("error", "calls"), [(None, ["full"]), (errno.ENOTSUP, ["full", "fsync"])])
def test_macos_is_asked_to_flush_the_drive(tmp_path, monkeypatch, error, calls):
    made = []

    def fcntl(_, command):
        made.append(command)
        if error:
            raise OSError(error, os.strerror(error))

    (tmp_path / "file").touch()
    monkeypatch.setattr(durable, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda _: made.append("fsync"))
    durable.flush(tmp_path / "file")
    assert made == calls


def test_an_upgrade_that_makes_other_rows_of_the_same_files_keeps_the_rollback(tmp_path, monkeypatch):
    build(tmp_path, {"a_nodes.tsv": "id→name\nA:1→good\n"})
    good = versions(tmp_path)[0].rstrip("*")
    build(tmp_path, {"a_nodes.tsv": "id→name\nA:1→bad\n"})
    assert kgmerge("rollback", good, tmp_path).exit_code == 0
    monkeypatch.setattr(biolink, "ROOT_CATEGORY", "biolink:Entity")
    shutil.rmtree(tmp_path / "build/.kgmerge")
    assert rebuild(tmp_path).rows("select name, category from nodes") == [("good", ["biolink:NamedThing"])]
    assert build(tmp_path, {"a_nodes.tsv": "id→name\nA:1→fixed\n"}).column("select category[1] from nodes") == [
        "biolink:Entity"
    ]
