"""The jobs that have no peer: growth with size, memory limits, and the cost of releases' history."""

import shutil
import sys

from features import time_commands
from graphs import Graph, new_project
from measuring import BIN, measure, median

BUILD = [BIN / "kgmerge", "build", "-q"]
# `kgmerge merge` keeps no history.
WITHOUT_FLUSHING = "import os; os.fsync = lambda _: None; from kgmerge_assets.cli import main; main()"
MERGE = ["merge", "-d", "sources", "--mappings-dir", "mappings", "-o", "out/g.duckdb", "--export", "-q"]


def _show(name, took):
    print(f"| {name} | {took.seconds:.1f} s | | | {took.gigabytes:.2f} GB | |", flush=True)


def _within(limit, graph, work, seed, **settings):
    folder = graph.made_in(work, seed)
    new_project(folder, engine={"memory_limit": limit}, **settings)
    _show(f"{graph.shape or 'plain'}, {graph.edges:,} edges, memory_limit {limit}", measure(BUILD, folder))
    shutil.rmtree(folder / "out")


def scale(work, seed):
    """Ten times the edges within a memory limit. The peers would not fit."""
    for edges in (5_000_000, 50_000_000):
        _within("4GB", Graph(edges), work, seed)


def growth(work, seed):
    """The shapes in which many rows merge, at one size and at ten times that."""
    for shape in ("duplicates", "hub"):
        for edges in (1_000_000, 10_000_000):
            _within("4GB", Graph(edges, shape=shape), work, seed)


def history(work, seed):
    """What flushing, the history, a rollback and an edition add to a build, and the commands on so large a release."""
    folder, bare, whole = Graph().made_in(work, seed), [], []
    new_project(folder, editions={"open": {"exclude_sources": "assoc19"}})
    _show("a build with an edition that lacks one small source", measure(BUILD, folder))
    for _ in range(3):
        new_project(folder)
        (folder / "out").mkdir()
        bare.append(measure([sys.executable, "-c", WITHOUT_FLUSHING, *MERGE], folder))
        new_project(folder)
        whole.append(measure([*BUILD, "--version", "first"], folder))
    _show("a build without flushing or history", median(bare))
    _show("a build", median(whole))
    time_commands(folder, Graph().edges, seed)
    _show("a rollback", measure([BIN / "kgmerge", "rollback", "first"], folder))
    shutil.rmtree(folder / "out")
