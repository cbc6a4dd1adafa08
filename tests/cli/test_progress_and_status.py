"""What the terminal shows of a build that runs, and of one that is due."""

import json
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

from building import build, kgmerge, write_files, write_project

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
