import pytest
from building import build, kgmerge, write_project
from small_graphs import balanced, edge, files_of, mapping, node

NODES = [node("A:1"), node("A:2"), node("A:3")]
CLAIM = "A:1 affects A:2"
CLAIMS = [
    edge(CLAIM, id="1", primary_knowledge_source="infores:a", note="x", publications=["P:1"]),
    edge(CLAIM, id="2", primary_knowledge_source="infores:a", note="x", publications=["P:2"]),
    edge(CLAIM, id="3", primary_knowledge_source="infores:a", note="y"),
    edge(CLAIM, id="4", primary_knowledge_source="infores:a", note="y", agent_type="manual_agent"),
    edge(CLAIM, id="5", primary_knowledge_source="infores:b"),
    edge(CLAIM, id="6", primary_knowledge_source="infores:a", object_direction_qualifier="increased"),
    edge(CLAIM, id="7", primary_knowledge_source="infores:a", negated=True),
]


def merged(folder, edges, **settings):
    return balanced(folder, files_of(a_nodes=NODES, a_edges=edges), **settings)


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        ({}, "134567"),
        ({"ignore": "Note"}, "14567"),
        ({"key": "statement"}, "1567"),
        ({"key": "statement", "ignore": "primary_knowledge_source"}, "167"),
        ({"key": "triple"}, "17"),
        ({"key": "none"}, "1234567"),
    ],
    ids=str,
)
def test_the_key_decides_which_edges_merge(tmp_path, setting, kept):
    built = merged(tmp_path, CLAIMS, edge_merge=setting)
    assert built.column("select id from edges order by id") == list(kept)
    publications = ["P:1"] if "2" in kept else ["P:1", "P:2"]
    assert built.rows("select note, publications from edges where id = '1'") == [("x", publications)]


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_triple_lists_all_its_sources_and_keeps_only_shared_qualifiers(tmp_path, symmetric):
    built = merged(tmp_path, CLAIMS[::-1], edge_merge={"key": "triple"}, biolink={"merge_symmetric": symmetric})
    assert built.rows("select id, primary_knowledge_sources, object_direction_qualifier from edges order by id") == [
        ("6", ["infores:a", "infores:b"], None),
        ("7", ["infores:a"], None),
    ]


def test_a_derived_id_depends_on_the_edge_alone(tmp_path):
    mine = edge(CLAIM, note="x")
    alone = merged(tmp_path / "alone", [mine]).column("select id from edges")
    others = [edge("A:2 affects A:3", NOTE="y", score=1, qualifiers=["Q:1"], publications=["P:1"])]
    built = balanced(tmp_path / "among", files_of(a_nodes=NODES, a_edges=others, b_edges=[mine, mine]))
    assert built.column("select id from edges where subject = 'A:1'") == alone
    assert alone[0].startswith("urn:uuid:")


def test_an_outranked_id_is_kept_as_the_original(tmp_path):
    built = merged(tmp_path, [edge(CLAIM, id="e"), edge("A:2 affects A:3", id="e")])
    assert built.rows("select id = 'e', original_id from edges order by subject") == [(True, None), (False, "e")]


@pytest.mark.parametrize("key", ["all", "none"])
def test_ids_stay_unique_when_an_earlier_export_is_a_source(tmp_path, key):
    settings = {"edge_merge": {"key": key}, "exports": {"formats": "jsonl"}}
    edges = [edge(CLAIM), edge(CLAIM)]
    export = (merged(tmp_path / "old", edges, **settings).folder / "g_edges.jsonl").read_text()
    files = files_of(a_nodes=NODES, a_edges=edges) | {
        "b_edges.jsonl": export,
        "c_edges.jsonl": export.replace("A:2", "A:3"),
    }
    built = balanced(tmp_path / "new", files, **settings)
    count = 2 if key == "all" else 6
    assert built.rows("select count(*), count(distinct id) from edges") == [(count, count)]


def test_an_inverse_edge_turns_with_its_qualifiers_and_former_ids(tmp_path):
    edges = [
        edge("B:2 affected_by A:1", subject_aspect_qualifier="activity", qualified_predicate="biolink:caused_by"),
        edge(CLAIM, object_aspect_qualifier="activity", qualified_predicate="biolink:causes"),
    ]
    files = files_of(a_nodes=NODES, a_edges=edges[:1], b_edges=edges[1:]) | mapping("A:2 B:2")
    built = balanced(tmp_path, files, biolink={"canonical_predicates": True})
    assert built.rows("select subject, predicate, object from edges") == [("A:1", "biolink:affects", "A:2")]
    assert built.rows("select original_subject, original_predicate, original_object from edges") == [
        ("B:2", "biolink:affected_by", "A:1")
    ]
    assert built.rows("select subject_aspect_qualifier, object_aspect_qualifier, qualified_predicate from edges") == [
        (None, "activity", "biolink:causes")
    ]


def test_only_symmetric_edges_merge_in_either_direction(tmp_path):
    edges = [
        edge("A:2 interacts_with A:1", id="1", subject_aspect_qualifier="activity", subject_tags=["two"]),
        edge("A:1 interacts_with A:2", id="2", object_aspect_qualifier="activity", object_tags=["second"]),
        edge("A:1 interacts_with A:2", id="3", subject_aspect_qualifier="activity"),
        edge("A:1 affects A:2", id="4"),
        edge("A:2 affects A:1", id="5"),
    ]
    built = merged(
        tmp_path, edges, biolink={"merge_symmetric": True}, edge_merge={"ignore": ["subject_tags", "object_tags"]}
    )
    assert built.column("select id from edges order by id") == list("1345")
    assert built.rows(
        "select subject, subject_tags, object_tags, object_aspect_qualifier from edges where id = '1'"
    ) == [("A:2", ["two", "second"], None, None)]


def test_a_misspelt_column_in_the_settings_is_pointed_out(tmp_path):
    files = {"a_nodes.tsv": "id\nA:1\n", "a_edges.tsv": "subject→predicate→object→score\nA:1→biolink:affects→A:1→1\n"}
    done = kgmerge("build", write_project(tmp_path, files, edge_merge={"ignore": "scor"}))
    assert "'scor', which no source has. Did you mean 'score'?" in done.output


def test_merging_in_rounds_gives_the_same_edges(tmp_path, monkeypatch):
    rows = "".join(f"A:1→biolink:affects→A:{n % 5}→PMID:{n}\n" for n in range(20))
    files = {"a_edges.tsv": f"subject→predicate→object→publications\n{rows}"}
    monkeypatch.setattr("kgmerge_assets.graph.merge_candidates._ROWS_PER_ROUND", 7)
    built = build(tmp_path, files, dangling="keep")
    assert built.rows("select object, publications from edges order by 1") == [
        (f"A:{first}", [f"PMID:{n}" for n in range(first, 20, 5)]) for first in range(5)
    ]
