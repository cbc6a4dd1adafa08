"""Timing whole processes, and checking what they built."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Measure:
    seconds: float
    gigabytes: float


# A child's peak starts at its parent's, so a small process stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[2:], stdout=sys.stderr).returncode
assert 0 <= status <= int(sys.argv[1]), status
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(command, folder, worst_status=0):
    """Wall time and peak resident memory of a command that must succeed."""
    os.sync()
    log, environment = folder / "last.log", {key: value for key, value in os.environ.items() if key != "DAGSTER_HOME"}
    with log.open("wb") as output:
        call = [sys.executable, "-c", _STOPWATCH, *map(str, [worst_status, *command])]
        done = subprocess.run(call, cwd=folder, stdout=subprocess.PIPE, stderr=output, env=environment)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed. See {log}.")
    seconds, kilobytes = map(float, done.stdout.split())
    return Measure(seconds, kilobytes * 1024 / 1e9)


def median(measures):
    """The run with the middle time (the slower of two), and the highest peak of all."""
    return Measure(
        sorted(each.seconds for each in measures)[len(measures) // 2], max(each.gigabytes for each in measures)
    )


def check_against_koza(ours, theirs, ids_repeat=False):
    """koza merges no statements, so its edges are our kept and merged rows. Nodes and dangling edges are the same."""
    # Of the rows that have one id, koza keeps the first.
    rows = "count(distinct id)" if ids_repeat else "count(*)"
    counts = f"select (select count(*) from nodes), (select {rows} from dangling_edges), "
    by_id = "select count(*) from (select id from edges union select id from duplicate_edges)"
    triples = (
        "select sum(hash(subject, predicate, object)) from (select distinct subject, predicate, object from edges)"
    )
    found = []
    for path, edges in (
        (ours, by_id if ids_repeat else "select sum(kept + merged) from row_ledger where kind = 'edges'"),
        (theirs, "select count(*) from edges"),
    ):
        with duckdb.connect(str(path), read_only=True) as db:
            found.append(db.execute(f"{counts} ({edges}), ({triples})").fetchall())
    if found[0] != found[1]:
        raise SystemExit(f"Nodes, dangling edges, edges and triples differ: kgmerge {found[0]}, koza {found[1]}.")
