"""Timing whole processes, and checking what they built."""

import os
import subprocess
import time
from dataclasses import dataclass

import duckdb


@dataclass(frozen=True)
class Measure:
    seconds: float
    gigabytes: float


def measure(command, folder, **environment):
    """Wall time and peak resident memory of a command that must succeed."""
    os.sync()
    log = folder / "last.log"
    with log.open("wb") as output:
        began = time.perf_counter()
        env = {key: value for key, value in os.environ.items() if key != "DAGSTER_HOME"} | environment
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed. See {log}.")
    return Measure(seconds, usage.ru_maxrss * 1024 / 1e9)


def median(measures):
    """The run with the middle time (the slower of two), and the highest peak of all."""
    return Measure(
        sorted(each.seconds for each in measures)[len(measures) // 2], max(each.gigabytes for each in measures)
    )


def check_against_koza(ours, theirs):
    """koza merges no statements, so its edges are our kept and merged rows. Nodes and dangling edges are the same."""
    counts = "select (select count(*) from nodes), (select count(*) from dangling_edges), "
    triples = (
        "select sum(hash(subject, predicate, object)) from (select distinct subject, predicate, object from edges)"
    )
    found = []
    for path, edges in (
        (ours, "select sum(kept + merged) from row_ledger where kind = 'edges'"),
        (theirs, "select count(*) from edges"),
    ):
        with duckdb.connect(str(path), read_only=True) as db:
            found.append(db.execute(f"{counts} ({edges}), ({triples})").fetchall())
    if found[0] != found[1]:
        raise SystemExit(f"Nodes, dangling edges, edges and triples differ: kgmerge {found[0]}, koza {found[1]}.")
