"""Obsolete terms, a strict look-up and irregular ids give the same nodes on both engines."""

import pytest
from building import opened, write_project

from kgmerge_assets.graph.merged_nodes import merged_nodes

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

KNOWN = ("OLD:5", "P:1", "T:1", "T:3", "T:9")
FILES = {
    "t_nodes.tsv": "id→name→deprecated→replaced_by\nT:1→one→→\nT:2→old→true→http://purl.obolibrary.org/obo/T_1\n"
    "T:3→split→true→T:1|T:4\nT:4→gone→True→T:9\nOLD:5→five→→\nplain→→→\nU:1→unknown→→\n",
    "t_edges.tsv": "subject→predicate→object\nT:2→biolink:p→T:3\nT:4→biolink:p→plain\nOLD:5→biolink:p→U:1\n",
    "m.sssom.tsv": "subject_id→object_id\nP:1→plain\nnan→T:3\nA:1|A:2→T:1\n",
    "babel.txt": "".join(
        f'{{"type": "biolink:Disease", "identifiers": [{{"i": "{each}", "l": "called {each}"}}]}}\n' for each in KNOWN
    ),
}
SETTINGS = {
    "prefixes": {"OLD": "NEW"},
    "mappings": ["m.sssom.tsv", {"replaced_by": "t"}, {"babel": "babel.txt", "strict": True, "labels": "prefer"}],
    "leaders": {"prefixes": ["T", "P"]},
    "guards": {"one_id_prefixes": "T"},
}


def nodes_of(folder, **settings):
    """The kept and the filtered nodes. Later stages add nothing here, and take long on Spark."""
    with opened(write_project(folder, FILES, **SETTINGS, **settings)) as build:
        output, engine = merged_nodes(build), build.engine
        tables = (each.relation(engine, output.folder) for each in (output.summary.nodes, output.summary.filtered))
        return [engine.rows(f"select id, name, deprecated, replaced_by from {each} order by id") for each in tables]


def test_both_engines_agree(tmp_path):
    kept, filtered = nodes_of(tmp_path / "duckdb")
    assert [row[:2] for row in kept] == [("NEW:5", "called OLD:5"), *((each, f"called {each}") for each in KNOWN[1:4])]
    # No source has T:9, so T:4 is not replaced, and the look-up does not know it.
    assert [row[0] for row in filtered] == ["T:4", "U:1"]
    assert nodes_of(tmp_path / "spark", engine={"kind": "spark"}) == [kept, filtered]
