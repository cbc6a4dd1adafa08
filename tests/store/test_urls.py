"""URLs as inputs, against a server on loopback."""

import gzip
import hashlib
import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from building import build, kgmerge, query_database, write_project

from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.incremental.stage import OutOfDate
from kgmerge_assets.inputs.input_files import remove_old_downloads
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.secrets import redacted
from kgmerge_assets.project.project import load_project
from kgmerge_assets.system import http

ONE, TWO = b"id\nA:1\n", b"id\nA:2\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if self.path in server.redirects:
            self.send_response(302)
            self.send_header("Location", server.redirects[self.path])
            return self.end_headers()
        body = server.bodies.get(self.path, server.body)
        version = hashlib.sha256(body).hexdigest()
        asked = self.headers.get("If-None-Match") or self.headers.get("If-Modified-Since")
        fault = server.faults.pop(0) if server.faults else None
        status = fault if isinstance(fault, int) else 304 if asked == version or (asked and server.only_older) else 200
        server.answers.append(status)
        self.send_response(status)
        if server.encoding:
            self.send_header("Content-Encoding", server.encoding)
        if server.validator and not (status == 304 and server.only_older):
            self.send_header(server.validator, version)
        self.send_header("Content-Length", str(len(body) if status == 200 else 0))
        self.end_headers()
        if status == 200 and self.command == "GET":
            self.wfile.write(body[:-2] if fault == "cut" else body)
        return None

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(http, "BACKOFF", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.bodies, server.validator, server.faults, server.answers = ONE, {}, "ETag", [], []
        server.redirects, server.only_older, server.encoding = {}, False, None
        server.url = f"http://127.0.0.1:{server.server_port}/nodes.tsv"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def downloads(lab):
    return [file for file in lab.path.glob("build/.kgmerge/downloads/*/*") if file.name != ".record.json"]


@pytest.mark.parametrize(("validator", "second"), [("ETag", 304), ("Last-Modified", 304), (None, 200)])
def test_a_url_rebuilds_only_when_its_content_changes(lab, server, validator, second):
    server.validator = validator
    lab.source(nodes=server.url)
    assert lab.rows("nodes", "id _file file_source") == [("A:1", server.url, "nodes")]
    lab.summary()
    assert (server.answers, lab.built) == ([200, second], [])
    server.body = TWO
    assert (lab.rows("nodes", "id"), len(downloads(lab))) == ([("A:2",)], 1)


@pytest.mark.parametrize("is_redirected", [True, False])
def test_a_url_that_goes_back_to_an_older_file_is_fetched_again(lab, server, is_redirected):
    server.validator, server.only_older = "Last-Modified", True
    lab.source(nodes=server.url)
    for path, body, expected in [("/new.tsv", TWO, "A:2"), ("/old.tsv", ONE, "A:1")]:
        server.body, server.redirects = body, {"/nodes.tsv": path} if is_redirected else {}
        assert lab.rows("nodes", "id") == [(expected,)]


PACKED = gzip.compress(ONE)


@pytest.mark.parametrize("is_pinned", [True, False])
@pytest.mark.parametrize(
    ("ending", "sent", "kept"),
    [(".gz", PACKED, PACKED), (".gz", gzip.compress(PACKED), PACKED), ("", PACKED, ONE)],
    ids=["gz", "gz-twice", "tsv"],
)
def test_a_file_is_kept_as_published_whatever_its_content_encoding(lab, server, ending, sent, kept, is_pinned):
    server.body, server.encoding = sent, "gzip"
    lab.source(nodes={"file": server.url + ending, "sha256": hashlib.sha256(kept).hexdigest() if is_pinned else None})
    assert lab.rows("nodes", "id") == [("A:1",)]
    assert [each.read_bytes() for each in downloads(lab)] == [kept]


def test_a_pinned_copy_needs_no_request_until_it_is_damaged(lab, server):
    lab.source(nodes={"file": server.url, "sha256": hashlib.sha256(ONE).hexdigest().upper()})
    lab.summary()
    lab.summary()
    assert server.answers == [200]
    downloads(lab)[0].write_bytes(TWO)
    assert (lab.rows("nodes", "id"), server.answers) == ([("A:1",)], [200, 200])


def test_a_wrong_checksum_fails_and_caches_nothing(lab, server):
    lab.source(nodes={"file": server.url, "sha256": "0" * 64})
    with pytest.raises(DataError, match="its SHA-256 is"):
        lab.summary()
    assert downloads(lab) == []


def test_passing_faults_are_retried(lab, server):
    server.faults = [503, 429, 403, "cut"]
    lab.source(nodes=server.url)
    assert lab.rows("nodes", "id") == [("A:1",)]


@pytest.mark.parametrize(
    ("fault", "requests", "message"), [(404, 1, "status 404"), (500, 6, "status 500"), ("cut", 3, "broke off")]
)
def test_lasting_faults_fail_without_credentials_or_a_cached_file(lab, server, caplog, fault, requests, message):
    caplog.set_level(logging.DEBUG)
    server.faults = [fault] * 50
    lab.source(nodes=server.url.replace("//", "//me:s3cret@") + "?token=s3cret")
    with pytest.raises(DataError, match=f"^{server.url}: .*{message}") as raised:
        lab.summary()
    assert (len(server.answers), downloads(lab)) == (requests, [])
    assert "s3cret" not in f"{raised.value}{caplog.text}"


def test_credentials_reach_neither_the_cache_nor_a_dump_nor_a_fingerprint(lab, server):
    for token in ("s3cret1", "s3cret2"):
        lab.source(nodes=server.url.replace("//", f"//me:{token}@") + f"?token={token}")
        lab.summary()
    assert lab.built == []
    settings = load_project(lab.path).settings
    written = [str(each).encode() + each.read_bytes() for each in (lab.path / "build").rglob("*") if each.is_file()]
    assert b"s3cret" not in b"".join(written) + f"{settings.model_dump()}{settings!r}".encode()
    assert "s3cret" in str(settings.model_dump(round_trip=True))
    remove_old_downloads(load_project(lab.path))
    assert len(downloads(lab)) == 1


def test_mappings_and_tables_take_urls_that_differ_only_in_their_query(lab, server):
    server.bodies = {f"/nodes.tsv?{n}": f"subject_id\tobject_id\nB:{n}\tA:{n}\n".encode() for n in (1, 2)}
    mappings = [f"{server.url}?{n}" for n in (1, 2)]
    lab.project(tables={"t": server.url}, sources={"lab": {"nodes": {"table": "t"}}}, mappings=mappings)
    assert lab.run(id_map).summary.mappings.rows == 2


def test_looking_writes_nothing(lab, server):
    def look():
        return lab.run(lambda build: raw_sources(build, "lab"), only_look=True)

    lab.source(nodes=server.url)
    with pytest.raises(OutOfDate):
        look()
    assert downloads(lab) == []
    lab.summary()
    assert look().reused
    server.body = TWO
    with pytest.raises(OutOfDate, match=r"nodes\.tsv changed"):
        look()
    assert [each.read_bytes() for each in downloads(lab)] == [ONE]


@pytest.mark.parametrize(
    "url", ["https://u:p@ss@h.org/a.tsv?t=1", "https://u:p/#?s@h.org/a.tsv#x", "https://h.org/a.tsv?to=a@b"]
)
def test_redaction_leaves_the_host_and_path(url):
    assert redacted(url) == "https://h.org/a.tsv"


def files_with(folder, word):
    return [each.name for each in folder.rglob("*") if each.is_file() and word.encode() in each.read_bytes()]


def test_an_edition_shows_only_the_host_and_file_name_of_a_url(tmp_path, server):
    host, mappings = server.url.removesuffix("/nodes.tsv"), b"subject_id\tobject_id\nA:1\tA:2\n"
    server.bodies = {"/s3cret/b/nodes.tsv": TWO, "/s3cret/m.sssom.tsv": mappings}
    urls = [f"{host}/s3cret/a/nodes.tsv", f"{host}/s3cret/b/nodes.tsv", f"file://{tmp_path}/s3cret/e.tsv"]
    built = build(
        tmp_path,
        {"s3cret/e.tsv": "subject→predicate→object\nA:1→biolink:affects→A:2\n"},
        sources={"a": {"nodes": urls[:2], "edges": f"file://{tmp_path}/s3cret/*.tsv", "url": "https://a.org/b/c"}},
        mappings=[f"{host}/s3cret/m.sssom.tsv"],
        editions={"open": {}},
    )
    folder = built.folder / "editions/open"
    assert files_with(folder, "s3cret") == []
    assert "manifest.json" in files_with(folder, "https://a.org/b/c")
    query = "select _file from duplicate_nodes union select _file from edges union select file from mappings order by 1"
    assert [label for (label,) in query_database(folder / "open.duckdb", query)] == [
        *(f"(2) {host}/.../nodes.tsv", "file:///.../e.tsv", f"{host}/.../m.sssom.tsv", f"{host}/.../nodes.tsv")
    ]
    assert [each["path"] for each in json.loads(built.layout.manifest.read_text())["inputs"]][:3] == urls


def test_a_variable_in_a_url_comes_from_the_environment_and_is_never_shown(tmp_path, server, monkeypatch):
    url = server.url.replace("nodes.tsv", "${LAB_KEY}/nodes.tsv")
    server.bodies = {"/s3cret/nodes.tsv": TWO}
    write_project(tmp_path, {}, sources={"a": {"nodes": url}})
    assert "the environment has no variable LAB_KEY" in kgmerge("build", tmp_path).output
    monkeypatch.setenv("LAB_KEY", "s3cret")
    server.faults = [404]
    failed, done = kgmerge("build", tmp_path), kgmerge("build", tmp_path)
    assert url in failed.output and "s3cret" not in failed.output + done.output
    assert query_database(tmp_path / "build/release/g.duckdb", "select id, _file from nodes") == [("A:2", url)]
    assert files_with(tmp_path, "s3cret") == []
