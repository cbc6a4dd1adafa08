"""Timing whole processes, and checking what they built."""

import os
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Measure:
    seconds: float
    gigabytes: float
    # The share of the time in which at most one core worked. No larger machine shortens that part.
    alone: float = 0.0


# A child's peak starts at its parent's, so a small process stands between.
# Five times a second, it notes how many cores the command has kept busy.
_STOPWATCH = """
import contextlib, itertools, os, pathlib, resource, subprocess, sys, threading, time
def watch():
    with contextlib.suppress(OSError):
        while True:
            time.sleep(0.2)
            fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
            samples.append((time.perf_counter(), sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK")))
began = time.perf_counter()
process, samples = subprocess.Popen(sys.argv[2:], stdout=sys.stderr), [(began, 0)]
threading.Thread(target=watch, daemon=True).start()
status, seconds = process.wait(), time.perf_counter() - began
assert 0 <= status <= int(sys.argv[1]), status
spans = [(end - start, after - before) for (start, before), (end, after) in itertools.pairwise(samples[:])]
shared = sum(span for span, worked in spans if worked > 1.25 * span)
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, 1 - shared / seconds)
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
    seconds, kilobytes, alone = map(float, done.stdout.split())
    return Measure(seconds, kilobytes * 1024 / 1e9, alone)


def median(measures):
    """The run with the middle time (the slower of two), and the highest peak of all."""
    middle = sorted(measures, key=lambda run: run.seconds)[len(measures) // 2]
    return replace(middle, gigabytes=max(run.gigabytes for run in measures))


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
