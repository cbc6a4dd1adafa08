"""Versions, rollback and the removal of old releases."""

import json
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest
from building import kgmerge, query_database, write_files, write_project
from histories import PLACES, Consumer, listed, publish, set_date, versions
from hypothesis import given, settings
from hypothesis import strategies as st
from snapshots import clean_content, content, file_bytes, is_whole, manifest_of

from kgmerge_assets import open_release
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.store import fingerprints
from kgmerge_assets.store.stored_release import dated_version
from kgmerge_assets.system.remote import Remote

NODES = "id\n" + "".join(f"A:{number}\n" for number in range(12))


def edges(count, predicate="affects"):
    return "subject→predicate→object\n" + "".join(f"A:0→biolink:{predicate}→A:{n + 1}\n" for n in range(count))


@pytest.fixture(params=PLACES)
def output(request, tmp_path):
    return str(tmp_path / "out") if request.param == "folder" else request.getfixturevalue(request.param)


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Publishes a project of one table, which builds quickly, with this many rows."""
    set_date(monkeypatch, "2027-01-01")

    def published(rows, settings=None, **options):
        files = {"t.csv": "id\n" + "x\n" * rows}
        write_project(tmp_path, files, tables={"t": {"file": "t.csv", "export": "tsv"}}, **settings or {})
        return publish(tmp_path, **options)

    return published


def test_a_year_of_releases(tmp_path, output, monkeypatch):
    project, consumer, first_seen = tmp_path / "project", Consumer(output), {}

    def check():
        """Every release is whole, and no version ever changes."""
        found = consumer.whole_releases()
        assert "release" in found or not first_seen
        for folder, manifest in found.items():
            assert folder == "release" or first_seen.setdefault(folder, manifest) == manifest
        return found

    for step in ("upload", "copy_from", "write_if", "remove_all"):
        real = getattr(Remote, step)
        monkeypatch.setattr(Remote, step, lambda *given, real=real: (real(*given), check())[0])

    def month(number, files, settings=None, **options):
        set_date(monkeypatch, f"2027-{number:02}-01")
        write_project(project, files, output=output, cache=False, exports={"formats": []}, **settings or {})
        return publish(project, **options), check()["release"]["tables"]["edges"]

    assert month(1, {"a_nodes.tsv": NODES, "b_edges.tsv": edges(4), "c_edges.tsv": edges(2, "causes")})[1] == 6
    assert month(2, {}, version="2027.1") == ("named", 6)
    (project / "c_edges.tsv").unlink()
    assert month(3, {}) == ("published", 4)
    assert month(4, {"c_edges.tsv": edges(3, "causes")}) == ("published", 7)
    assert month(5, {"b_edges.tsv": edges(1)}) == ("published", 4)
    assert versions(project) == ["2027-05-01*", "2027-04-01", "2027-03-01", "2027.1"]

    assert "2027-05-01 is withdrawn" in kgmerge("rollback", "2027-04-01", project).output
    assert month(6, {}) == ("withdrawn", 7)
    shutil.rmtree(project / "build" if "://" in output else Path(output, ".kgmerge"))
    assert month(7, {}, {"schedule": {"cron": "0 3 1 * *"}}) == ("withdrawn", 7)
    assert month(8, {"b_edges.tsv": edges(5)}) == ("published", 8)
    assert json.loads(kgmerge("diff", project, "--json").output)["edges"]["before"] == 7

    assert month(9, {}, {"editions": {"open": {"exclude_sources": ["c"]}}}) == ("published", 8)
    assert month(10, {}) == ("published", 8)
    assert month(11, {}) == month(12, {}) == ("unchanged", 8)
    found = check()
    has_edition = {folder for folder, each in found.items() if "editions/open/open.duckdb" in str(each["outputs"])}
    assert has_edition == {"releases/2027-09-01"}
    assert versions(project) == ["2027-10-01*", "2027-09-01", "2027-08-01", "2027.1"]
    # SeaweedFS still lists a folder for a while after its last file is gone.
    with_files = [folder for folder in consumer.system.ls(f"{consumer.top}/releases") if consumer.system.find(folder)]
    assert len(found) == len(with_files) + 1 == 5
    assert json.loads(kgmerge("diff", f"{project}@2027.1", project, "--json").output)["edges"]["added"] == 2
    assert kgmerge("verify", f"{output}@2027-09-01").exit_code == 0


def test_a_release_of_format_1_opens_whole_and_becomes_the_first_of_the_history(tmp_path, output):
    """kgmerge 0.1.0 made the archive's project and its releases, one in a folder and one at a URL."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    project, consumer = tmp_path / "project", Consumer(output)
    old = tmp_path / "bucket/release" if "://" in output else project / "build/release"
    for name, data in file_bytes(old).items():
        (Remote(f"{output}/release") / name).write_bytes(data)
    with (project / "kgmerge.yaml").open("a") as file:
        file.write(f"output: {output}\n")
    stored = json.loads((old / "manifest.json").read_bytes())
    shutil.rmtree(project / "build")
    first = stored["created"][:10]

    [only] = listed(project)
    assert list(only.values()) == [first, stored["created"], 3, 2, "passed", True]
    assert "A:1" in kgmerge("explain", "B:1", "--db", project).output
    write_files(project, {"b_edges.tsv": (project / "b_edges.tsv").read_text().replace("Z:1", "A:3")})
    assert publish(project, version="new") == "published"
    found = consumer.whole_releases()
    assert versions(project) == ["new*", first] and found["release"]["format_version"] == 2
    assert found["release"]["previous_graph_digest"] == stored["graph_digest"]
    unchanged = stored.keys() - {"outputs"}
    assert {key: found[f"releases/{first}"][key] for key in unchanged} == {key: stored[key] for key in unchanged}
    assert json.loads(kgmerge("diff", project, "--json").output)["edges"]["added"] == 1
    assert "A:1" in kgmerge("explain", "B:1", "--db", f"{project}@{first}").output
    with open_release(f"{project}@{first}") as release:
        assert sorted(release.edges()["subject"]) == ["A:1", "A:2"]

    assert kgmerge("rollback", first, project).exit_code == 0 and publish(project) == "withdrawn"
    checksums = [[each["sha256"] for each in one["outputs"]] for one in (stored, consumer.whole_releases()["release"])]
    assert checksums[0] == checksums[1]


def test_versions_are_dates_until_they_are_named_and_never_change(tmp_path, table):
    assert [table(1), table(1), table(2), table(2, version="a"), table(2, version="a")] == [
        *("published", "unchanged", "published", "named", "unchanged")
    ]
    assert versions(tmp_path) == ["a*", "2027-01-01"] and manifest_of(tmp_path)["version"] == "a"
    before = file_bytes(tmp_path / "build/releases")
    for taken in ("a", "A", "2027-01-01"):
        with pytest.raises(UsageError, match="exists with other content"):
            table(3, version=taken)
    assert file_bytes(tmp_path / "build/releases") == before
    table(3)
    assert table(2, version="a") == "restored" and table(2, force=True) == "published"
    assert table(1, version="2027-01-01") == "restored"
    table(4, {"releases": {"keep": 1}})
    assert versions(tmp_path) == ["2027-01-01.5*", "a", "2027-01-01"]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(["2027-01-01", "2027-01-01.2", "2027-01-01.10", "2027-01-02", "2027-01-01.x"])))
def test_a_dated_version_is_new(taken):
    assert dated_version("2027-01-01", taken) not in taken


def test_keep_counts_dated_releases_and_spares_those_in_use(tmp_path, table):
    for rows in range(1, 6):
        table(rows, {"releases": {"keep": "all"}})
    kept = tmp_path / "build/releases"
    write_files(kept, {"2027-01-01/notes.txt": "mine", "theirs/notes.txt": "mine"})
    shutil.copytree(kept / "2027-01-01.2", kept / "by-hand")
    assert table(5, {"releases": {"keep": 2}}) == "unchanged"
    assert sorted(each.name for each in kept.iterdir()) == [
        *("2027-01-01", "2027-01-01.4", "2027-01-01.5", "by-hand", "theirs")
    ]
    tables = {"t": {"file": "build/releases/2027-01-01.4/tables/t.tsv", "export": "csv"}}
    publish(write_project(tmp_path, {}, tables=tables, releases={"keep": 1}))
    assert (kept / "2027-01-01.4").is_dir() and not (kept / "2027-01-01.5").exists()


def test_a_rollback_holds_until_the_inputs_change_or_it_is_forced(tmp_path, table):
    for rows in (1, 2, 3):
        table(rows, version=f"v{rows}")
    kgmerge("rollback", "v1", tmp_path)
    assert file_bytes(tmp_path / "build/release") == file_bytes(tmp_path / "build/releases/v1")
    said = kgmerge("build", tmp_path, "--quiet")
    assert said.exit_code == 0 and "v3, which was withdrawn" in said.output
    status = kgmerge("status", tmp_path).output
    assert status.startswith("Everything is up to date.\n") and "v3, which was withdrawn" in status
    assert (table(1), table(3), versions(tmp_path)) == ("unchanged", "withdrawn", ["v3", "v2", "v1*"])
    kgmerge("rollback", "v3", tmp_path)
    assert table(3) == "unchanged"
    kgmerge("rollback", "v2", tmp_path)
    assert table(3, force=True) == "published" and table(3) == "unchanged"


@pytest.mark.parametrize("version", ["", "..", "../x", "a/b", "a\\b", ".a", "a.", "a@b", "a b", "NUL", "x" * 101])
def test_an_unsafe_version_is_refused_before_anything_is_written(tmp_path, table, version):
    with pytest.raises(UsageError, match="cannot be a version"):
        table(1, version=version)
    assert not (tmp_path / "build").exists()


def test_an_unknown_or_damaged_version_is_explained_and_changes_nothing(tmp_path, table):
    table(1, version="2027.1")
    assert "No release before" in kgmerge("diff", tmp_path).output
    table(2)
    before = file_bytes(tmp_path / "build/release")
    for call in (("rollback", "2027.11", tmp_path), ("verify", f"{tmp_path}@2027.11"), ("diff", f"{tmp_path}@2027.11")):
        result = kgmerge(*call)
        assert result.exit_code == 2 and "Did you mean '2027.1'" in result.output
    assert kgmerge("rollback", "../release", tmp_path).exit_code == 2
    (tmp_path / "build/releases/2027.1/tables/t.tsv").chmod(0o644)
    (tmp_path / "build/releases/2027.1/tables/t.tsv").write_text("id\ny\n")
    for call in (("rollback", "2027.1", tmp_path), ("verify", f"{tmp_path}@2027.1")):
        result = kgmerge(*call)
        assert result.exit_code == 1 and "tables/t.tsv" in result.output
    assert file_bytes(tmp_path / "build/release") == before and kgmerge("verify", tmp_path).exit_code == 0
    (tmp_path / "build/release/manifest.json").write_text("{")
    assert [kgmerge("verify", each).exit_code for each in (tmp_path, tmp_path / "build/release")] == [1, 1]


def test_named_releases_share_their_exports_but_no_writer_reaches_them(project, edit, monkeypatch):
    publish(project, version="a")
    edit("c_edges.tsv", "causes", "treats")
    publish(project, version="b")
    release, a, b = (project / "build" / name for name in ("release", "releases/a", "releases/b"))
    assert (a / "g_nodes.tsv").samefile(b / "g_nodes.tsv") and not (release / "g_edges.tsv").samefile(b / "g_edges.tsv")
    assert json.loads((b / "qc_report.json").read_bytes())["version"] == "b"

    with monkeypatch.context() as patch:
        checksum, read = fingerprints.checksum, []
        patch.setattr(fingerprints, "checksum", lambda path, *rest: read.append(path) or checksum(path, *rest))
        kgmerge("rollback", "a", project)
        kgmerge("rollback", "b", project)
        assert publish(project, version="c") == "named" and publish(project) == "unchanged"
    # No published file is read again while its stamp is the same.
    assert [path for path in read if path.name.startswith(("g.", "g_"))] == []
    assert (b / "g.duckdb").samefile(b.with_name("c") / "g.duckdb")

    with duckdb.connect(str(release / "g.duckdb")) as connection:
        connection.execute("delete from edges")
    (release / "g_nodes.tsv").chmod(0o644)
    (release / "g_nodes.tsv").write_text("edited in place")
    assert all(name in kgmerge("verify", project).output for name in ("g.duckdb was changed", "g_nodes.tsv was"))
    assert query_database(b / "g.duckdb", "select count(*) from edges") == [(2,)]
    assert publish(project) == "restored" and versions(project) == ["c*", "b", "a"]
    assert is_whole(project) and len(Consumer(project / "build").whole_releases()) == 4


def test_ci_that_keeps_only_the_release_publishes_nothing_new_and_then_keeps_it(project, edit):
    write_project(project, {}, exports={"formats": ["parquet", "tsv"]}, gates={"drop": {"severity": "block"}})
    publish(project, version="a")
    before = file_bytes(project / "build/release")
    for name in ("releases", ".kgmerge"):
        shutil.rmtree(project / "build" / name)
    assert publish(project) == "unchanged"
    assert file_bytes(project / "build/release") == file_bytes(project / "build/releases/a") == before


def test_no_publish_gives_the_report_the_diff_and_the_exit_status(tmp_path):
    strict = {"gates": {"drop": {"severity": "block"}}}
    publish(write_project(tmp_path, {"a_nodes.tsv": NODES, "b_edges.tsv": edges(4)}, **strict), version="a")
    published = {name: file_bytes(tmp_path / "build" / name) for name in ("release", "releases")}
    write_files(tmp_path, {"b_edges.tsv": edges(1)})
    with pytest.raises(DataError, match="shrank from 4 to 1"):
        publish(tmp_path, publish=False)
    assert json.loads((tmp_path / "build/preview/qc_report.json").read_bytes())["verdict"] == "blocked"
    write_files(tmp_path, {"b_edges.tsv": edges(6)})
    with pytest.raises(UsageError, match="exists with other content"):
        publish(tmp_path, publish=False, version="a")
    result = kgmerge("build", tmp_path, "--no-publish")
    assert result.exit_code == 0 and "Edges added" in result.output
    assert json.loads((tmp_path / "build/preview/diff.json").read_bytes())["edges"]["added"] == 2
    assert {name: file_bytes(tmp_path / "build" / name) for name in published} == published
    assert "did not publish" in kgmerge("status", tmp_path).output and publish(tmp_path) == "published"
    assert not (tmp_path / "build/preview").exists()


def test_the_drop_gate_compares_with_the_baseline_that_is_named(tmp_path):
    def gated(folder, count, baseline):
        gates = {"drop": {"severity": "block", "baseline": baseline}}
        return publish(
            write_project(tmp_path / folder, {"a_nodes.tsv": NODES, "b_edges.tsv": edges(count)}, gates=gates)
        )

    gated("main", 10, None)
    first = listed(tmp_path / "main")[0]["version"]
    gated("main", 9, first)
    for folder, baseline in (("main", first), ("branch", f"../main@{first}")):
        with pytest.raises(DataError, match="shrank from 10 to 8"):
            gated(folder, 8, baseline)
    with pytest.raises(UsageError, match="nothing to compare with"):
        gated("branch", 8, "2020.1")
    assert gated("branch", 8, "../main/build/release") == "published"


def test_a_small_change_gives_the_same_database_and_leaves_the_kept_one_whole(project, edit):
    publish(write_project(project, {"d_edges.tsv": edges(9), "z_nodes.tsv": NODES}))
    [kept] = (project / "build/releases").glob(f"{listed(project)[0]['version']}/g.duckdb")
    before = kept.read_bytes()
    edit("c_edges.tsv", "causes", "treats")
    publish(project)
    assert content(project) == clean_content(project) and kept.read_bytes() == before


def test_paths_may_go_through_parents_and_symbolic_links(project, edit, monkeypatch):
    (project.parent / "deep/er").mkdir(parents=True)
    (project.parent / "link").symlink_to("deep/er")
    monkeypatch.chdir(project.parent / "deep")
    write_project(project, {}, output="../link/../out")
    publish("../project", version="a")
    edit("c_edges.tsv", "causes", "treats")
    publish("../project")
    assert kgmerge("rollback", "a", "../project").exit_code == 0
    assert len(Consumer(project.parent / "deep/out").whole_releases()) == 3
    paths = ("-n", "../project/a_nodes.tsv", "-o", "../link/g.duckdb", "--export-dir", "../link/../kgx")
    assert kgmerge("merge", "--skip-normalize", *paths).exit_code == 0
    assert Path("kgx/merged_graph_nodes.tsv").is_file() and kgmerge("verify", "../link/g.duckdb").exit_code == 0
