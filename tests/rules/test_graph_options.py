import pytest
from small_graphs import balanced, edge, files_of, mapping, node

from kgmerge_assets.model.errors import UsageError

KEPT_DANGLING = files_of(
    a_nodes=[node("A:1"), node("A:2")],
    b_edges=[edge("A:1 affects Z:1"), edge("Z:2 affects Z:1")],
    c_edges=[edge("Z:3 affects Z:1"), edge("Z:4 treats Z:1")],
)
NO_TREATS = {"name": "f", "drop_edges": {"predicate": "treats"}}
WHOLE_GRAPH = {
    "singletons": "remove",
    "id_columns": "xref",
    "edge_merge": {"key": "triple"},
    "biolink": {"specific_category_first": True, "canonical_predicates": True, "merge_symmetric": True},
    "filters": [{"name": "broad", "drop_less_specific": True}, {"name": "small", "min_component_size": 1}],
    "exports": {"formats": ["tsv", "jsonl", "parquet", "neo4j", "nt", "meta_kg"]},
}


def test_each_missing_end_of_a_kept_edge_gets_one_placeholder(tmp_path):
    built = balanced(tmp_path, KEPT_DANGLING, dangling="placeholders", filters=NO_TREATS, singletons="remove")
    assert built.rows("select id, category, provided_by from nodes order by id") == [
        ("A:1", ["biolink:Gene"], ["a"]),
        ("Z:1", ["biolink:NamedThing"], ["b"]),
        ("Z:2", ["biolink:NamedThing"], ["b"]),
        ("Z:3", ["biolink:NamedThing"], ["c"]),
    ]
    assert built.column("select id from singleton_nodes") == ["A:2"]
    assert built.rows("select (select count(*) from edges), (select count(*) from dangling_edges)") == [(3, 0)]


def test_by_request_dangling_edges_stay_and_by_default_singletons_do(tmp_path):
    built = balanced(tmp_path, KEPT_DANGLING, dangling="keep")
    assert built.column("select id from nodes order by id") == ["A:1", "A:2"]
    assert built.column("select count(*) from edges") == [4]


def test_id_columns_are_mapped_only_while_they_are_named(tmp_path):
    files = mapping("A:1 B:1") | files_of(
        a_nodes=[node("A:1", xref=["C:1", "B:1", "A:1"], parent="B:1", other="B:1"), node("A:2")],
        a_edges=[
            edge("A:1 affects A:2", disease_context_qualifier=each, via=["b:1", "C:1"]) for each in ("B:1", "A:1")
        ],
    )
    assert balanced(tmp_path, files).column("select count(*) from edges") == [2]
    built = balanced(tmp_path, files, id_columns=["xref", "Parent", "disease_context_qualifier", "via"])
    assert built.rows("select xref, parent, other from nodes order by id") == [
        (["C:1", "A:1"], "A:1", "B:1"),
        (None,) * 3,
    ]
    assert built.rows("select disease_context_qualifier, via from edges") == [("A:1", ["A:1", "C:1"])]


def test_id_columns_follow_synonyms_and_stems_that_no_node_uses(tmp_path):
    files = files_of(a_nodes=[node("A:1", xref=["orpha:1", "http://x.org/2", "http://y.org/3", "a:4", "plain"])])
    built = balanced(tmp_path, files, id_columns="xref", prefixes={"ORPHA": "Orphanet", "http://x.org/": "X"})
    assert built.column("select xref from nodes") == [["Orphanet:1", "X:2", "http://y.org/3", "A:4", "plain"]]


def test_the_ends_of_edges_are_no_id_columns(tmp_path):
    with pytest.raises(UsageError, match="always mapped"):
        balanced(tmp_path, KEPT_DANGLING, id_columns="subject")


def test_the_most_specific_category_comes_first(tmp_path):
    given = ["own:Kind", "biolink:GeneOrGeneProduct", "biolink:NamedThing", "biolink:Gene"]
    files = files_of(a_nodes=[{"id": "A:1", "category": given}])
    built = balanced(tmp_path, files, biolink={"specific_category_first": True})
    assert built.column("select category from nodes") == [given[::-1]]


def test_a_core_source_gives_the_id_the_name_and_the_category(tmp_path):
    files = mapping("A:1 B:1") | files_of(
        a_nodes=[node("A:1", name="first", description="kept"), node("B:1", name="also")],
        b_nodes=[node("B:1", "Drug", name="core")],
    )
    built = balanced(tmp_path, files, core="b")
    assert built.rows("select id, name, category, description from nodes") == [
        ("B:1", "core", ["biolink:Drug"], "kept")
    ]


def test_a_single_valued_column_keeps_its_first_item(tmp_path):
    files = files_of(
        a_nodes=[node("A:1", xref=["X:1", "X:2"])],
        b_nodes=[node("A:1", "Drug", xref=["X:3"])],
        b_edges=[edge("A:1 affects Z:1")],
    )
    built = balanced(tmp_path, files, single_valued=["category", "xref", "provided_by"], dangling="placeholders")
    assert built.rows("select category, xref, provided_by from nodes order by id") == [
        ("biolink:Gene", "X:1", "a"),
        ("biolink:NamedThing", None, "b"),
    ]


HEADERS = {"h_nodes.tsv": "id→category→name\n", "h_edges.tsv": "subject→predicate→object\n"}


@pytest.mark.parametrize("options", [{}, WHOLE_GRAPH], ids=["defaults", "options"])
@pytest.mark.parametrize(
    ("files", "dangling", "nodes", "edges"),
    [
        (files_of(a_nodes=[node("A:1")]), "prune", 1, 0),
        (files_of(a_edges=[edge("A:1 affects A:2")]), "keep", 0, 1),
        (files_of(a_edges=[edge("A:1 affects A:2")]), "placeholders", 2, 1),
        (HEADERS, "prune", 0, 0),
    ],
    ids=["no edges", "no nodes", "only placeholders", "only headers"],
)
def test_a_graph_may_lack_nodes_or_edges(tmp_path, files, dangling, nodes, edges, options):
    built = balanced(tmp_path, files, dangling=dangling, **options)
    assert built.column("select count(*) from (select id from nodes union all select id from singleton_nodes)") == [
        nodes
    ]
    assert built.column("select count(*) from edges") == [edges]


def test_columns_that_differ_in_case_or_type_are_one_column(tmp_path):
    one, other = {"Size": 1, "tag": "x", "flag": True}, {"size": 1.5, "TAG": ["y"], "Flag": "maybe"}
    files = files_of(
        a_nodes=[node("A:1", **one)],
        b_nodes=[node("A:1", **other), node("A:2", **other)],
        a_edges=[edge("A:1 affects A:2", **one)],
        b_edges=[edge("A:1 affects A:2", **other), edge("A:1 affects A:2", size=1, TAG=["x"], Flag="true")],
    )
    built = balanced(tmp_path, files)
    for kind, tags in {"nodes": ["x", "y"], "edges": ["x"]}.items():
        assert built.rows(f"select size, tag, flag from {kind} order by size") == [
            (1.0, tags, "true"),
            (1.5, ["y"], "maybe"),
        ]
