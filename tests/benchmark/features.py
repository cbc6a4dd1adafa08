"""Time what a release can hold beside the graph, and the commands that read a release."""

import sys
from random import Random

from changes import changing
from graphs import Graph
from interfaces import HEADER, show, through_each_interface
from measuring import BIN, measure

COUNTS = {"counts": {"sql": "select object, count(*) as edges from edges group by 1", "export": "tsv"}}
PROJECTS = {
    "an ontology and a derived table": {"sources": {"toy": {"ontology": "toy.obo"}}, "derived": COUNTS},
    "the closure": {"closure": True},
    "an edition": {"editions": {"open": {"exclude_sources": "assoc19"}}},
    "default settings": {},
}
API = "from kgmerge_assets import open_release; release = open_release('.'); {}"
COMMANDS = {
    "status": [BIN / "kgmerge", "status"],
    "explain": [BIN / "kgmerge", "explain", "HGNC:00000002", "--db", "."],
    "diff to a file": [BIN / "kgmerge", "diff", "--output", "changes.tsv"],
    "edges()": [sys.executable, "-c", API.format("release.edges()")],
    "arrow('edges')": [sys.executable, "-c", API.format("release.arrow('edges')")],
    "batches('edges')": [sys.executable, "-c", API.format("sum(map(len, release.batches('edges')))")],
}


def write_ontology(path, terms):
    stanza = (
        '[Term]\nid: TOY:{n}\nname: term {n}\ndef: "Term {n}." []\nsynonym: "t{n}" EXACT []\nis_a: TOY:{up} ! up\n\n'
    )
    path.write_text("format-version: 1.2\n\n" + "".join(stanza.format(n=n, up=n // 3) for n in range(1, terms)))


def time_commands(folder, edges, seed):
    """On a built project, which first gets a second release to compare with."""
    with changing(folder, Random(seed)) as change:
        change("one node row deleted")
        measure([BIN / "kgmerge", "build"], folder)
        for name, command in COMMANDS.items():
            took = measure(command, folder)
            show(f"{name}, in {took.gigabytes:.2f} GB", edges, took.seconds)


def features(work, seed):
    print(HEADER)
    for edges in (1000, 1_000_000):
        folder = Graph(edges, shape="ontology").made_in(work, seed)
        write_ontology(folder / "toy.obo", edges // 20)
        for name, settings in PROJECTS.items():
            show(name, edges, *through_each_interface(folder, settings))
        time_commands(folder, edges, seed)
