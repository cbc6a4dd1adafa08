"""The UI's job where inputs and outputs are not local files."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from building import write_files, write_project
from dagster_ui import ui_of

NODES = "id→category\nX:1→biolink:Gene\nX:2→biolink:Gene\n"
EDGES = "subject→predicate→object\nX:1→biolink:related_to→X:2\nX:1→biolink:related_to→Y:9\n"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_files(tmp_path, {"site/edges.tsv": EDGES})
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.s3
def test_a_url_source_and_a_bucket_are_built_observed_and_linked(tmp_path, site, s3, bucket):
    s3.pipe_file(f"{bucket}/in/nodes.tsv", NODES.replace("→", "\t").encode())
    sources = {"a": {"nodes": f"{bucket}/in/nodes.tsv"}, "b": {"edges": f"{site}/edges.tsv"}}
    with ui_of(write_project(tmp_path, {}, sources=sources, output=f"{bucket}/out")) as ui:
        assert ui.rebuild().success and ui.launch("source_files").success
        assert ui.not_green() == {} and ui.checks("release")["up_to_date"]["status"] == "SUCCEEDED"
        made = ui.metadata("release")
        assert (made["edges"], made["dangling_edges"]) == (1, 1) and b"Y:9" in ui.page(made["report"])

        s3.pipe_file(f"{bucket}/in/nodes.tsv", f"{NODES}Y:9→biolink:Gene\n".replace("→", "\t").encode())
        ui.launch("source_files")
        assert "nodes.tsv changed" in ui.checks("release")["up_to_date"]["raw_sources [a]"]
        assert ui.rebuild("a").success and ui.launch("source_files").success
        assert ui.not_green() == {} and ui.metadata("release")["edges"] == 2
