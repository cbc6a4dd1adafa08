"""Entries under `mappings:` that change more than ids: `replaced_by`, `strict` and `labels: prefer`."""

import json

import pytest
import yaml
from building import build

TERMS = """id→name→deprecated→replaced_by→consider
T:1→live→→→
T:2→obsolete two→true→T:1→
T:3→obsolete three→True→http://purl.obolibrary.org/obo/T_2→
T:4→two replacements→true→T:1|T:7→
T:5→only considered→true→→T:1
T:6→also live→true→T:1→
T:6→also live→false→→
T:7→live, though replaced→→T:1→
T:8→obsolete eight→true→U:1→
T:9→a remark→true→see the tracker→
G:1→gene→→→
"""
FILES = {
    "terms_nodes.tsv": TERMS,
    "links_edges.tsv": "subject→predicate→object\n" + "".join(f"G:1→biolink:p{n}→T:{n}\n" for n in range(1, 10)),
}
MOVED = ["T:1", "T:1", "T:1", "T:4", "T:5", "T:6", "T:7", "T:8", "T:9"]
OBJECTS = "select object from edges order by predicate"


@pytest.mark.parametrize(
    "settings", [{}, {"core": "terms", "leaders": {"prefixes": ["T"]}, "guards": {"one_id_prefixes": "T"}}]
)
def test_an_obsolete_term_with_one_replacement_gives_way_to_it(tmp_path, settings):
    built = build(tmp_path, FILES, mappings=[{"replaced_by": "terms"}], **settings)
    assert built.column(OBJECTS) == MOVED
    assert built.rows("select id, deprecated, replaced_by from nodes where id in ('T:1', 'T:8', 'U:1') order by 1") == [
        ("T:1", None, None),
        ("T:8", True, ["U:1"]),
    ]
    assert built.rows("select name, replaced_by from nodes where id in ('T:1', 'T:4') order by id") == [
        ("live", None),
        ("two replacements", ["T:1", "T:7"]),
    ]


def test_the_report_measures_how_many_edges_would_move(tmp_path):
    [repair] = json.loads(build(tmp_path, FILES).layout.report_data.read_text())["repairs"]
    built = build(tmp_path, FILES, **yaml.safe_load(repair["setting"]))
    assert built.column(OBJECTS) == MOVED
    assert built.column("select count(original_object) from edges") == [repair["recovered_edges"]] == [2]
    assert json.loads(built.layout.report_data.read_text())["repairs"] == []


GENES = {
    "a_nodes.tsv": "id→name→category\nA:1→ours→biolink:Gene\nA:2→unnamed there→\nA:3→unknown→\nM:4→leader→\n",
    "a_edges.tsv": "subject→predicate→object\nA:1→biolink:p→A:2\nA:1→biolink:p→A:3\n",
    "babel.txt": '{"type": "biolink:Disease", "identifiers": [{"i": "M:1", "l": "one"}, {"i": "A:1"}]}\n'
    '{"identifiers": [{"i": "M:2"}, {"i": "A:2"}]}\n{"identifiers": [{"i": "M:4"}]}\n',
}


@pytest.mark.parametrize("kind", ["babel", "normalizer"])
def test_strict_filters_unknown_nodes_and_preferred_labels_win(tmp_path, service, kind):
    service.clique("M:1", "A:1", label="one", types=["biolink:Disease"])
    service.clique("M:2", "A:2", types=[])
    service.clique("M:4", types=[])
    options = {"strict": True, "labels": "prefer"}
    entry = {"babel": "babel.txt", **options} if kind == "babel" else {"normalizer": {"url": service.url, **options}}
    built = build(tmp_path, GENES, mappings=[entry])
    assert built.rows("select id, name, category[1] from nodes order by id") == [
        ("M:1", "one", "biolink:Disease"),
        ("M:2", "unnamed there", "biolink:NamedThing"),
        ("M:4", "leader", "biolink:NamedThing"),
    ]
    assert built.rows("select id, _filter from filtered_nodes") == [("A:3", "strict")]
    assert built.rows("select object, _filter from filtered_edges") == [("A:3", "strict")]

    lenient = build(tmp_path, GENES, mappings=[{kind: service.url if kind == "normalizer" else "babel.txt"}])
    assert lenient.column("select name from nodes where id in ('M:1', 'A:3') order by id") == ["unknown", "ours"]


def test_a_core_name_beats_a_preferred_one(tmp_path):
    built = build(tmp_path, GENES, mappings=[{"babel": "babel.txt", "labels": "prefer"}], core="a")
    assert built.column("select name from nodes where id = 'A:1'") == ["ours"]
