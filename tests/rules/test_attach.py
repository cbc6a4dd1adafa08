"""Sources with `attach`."""

import pytest
from building import build
from snapshots import content

from kgmerge_assets.model.errors import UsageError


def edges(*pairs):
    return "subject→predicate→object\n" + "".join(f"{pair.replace(' ', '→biolink:affects→')}\n" for pair in pairs)


FILES = {
    "a_nodes.tsv": "id\nG:1\nG:2\nG:3\n",
    "a_edges.tsv": edges("G:2 X:5"),
    "b_nodes.tsv": "id→name\nG:1→one\nG:2→two\nX:1→\nX:2→\nX:3→\nX:4→\nX:5→\n",
    "b_edges.tsv": edges("G:1 X:1", "X:2 OLD:1", "X:1 X:2", "X:3 X:404", "G:1 X:404", "G:3 X:4"),
    "c_nodes.tsv": "id\nY:1\n",
    "c_edges.tsv": edges("X:1 Y:1"),
    "m.sssom.tsv": "subject_id→predicate_id→object_id\nG:1→skos:exactMatch→OLD:1\n",
}
SETTINGS = {"filters": [{"name": "no 3", "drop_nodes": {"column": "id", "values": "G:3"}}], "gates": {"dangling": None}}


def sources(attached):
    return {
        name: {"nodes": f"{name}_nodes.tsv", "edges": f"{name}_edges.tsv", "attach": name in attached} for name in "bac"
    }


def test_an_attached_source_keeps_what_touches_the_unattached_ones(tmp_path):
    built = build(tmp_path, FILES, sources=sources("bc"), **SETTINGS)
    assert built.column("select subject || ' ' || object from edges order by 1") == ["G:1 X:1", "G:2 X:5", "X:2 G:1"]
    nodes = built.rows("select id, name from nodes order by 1")
    assert nodes == [("G:1", "one"), ("G:2", None), ("X:1", None), ("X:2", None), ("X:5", None)]
    assert built.rows("select subject, object, _filter from filtered_edges order by all") == [
        ("G:3", "X:4", "no 3"),
        ("X:1", "X:2", "attach"),
        ("X:1", "Y:1", "attach"),
        ("X:3", "X:404", "attach"),
    ]
    assert built.column("select id from filtered_nodes where _filter = 'attach' order by 1") == [
        "G:2",
        "X:3",
        "X:4",
        "Y:1",
    ]
    assert built.rows("select subject, object from dangling_edges") == [("G:1", "X:404")]


@pytest.mark.parametrize(
    ("files", "attached"),
    [
        # The graph's ids stay the same, and so do the attached source's rows.
        ({"a_nodes.tsv": "id\nG:1\nG:2\nG:3\nX:2\n"}, "bc"),
        ({"b_edges.tsv": edges("G:1 X:1", "X:2 OLD:1", "X:1 X:2", "X:3 G:2", "G:1 X:404", "G:3 X:4")}, "bc"),
        ({}, "c"),
    ],
)
def test_a_rebuild_equals_a_clean_build(tmp_path, files, attached):
    def rows(folder):
        return {name: rows for name, rows in content(folder).items() if not name.endswith((".json", ".html"))}

    build(tmp_path / "changed", FILES, sources=sources("bc"), **SETTINGS)
    before = rows(tmp_path / "changed")
    for name in ("changed", "clean"):
        build(tmp_path / name, FILES | files, sources=sources(attached), **SETTINGS)
    assert rows(tmp_path / "changed") == rows(tmp_path / "clean") != before


def test_some_source_must_be_unattached(tmp_path):
    with pytest.raises(UsageError, match="no graph to attach"):
        build(tmp_path, FILES, sources=sources("abc"))
