"""What the terminal shows of a build that runs, and of one that is due."""

import json
import os
import pty
import re
import subprocess
import sys
import termios
import threading
from contextlib import suppress

from building import build, kgmerge, write_files, write_project

from kgmerge_assets.orchestration.running import open_home
from kgmerge_assets.publish import graph_files, release

NODES = "id→category\nX:1→biolink:Gene\nX:2→biolink:Gene\n"
SLOW = """
import time
from kgmerge_assets import GraphTransformer

class Slow(GraphTransformer):
    def transform_nodes(self, nodes):
        time.sleep(1.2)
        return nodes
"""


def test_a_terminal_shows_a_bar_with_the_source_the_rows_and_the_time(tmp_path):
    sources = {"quick": {"nodes": "a.tsv"}, "sluggish": {"nodes": "a.tsv", "transformer": "slow.Slow"}}
    write_project(tmp_path, {"a.tsv": NODES, "slow.py": SLOW}, sources=sources)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command, shown = [sys.executable, "-m", "kgmerge_assets", "build", str(tmp_path), "-p", "-q"], b""
    with subprocess.Popen(command, stderr=theirs) as process, suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert re.search(r"\r00:\d\d \|.{20}\| \d+/\d+ steps, 2 rows read, joined_graph sluggish", shown.decode())
    assert not shown.decode().rstrip("\r").rpartition("\r")[2].strip(), "the bar is wiped"


def test_status_names_a_vanished_source_when_another_changed_too(tmp_path):
    build(tmp_path, {"a_nodes.tsv": NODES, "b_nodes.tsv": NODES})
    (tmp_path / "b_nodes.tsv").unlink()
    write_files(tmp_path, {"a_nodes.tsv": NODES + "X:3→biolink:Gene\n"})
    shown = kgmerge("status", tmp_path).output
    assert "raw_sources [a]: " in shown
    assert "raw_sources [b]: the release has this source, and the project no longer does" in shown
    stages = json.loads(kgmerge("status", tmp_path, "--json").output)["stages"]
    assert [each["stage"] for each in stages if each["partition"] == "b"] == ["raw_sources"]


def test_the_terminal_and_the_log_name_the_file_that_is_being_written(tmp_path, monkeypatch):
    told, how_far, write_database = threading.Event(), release.how_far, graph_files.write_database

    def telling(*arguments):
        if "g.duckdb" in (text := how_far(*arguments)):
            told.set()
        return text

    def waiting(*arguments):
        assert told.wait(60)
        return write_database(*arguments)

    monkeypatch.setattr(release, "_PROGRESS_SECONDS", 0.02)
    monkeypatch.setattr(release, "how_far", telling)
    monkeypatch.setattr(graph_files, "write_database", waiting)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    shown = kgmerge("build", "-p", write_project(tmp_path / "project", {"a_nodes.tsv": NODES})).output
    with open_home(home) as instance:
        logged = "\n".join(event.user_message for event in instance.all_logs(instance.get_runs()[0].run_id))
    for text in (shown, logged):
        assert re.search(r"release: \d of \d files, writing .*g\.duckdb", text)
