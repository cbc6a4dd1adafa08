import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from kgmerge_assets.graph.mappings.id_map import IdMap, id_map, mapping_rows
from kgmerge_assets.inputs.session import open_build
from kgmerge_assets.project.project import load_project
from kgmerge_assets.system import http


@dataclass
class Built:
    summary: IdMap
    reused: bool
    mappings: list
    conflicts: list
    labels: list
    rows: list

    @property
    def pairs(self):
        return {row[0]: row[1] for row in self.mappings}


class Folder:
    """A project whose `id_map` is built on each call. In files, a space stands for a tab and `;` for a line end."""

    def __init__(self, path):
        self.path = path
        self.write(nodes="id;A:1")

    def write(self, **files):
        for name, text in files.items():
            (self.path / f"{name}.tsv").write_text(text.replace(" ", "\t").replace(";", "\n") + "\n")

    def sssom(self, **files):
        """Files of exact matches, from `subject object` pairs."""
        for name, pairs in files.items():
            rows = (f"{pair} skos:exactMatch" for pair in pairs.split(";"))
            self.write(**{name: ";".join(["subject_id object_id predicate_id", *rows])})

    def build(self, **settings):
        kinds = {kind: f"{kind}.tsv" for kind in ("nodes", "edges") if (self.path / f"{kind}.tsv").exists()}
        project = {"sources": {"main": kinds}} | settings
        (self.path / "kgmerge.yaml").write_text(yaml.safe_dump(project, sort_keys=False))
        with open_build(load_project(self.path)) as build:
            output, engine = id_map(build), build.engine
            tables = (output.summary.mappings, output.summary.conflicts, output.summary.labels)
            rows = [
                engine.rows(f"select * from {each.relation(engine, output.folder)} order by all") if each else []
                for each in tables
            ]
            return Built(
                output.summary, output.reused, *rows, engine.rows(f"{mapping_rows(build)} order by file, line")
            )


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@dataclass
class Service:
    """A Node Normalizer on loopback. `statuses` are those of its next replies to POST."""

    url: str = ""
    status: dict = field(default_factory=lambda: {"status": "running", "babel_version": "2025sep1"})
    known: dict = field(default_factory=dict)
    bodies: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    reply: object = None
    fails_on: set = field(default_factory=set)

    def clique(self, *ids, label=None, types=("biolink:Disease", "biolink:NamedThing")):
        node = {
            "id": {"identifier": ids[0], **({"label": label} if label else {})},
            "equivalent_identifiers": [{"identifier": each} for each in ids],
            "type": types,
        }
        self.known |= dict.fromkeys(ids, node)

    def asked(self):
        """The batches since the last call."""
        batches, self.bodies = [body["curies"] for body in self.bodies], []
        return batches


@pytest.fixture
def service(monkeypatch):
    state = Service()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200 if state.status and self.path.startswith("/1.5/status") else 404, state.status)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.bodies.append(body)
            reply = state.reply(body) if state.reply else {each: state.known.get(each) for each in body["curies"]}
            found = self.path.startswith("/1.5/get_normalized_nodes")
            usual = 200 if state.fails_on.isdisjoint(body["curies"]) else 500
            self.answer(404 if not found else state.statuses.pop(0) if state.statuses else usual, reply)

        def answer(self, status, reply):
            content = json.dumps(reply).encode()
            self.send_response(200 if status == "cut" else status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:-3] if status == "cut" else content)

        def log_message(self, *_):
            pass

    monkeypatch.setattr(http, "BACKOFF", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/1.5"
        yield state
        server.shutdown()
