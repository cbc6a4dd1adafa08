"""The jobs that have no peer: growth with size, memory limits, and the cost of releases' history."""

import shutil

from graphs import Graph, new_project
from measuring import BIN, measure
from shapes import SHAPES

BUILD = [BIN / "kgmerge", "build", "-q"]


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
    """Each hard shape at one size and at ten times that."""
    for shape in SHAPES:
        for edges in (500_000, 5_000_000):
            _within("2GB", Graph(edges, shape=shape), work, seed)
