"""The real UI, in headless Chromium."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from building import query_database
from dagster_runs import SOURCES, add_source, example

pytestmark = pytest.mark.browser

PATIENCE_SECONDS = 90
ONLY_LOOPBACK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.5)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def ignore_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@pytest.fixture
def address(tmp_path):
    """Of `kgmerge ui` on the example in `tmp_path`. It must stop when told to, even if started in the background."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "kgmerge_assets", "ui", str(example(tmp_path)), "--port", str(port)]
    with subprocess.Popen(command, start_new_session=True, preexec_fn=ignore_interrupts) as server:
        try:
            eventually(lambda: is_listening(port) or server.poll() is not None, "the server")
            assert server.poll() is None
            yield f"http://127.0.0.1:{port}"
            server.terminate()
            server.wait(PATIENCE_SECONDS)
            eventually(lambda: not is_listening(port), "the server to stop")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture
def page(address):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=ONLY_LOOPBACK)
        yield browser.new_page(base_url=address, viewport={"width": 1700, "height": 900}, locale="en-US")
        browser.close()


def ask(page, query):
    return page.request.post("/graphql", data={"query": query}).json()["data"]


def statuses(page):
    return [
        run["status"] for run in ask(page, "{runsOrError {... on Runs {results {status}}}}")["runsOrError"]["results"]
    ]


def partitions(page):
    nodes = ask(page, '{assetNodes(assetKeys: [{path: ["raw_sources"]}]) {partitionKeys}}')["assetNodes"]
    return nodes[0]["partitionKeys"] if nodes else None


def load_error(page):
    entries = "locationEntries {locationOrLoadError {... on PythonError {message errorChain {error {message}}}}}"
    return str(ask(page, f"{{workspaceOrError {{... on Workspace {{{entries}}}}}}}")["workspaceOrError"]).replace(
        "\\", ""
    )


def test_the_ui_builds_all_sources_in_one_run_and_shows_the_results(page, tmp_path):
    from playwright.sync_api import expect

    eventually(lambda: partitions(page) == SOURCES, "the definitions")
    page.goto("/asset-groups")
    expect(page.get_by_role("button", name="Materialize all (11)")).to_be_visible()
    expect(page.locator("svg foreignObject").get_by_text("pruned_graph")).to_be_visible()

    page.goto("/locations/kgmerge_assets.definitions/jobs/rebuild")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name="Launch").click()
    eventually(lambda: {"SUCCESS", "FAILURE"} & set(statuses(page)), "the run")
    assert statuses(page) == ["SUCCESS"]
    assert query_database(tmp_path / "build/release/example.duckdb", "select count(*) from edges")[0][0] > 0

    page.goto("/assets/pruned_graph?view=partitions&partition=literature")
    expect(page.get_by_role("row", name="dangling_edges 1", exact=True)).to_be_visible()
    expect(page.get_by_role("row", name="ORPHA:558 1", exact=True)).to_be_visible()

    page.goto("/assets/release_report?view=checks")
    page.get_by_text("ledger_balances").first.click(force=True)
    expect(page.get_by_role("row", name=re.compile("explanation Every row that was read"))).to_be_visible()
    expect(page.get_by_text("Passed", exact=True).first).to_be_visible()

    with page.context.expect_page() as opened:
        page.locator("a[href^='/logs/']").first.click()
    expect(opened.value.get_by_role("heading", name="Where the rows went")).to_be_visible()

    settings = (file := tmp_path / "kgmerge.yaml").read_text()
    file.write_text(settings.replace("exports:", "exprts:"))
    eventually(lambda: "Did you mean 'exports'?" in load_error(page), "the typo to show")
    file.write_text(settings)
    eventually(lambda: partitions(page) == SOURCES, "the UI to recover")

    add_source(tmp_path, "extra")
    eventually(lambda: partitions(page) == [*SOURCES, "extra"], "the new source's partition")
