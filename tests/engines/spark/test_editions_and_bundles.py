"""The SQL of the Translator bundle, of IRIs and of an edition's narrowed tables gives the same on both engines."""

import json

import pytest
from building import build
from bundles import members_of
from releases import tables_of

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

FILES = {
    "a_nodes.tsv": "id→category→same_as\nA:1→biolink:Gene\nOLD:1\nowl:a b#%20\ufffd→biolink:Disease\nB:1→→B:2\nB:2\n",
    "a_edges.tsv": (
        "subject→predicate→object→primary_knowledge_source→aggregator_knowledge_source\n"
        'A:1→biolink:causes→owl:a b#%20\ufffd→infores:a"b→infores:x|infores:y\nA:1→biolink:affects→A:1\n'
    ),
    "m.sssom.tsv": "subject_id→object_id\nA:1→OLD:1\n",
}
SETTINGS = {
    "mappings": ["m.sssom.tsv", {"from_nodes": "same_as"}],
    "exports": {"formats": [], "database": False},
    "editions": {
        "g": {"filters": {"name": "b", "drop_nodes": {"prefix": "B"}}, "exports": {"formats": ["translator", "nt"]}}
    },
}


def published(built):
    folder = built.folder / "editions/g"
    members = members_of(folder)
    rows = [list(map(json.loads, members[f"{kind}.jsonl"].splitlines())) for kind in ("nodes", "edges")]
    schema = json.loads(members["graph-metadata.json"])["schema"]
    return rows, schema, (folder / "g_edges.nt").read_text(), tables_of(folder / "g.duckdb")


def test_both_engines_publish_the_same_edition(tmp_path):
    duck = published(build(tmp_path / "duckdb", FILES, **SETTINGS))
    assert published(build(tmp_path / "spark", FILES, engine={"kind": "spark"}, **SETTINGS)) == duck
    assert [len(duck[-1][name][1]) for name in ("nodes", "duplicate_nodes", "mappings")] == [2, 2, 1]
