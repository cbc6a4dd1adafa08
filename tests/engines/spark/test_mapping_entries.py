"""Obsolete terms, a strict look-up and irregular ids give the same tables on both engines."""

import pytest
from building import build
from releases import tables_of

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]

FILES = {
    "t_nodes.tsv": "id→name→deprecated→replaced_by\nT:1→one→→\nT:2→old→true→http://purl.obolibrary.org/obo/T_1\n"
    "T:3→split→true→T:1|T:4\nT:4→gone→True→T:9\nOLD:5→five→→\nplain→→→\nU:1→unknown→→\n",
    "t_edges.tsv": "subject→predicate→object\nT:2→biolink:p→T:3\nT:4→biolink:p→plain\nOLD:5→biolink:p→U:1\n",
    "m.sssom.tsv": "subject_id→object_id\nP:1→plain\nnan→T:3\nA:1|A:2→T:1\n",
    "babel.txt": "".join(
        f'{{"type": "biolink:Disease", "identifiers": [{{"i": "{each}", "l": "called {each}"}}]}}\n'
        for each in ("T:1", "T:3", "T:9", "OLD:5", "P:1")
    ),
}
SETTINGS = {
    "prefixes": {"OLD": "NEW"},
    "mappings": ["m.sssom.tsv", {"replaced_by": "t"}, {"babel": "babel.txt", "strict": True, "labels": "prefer"}],
    "leaders": {"prefixes": ["T", "P"]},
    "guards": {"one_id_prefixes": "T"},
    "exports": {"formats": []},
}


def test_both_engines_agree(tmp_path):
    duck = build(tmp_path / "duckdb", FILES, **SETTINGS)
    kept = ["NEW:5", "P:1", "T:1", "T:3", "T:9"]
    assert duck.rows("select id, name from nodes order by 1") == [
        (each, f"called {each}".replace("NEW", "OLD")) for each in kept
    ]
    spark = build(tmp_path / "spark", FILES, **SETTINGS, engine={"kind": "spark"})
    assert tables_of(spark.layout.database) == tables_of(duck.layout.database)
