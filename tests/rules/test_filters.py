import pytest
from building import build, rebuild, write_project
from small_graphs import balanced, edge, files_of, node

from kgmerge_assets.model.errors import UsageError

FILES = files_of(
    a_nodes=[
        node("G:1", taxon="human", xref=["X:1", "X:2"]),
        node("G:2", taxon="mouse", deprecated=True),
        node("D:1", "Disease"),
        node("C:1", "SmallMolecule"),
    ],
    b_nodes=[node("G:1", name="from b"), node("P:1", "PhenotypicFeature"), node("P:2", "HomeMade")],
    a_edges=[
        edge("C:1 treats D:1", id="treats", score=0.9, publications=["PMID:1", "PMID:2"]),
        edge("D:1 related_to C:1", id="related", score=0.2),
        edge("G:1 causes D:1", id="causes"),
        edge("G:2 interacts_with G:1", id="interacts"),
        edge("G:1 causes Z:9", id="dangles"),
    ],
    b_edges=[edge("G:1 related_to D:1", id="broad"), edge("P:1 home_made P:2", id="apart")],
)


def removed(built, kind):
    return dict(built.rows(f"select id, _filter from filtered_{kind}"))


@pytest.mark.parametrize(
    ("rule", "nodes", "edges"),
    [
        ({"drop_nodes": {"column": "Taxon", "values": "mouse"}}, "G:2", "interacts"),
        ({"drop_nodes": {"column": "deprecated", "values": True}}, "G:2", "interacts"),
        ({"drop_nodes": {"column": "xref", "values": ["X:2", "X:3"]}}, "G:1", "causes interacts dangles broad"),
        ({"drop_nodes": {"category": "DiseaseOrPhenotypicFeature"}, "exempt": "a"}, "P:1", "apart"),
        ({"drop_nodes": {"category": "DiseaseOrPhenotypicFeature", "descendants": False}}, "", ""),
        ({"drop_nodes": {"category": "HomeMade"}}, "P:2", "apart"),
        ({"drop_nodes": {"category": "Gene"}, "exempt": "b"}, "G:2", "interacts"),
        ({"keep_nodes": {"prefix": ["g", "D:", "C"]}}, "P:1 P:2", "apart"),
        ({"drop_nodes": {"sql": "taxon <> 'human' -- others"}}, "G:2", "interacts"),
        ({"keep_edges": {"source": "a"}}, "", "broad apart"),
        ({"keep_edges": {"sql": "score > 0.5"}, "exempt": "b"}, "", "related causes interacts dangles"),
        ({"drop_edges": {"column": "publications", "values": "PMID:2"}}, "", "treats"),
        ({"drop_edges": {"predicate": "biolink:contributes_to"}}, "", "causes dangles"),
        ({"drop_edges": {"predicate": "related_to", "descendants": False, "source": "a"}}, "", "related"),
        ({"drop_edges": {"predicate": "home_made"}}, "", "apart"),
        ({"drop_edges": {"prefix": "C"}}, "", "treats related"),
        (
            {"drop_patterns": [{"subject": "ChemicalEntity"}, {"predicate": "related_to", "object": "Gene"}]},
            "",
            "treats interacts",
        ),
        ({"drop_less_specific": True}, "", "related broad"),
        ({"drop_less_specific": True, "exempt": "b"}, "", "related"),
        ({"min_component_size": 3}, "P:1 P:2", "apart"),
        ({"min_component_size": 3, "exempt": "b"}, "", ""),
    ],
    ids=str,
)
def test_a_filter_removes_its_rows_and_the_edges_of_its_nodes(tmp_path, rule, nodes, edges):
    built = balanced(tmp_path, FILES, filters=[{"name": "it's"} | rule])
    assert removed(built, "nodes") == dict.fromkeys(nodes.split(), "it's")
    assert removed(built, "edges") == dict.fromkeys(edges.split(), "it's")
    assert built.column("select id from dangling_edges") == ([] if "dangles" in edges else ["dangles"])


def test_a_dropped_source_adds_nothing_to_a_node_that_another_source_has(tmp_path):
    built = balanced(tmp_path, FILES, filters={"name": "no b", "drop_nodes": {"source": "b"}})
    assert built.rows("select name, provided_by from nodes where id = 'G:1'") == [(None, ["a"])]
    assert removed(built, "edges") == {"apart": "no b"}


def test_the_first_filter_that_removes_a_row_is_named(tmp_path):
    filters = [
        {"name": "first", "drop_edges": {"predicate": "treats"}},
        {"name": "second", "drop_nodes": {"prefix": "C"}},
        {"name": "third", "drop_edges": {"prefix": "C"}},
    ]
    assert removed(balanced(tmp_path, FILES, filters=filters), "edges") == {"treats": "first", "related": "second"}


def test_a_whole_graph_filter_sees_what_the_filters_before_it_left(tmp_path):
    small = {"name": "small", "min_component_size": 2}
    cuts = [{"name": "cut", "drop_edges": {"prefix": "C"}}, {"name": "mice", "drop_nodes": {"sql": "taxon = 'mouse'"}}]
    edges = {"treats": "cut", "related": "cut", "interacts": "mice"}

    built = balanced(tmp_path, FILES, filters=[*cuts, small])
    assert (removed(built, "nodes"), removed(built, "edges")) == ({"G:2": "mice", "C:1": "small"}, edges)

    built = balanced(tmp_path, FILES, filters=[small, *cuts], singletons="remove")
    assert (removed(built, "nodes"), removed(built, "edges")) == ({"G:2": "mice"}, edges)
    assert built.column("select id from singleton_nodes") == ["C:1"]


def test_a_denial_is_not_more_specific_than_an_assertion(tmp_path):
    edges = [edge("A:1 treats A:2", negated=True), edge("A:1 related_to A:2")]
    files = files_of(a_nodes=[node("A:1"), node("A:2")], a_edges=edges)
    assert removed(balanced(tmp_path, files, filters={"name": "f", "drop_less_specific": True}), "edges") == {}


def test_a_changed_filter_is_applied_to_a_cached_graph(tmp_path):
    for name, prefix, edges in (
        ("f", "P", ["apart"]),
        ("f", "C", ["treats", "related"]),
        ("g", "C", ["treats", "related"]),
    ):
        built = rebuild(write_project(tmp_path, FILES, filters={"name": name, "drop_nodes": {"prefix": prefix}}))
        assert removed(built, "edges") == dict.fromkeys(edges, name)
        assert set(removed(built, "nodes").values()) == {name}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"drop_nodes": {"column": "taxn", "values": "x"}}, "'f'.*'taxn'.*Did you mean 'taxon'"),
        ({"drop_edges": {"sql": "scor > 1"}}, "'f' has a SQL condition that cannot run"),
        ({"drop_edges": {"sql": "score >"}}, "'f' has a SQL condition that cannot run"),
        ({"drop_edges": {"sql": "subject"}}, "'f' has a SQL condition"),
        ({"drop_edges": {"sql": "cast(subject as integer) > 1"}}, "'f' has a SQL condition that fails on a row"),
        ({"drop_nodes": {"sql": "cast(taxon as integer) > 1"}}, "'f' has a SQL condition that fails on a row"),
        ({"drop_nodes": {"category": "Desease"}}, "'f'.*'Desease'.*Did you mean 'Disease'"),
        ({"keep_edges": {"predicate": "biolink:treets"}}, "Did you mean 'treats'"),
        ({"drop_patterns": {"object": "HomeMad"}}, "Did you mean 'HomeMade'"),
        ({"drop_patterns": {}}, "would match every edge"),
        ({"keep_edges": {"prefix": []}}, "`prefix` is empty"),
        ({"drop_edges": {"source": "c"}}, "'c', which is no source"),
        ({"drop_nodes": {"predicate": "treats"}}, "nodes have no predicate"),
        ({"drop_nodes": {"column": "taxon"}}, "go together"),
        ({}, "exactly one of"),
    ],
    ids=str,
)
def test_a_mistake_in_a_filter_is_explained(tmp_path, rule, message):
    with pytest.raises(UsageError, match=message):
        build(tmp_path, FILES, filters=[{"name": "f"} | rule])
