import hashlib
import io
import json
import os
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from building import build, kgmerge, opened, rebuild, write_project
from releases import tables_of

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.input_versions import stamps_digest
from kgmerge_assets.publish.release import release
from kgmerge_assets.store import bucket_store
from kgmerge_assets.store.cache import Cache
from kgmerge_assets.system.remote import Remote

pytestmark = pytest.mark.s3

FILES = {
    "a_nodes.tsv": "id→name\nA:1→one\nA:2→two\n",
    "b_edges.tsv": "subject→predicate→object\nB:1→biolink:related_to→A:2\n",
    "m.sssom.tsv": "subject_id→object_id\nA:1→http://b.example/1\n",
    "m.sssom.yml": "curie_map:\n  B: http://b.example/\n",
}
MORE_EDGES = FILES["b_edges.tsv"] + "A:2→biolink:related_to→A:1\n"


def put(s3, folder, files):
    for name, text in files.items():
        s3.pipe_file(f"{folder}/{name}", text if isinstance(text, bytes) else text.replace("→", "\t").encode())


def published(s3, output):
    """The manifest, once each file that it points to has been found whole."""
    manifest = json.loads(s3.cat_file(f"{output}/release/manifest.json"))
    for each in manifest["outputs"]:
        assert hashlib.sha256(s3.cat_file(f"{output}/release/{each['path']}")).hexdigest() == each["sha256"]
    return manifest


def test_sources_and_mappings_in_a_bucket_give_the_graph_of_local_files(s3, bucket, tmp_path):
    put(s3, f"{bucket}/in", FILES)
    local = build(tmp_path / "local", FILES)
    remote = build(tmp_path / "remote", {}, discover=f"{bucket}/in/", mappings=f"{bucket}/in/*.sssom.tsv")
    for table in ("nodes", "edges"):
        query = f"select * exclude (_file) from {table} order by all"
        assert remote.rows(query) == local.rows(query) != []
    assert remote.column("select _file from edges") == [f"{bucket}/in/b_edges.tsv"]


def test_discovery_looks_into_archives_and_folders_of_parts(s3, bucket, tmp_path):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        entry = tarfile.TarInfo("x_nodes.tsv")
        entry.size = 7
        tar.addfile(entry, io.BytesIO(b"id\nX:1\n"))
    pq.write_table(pa.table({"id": ["P:1"]}), part := io.BytesIO())
    put(s3, bucket, {"x.tar.gz": archive.getvalue(), "p_nodes/0.parquet": part.getvalue(), "c/nodes.tsv": "id\nC:1\n"})
    for _ in range(2):
        built = build(tmp_path, {}, discover=bucket, output=f"{bucket}/out")
        assert built.rows("select _source, id from nodes order by 1") == [("c", "C:1"), ("p", "P:1"), ("x", "X:1")]


def test_only_a_changed_object_is_fetched_and_rebuilt(s3, bucket, tmp_path, monkeypatch):
    put(s3, bucket, FILES)
    build(tmp_path, {}, discover=bucket, mappings=f"{bucket}/m.sssom.tsv")
    before, fetched, download = stamps_digest(load_project(tmp_path)), [], Remote.download
    monkeypatch.setattr(Remote, "download", lambda self, target: (fetched.append(self.url), download(self, target)))
    assert not rebuild(tmp_path).rebuilt

    put(s3, bucket, {"b_edges.tsv": MORE_EDGES})
    assert stamps_digest(load_project(tmp_path)) != before
    assert "b_edges.tsv changed" in kgmerge("status", tmp_path).output
    built = rebuild(tmp_path)
    assert fetched == [f"{bucket}/b_edges.tsv"] and ("raw_sources", "a") not in built.rebuilt
    assert built.column("select count(*) from edges") == [2]


def test_the_replaced_release_can_still_be_downloaded_and_nothing_else_stays(s3, bucket, tmp_path):
    put(s3, bucket, {"release/notes.txt": "mine", "release/builds/mine.txt": "mine", "releases/mine/a.txt": "mine"})
    manifests = []
    for edges in (MORE_EDGES, FILES["b_edges.tsv"], MORE_EDGES):
        build(tmp_path, FILES | {"b_edges.tsv": edges}, output=bucket, releases={"keep": 1})
        manifests.append(published(s3, bucket))
    assert manifests[-1]["tables"]["edges"] == 2
    held = {name.partition("/release/")[2] for name in s3.find(f"{bucket}/release")}
    listed = {each["path"] for manifest in manifests[1:] for each in manifest["outputs"]}
    assert held == {"manifest.json", "notes.txt", "builds/mine.txt", *listed}
    assert {name.rpartition("/")[2] for name in s3.ls(f"{bucket}/releases")} == {"mine", manifests[-1]["version"]}


def test_another_machine_reuses_the_cache_and_compares_with_the_release(s3, bucket, tmp_path):
    first = build(tmp_path / "one", FILES, output=bucket)
    second = build(tmp_path / "two", FILES, output=bucket)
    assert not second.rebuilt and tables_of(second.layout.database) == tables_of(first.layout.database)

    third = build(tmp_path / "three", FILES | {"b_edges.tsv": MORE_EDGES}, output=bucket)
    assert ("raw_sources", "a") not in third.rebuilt
    assert json.loads(third.layout.report_data.read_bytes())["previous"]["changes"]["edges"]["added"] == 1
    assert len(s3.glob(f"{bucket}/.kgmerge/stages/raw_sources/*/*.json")) == 2


def test_damage_in_the_bucket_is_mended(s3, bucket, tmp_path):
    build(tmp_path / "one", FILES, output=bucket)
    s3.rm_file(f"{bucket}/release/{published(s3, bucket)['outputs'][0]['path']}")
    assert rebuild(tmp_path / "one").rebuilt == {("release", "")}

    for name in [*s3.glob(f"{bucket}/.kgmerge/stages/raw_sources/a-*/*/*"), *s3.glob(f"{bucket}/release/**/*.tsv")]:
        s3.pipe_file(name, bytes(s3.size(name)))
    assert ("raw_sources", "a") in build(tmp_path / "two", FILES, output=bucket).rebuilt
    assert published(s3, bucket)["tables"]["nodes"] == 2


def test_publishing_never_removes_an_input(s3, bucket, tmp_path):
    build(tmp_path, FILES, output=bucket)
    [nodes] = s3.glob(f"{bucket}/release/builds/*/g_nodes.tsv")
    with pytest.raises(UsageError, match="is an input"):
        build(tmp_path, {}, output=bucket, sources={"last": {"nodes": f"s3://{nodes}"}})
    assert s3.exists(nodes)


def test_builds_on_two_machines_wait_for_each_other(s3, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket_store, "POLL_SECONDS", 0.05)
    folders = [write_project(tmp_path / name, FILES, output=bucket) for name in ("one", "two")]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(bool(each.rebuilt) for each in pool.map(rebuild, folders)) == [False, True]
    assert published(s3, bucket)["tables"]["edges"] == 1


def test_a_killed_builds_lease_runs_out(s3, bucket, monkeypatch):
    monkeypatch.setattr(bucket_store, "POLL_SECONDS", 0.05)
    put(s3, bucket, {"leases/00000007": str(time.time() + 3600)})
    waited = threading.Event()

    def time_passes():
        waited.set()
        put(s3, bucket, {"leases/00000007": str(time.time())})

    with bucket_store.leased(Remote(bucket), time_passes) as held:
        assert waited.is_set() and held.number == 8


def test_a_build_that_lost_its_lease_publishes_nothing(s3, bucket, tmp_path):
    with opened(write_project(tmp_path, FILES, output=bucket)) as stalled:
        put(s3, bucket, {".kgmerge/leases/00000002": "0"})
        with pytest.raises(DataError, match="Another build took over"):
            release(stalled)
    assert not s3.exists(f"{bucket}/release/manifest.json")


def test_the_manifest_is_replaced_only_if_it_is_the_one_that_was_read(bucket):
    manifest = Remote(bucket) / "manifest.json"
    assert manifest.write_if(None, b"1") and not manifest.write_if(None, b"2")
    read = manifest.version()
    assert manifest.write_if(read, b"3") and not manifest.write_if(read, b"4")
    assert manifest.read_bytes() == b"3"


@pytest.mark.parametrize(
    ("ending", "status", "code"),
    [
        ("leases/00000001", 409, "ConditionalRequestConflict"),
        ("leases/00000001", 412, "PreconditionFailed"),
        ("release/manifest.json", 409, "ConditionalRequestConflict"),
    ],
)
def test_a_conditional_write_that_lost_a_race_is_tried_again(s3, bucket, tmp_path, monkeypatch, ending, status, code):
    from botocore.exceptions import ClientError
    from s3fs.errors import translate_boto_error

    answers = [{"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}]
    real = type(s3)._call_s3

    async def answer(self, method, *arguments, **options):
        if answers and "IfNoneMatch" in options and options["Key"].endswith(ending):
            raise translate_boto_error(ClientError(answers.pop(), "PutObject"))
        return await real(self, method, *arguments, **options)

    monkeypatch.setattr(type(s3), "_call_s3", answer)
    monkeypatch.setattr(bucket_store, "POLL_SECONDS", 0.01)
    build(tmp_path, FILES, output=bucket, cache=False)
    assert not answers and published(s3, bucket)["tables"]["edges"] == 1


def test_no_credential_is_shown_or_stored(s3, bucket, tmp_path):
    put(s3, f"{bucket}/in", FILES)
    settings = {"discover": f"{bucket}/in", "mappings": f"{bucket}/in/m.sssom.tsv", "output": f"{bucket}/out"}
    done = kgmerge("build", write_project(tmp_path, {}, **settings))
    assert done.exit_code == 0 and f"{bucket}/out/release/manifest.json" in done.output
    everything = done.output.encode() + b"".join(map(s3.cat_file, s3.find(bucket)))
    assert not any(os.environ[name].encode() in everything for name in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"))


def test_explain_and_diff_read_a_release_in_a_bucket(bucket, tmp_path):
    build(tmp_path / "old", FILES, output=f"{bucket}/old")
    build(tmp_path / "new", FILES | {"b_edges.tsv": MORE_EDGES}, output=f"{bucket}/new", exports={"database": False})
    assert "A:1" in kgmerge("explain", "B:1", "--db", f"{bucket}/new/release").output
    assert json.loads(kgmerge("diff", f"{bucket}/old", f"{bucket}/new", "--json").output)["edges"]["added"] == 1


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        ({"mappings": "BUCKET/none.sssom.tsv"}, 1, "no such file"),
        ({"mappings": "BUCKET/*.sssom.tsv"}, 1, "no file matches"),
        ({"discover": "BUCKET/none"}, 1, "no such folder"),
        ({"output": "BUCKET-absent/out"}, 1, "Check the URL"),
        ({"output": "s3://key:hunter2/x@b/out"}, 2, "set it in the environment"),
        ({"cache": "s3://b/cache?token=hunter2"}, 2, "set it in the environment"),
        ({"mappings": "s3://key:hunter2@b/m.sssom.tsv"}, 2, "set it in the environment"),
        ({"output": "nosuch://b/out"}, 2, "cannot be read here"),
        ({"cache": "elsewhere"}, 2, "is a URL"),
    ],
)
def test_a_wrong_url_is_explained(bucket, tmp_path, settings, status, words):
    settings = {key: value.replace("BUCKET", bucket) for key, value in settings.items()}
    done = kgmerge("build", write_project(tmp_path, FILES, **settings))
    assert (done.exit_code, words in done.output, "hunter2" in done.output) == (status, True, False), done.output


def test_a_clusters_cache_in_a_bucket_is_reused_until_a_file_changes(s3, bucket):
    def make(folder):
        (folder / "a [1]*.parquet" / "part").write_bytes(b"rows")
        return "summary"

    put(s3, bucket, {"stages/stage/whole-of-someone-else": "theirs"})
    cached = Cache(Remote(bucket)).partition("stage", "")
    first, second = cached.fill({"need": "1"}, make), cached.fill({"need": "2"}, make)
    assert cached.find({"need": "2"}) == second and cached.find({"need": "1"}) == ["need changed"]
    assert first.files["a [1]*.parquet/part"].checksum != second.files["a [1]*.parquet/part"].checksum
    kept = ["stages/stage/whole-of-someone-else", f"stages/stage/whole/{second.token}/a [1]*.parquet/part"]
    assert set(Remote(bucket).files()) == {*kept, "stages/stage/whole/record.json"}
    put(s3, bucket, {kept[1]: "ROWS"})
    assert cached.find({"need": "2"}) == ["a cached file is damaged or missing"]


@pytest.mark.parametrize(
    ("settings", "is_apart"),
    [
        ({"engine": {"kind": "spark", "master": "yarn"}}, True),
        ({"engine": {"kind": "spark", "remote": "sc://127.0.0.1"}}, True),
        ({"engine": {"kind": "spark", "master": "yarn"}, "work": "build"}, False),
        ({"engine": {"kind": "spark", "master": "yarn"}, "cache": False}, False),
        ({"engine": {"kind": "spark", "master": "local[4]"}}, False),
        ({}, False),
    ],
)
def test_only_a_cluster_with_no_working_folder_works_in_the_bucket(tmp_path, settings, is_apart):
    layout = load_project(write_project(tmp_path, FILES, output="s3://b/kg", **settings)).layout
    assert layout.cluster_cache == (Remote("s3://b/kg/.kgmerge") if is_apart else None)
