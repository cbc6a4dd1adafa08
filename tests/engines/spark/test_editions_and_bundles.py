"""The SQL of the Translator bundle, of IRIs, of training splits and of an edition's narrowed tables on both engines."""

import json
from itertools import permutations

import pytest
from building import opened, write_project

from kgmerge_assets.engines.line_files import read_text
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.publish.artifacts import graph_artifacts
from kgmerge_assets.publish.editions import edition_build
from kgmerge_assets.publish.exports import counted_edges, stored_parts
from kgmerge_assets.publish.release_tables import as_published, graph_tables
from kgmerge_assets.write.translator import _graph_schema

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

FILES = {
    "a_nodes.tsv": "id→category→same_as\nA:1→biolink:Gene\nOLD:1\nowl:a b#%20\ufffd→biolink:Disease\nB:1→→B:2\nB:2\n"
    + "".join(f"C:{n}\n" for n in range(6)),
    "a_edges.tsv": (
        "subject→predicate→object→primary_knowledge_source→aggregator_knowledge_source\n"
        'A:1→biolink:causes→owl:a b#%20\ufffd→infores:a"b→infores:x|infores:y\nA:1→biolink:affects→A:1\n'
        "C:0→biolink:subclass_of→C:1\nC:1→biolink:subclass_of→C:2\n"
        + "".join(f"C:{a}→biolink:affects→C:{b}\n" for a, b in permutations(range(6), 2))
    ),
    "m.sssom.tsv": "subject_id→object_id\nA:1→OLD:1\n",
}
SETTINGS = {
    "mappings": ["m.sssom.tsv", {"from_nodes": "same_as"}],
    "exports": {"formats": []},
    "editions": {
        "g": {
            "filters": {"name": "b", "drop_nodes": {"prefix": "B"}},
            "exports": {"formats": ["translator", "nt", "training"], "training": {"test": 0.3, "entailed": "drop"}},
        }
    },
}


def made(folder, engine):
    """Only the queries in question are run, since a whole release takes Spark a minute."""
    with opened(write_project(folder, FILES, engine={"kind": engine}, **SETTINGS)) as build:
        edition = edition_build(build, "g")
        graph = graph_of(edition)

        def text(form, kind):
            return b"".join(read_text(stored_parts(edition, form)[kind]["a"].path))

        tables = {each.name: each for each in (*id_map.tables(edition), *graph_tables(edition))}
        return (
            [list(map(json.loads, text("translator", kind).splitlines())) for kind in KINDS],
            text("nt", "edges"),
            {
                file.name: b"".join(file.content().blocks())
                for file in graph_artifacts(edition)
                if file.name.endswith((".tsv", "summary.json"))
            },
            _graph_schema(build.engine, graph.whole("nodes"), counted_edges(build), graph.columns["edges"]),
            [
                sorted(build.engine.rows(f"select {column} from ({as_published(edition, tables[name]).query}) as t"))
                for name, column in (("mappings", "object_id"), ("duplicate_nodes", "_merged_into"))
            ],
        )


def test_both_engines_make_the_same_edition(tmp_path):
    duck = made(tmp_path / "duckdb", "duckdb")
    assert duck[-1] == [[("OLD:1",)], [("A:1",), ("A:1",)]]
    assert made(tmp_path / "spark", "spark") == duck
