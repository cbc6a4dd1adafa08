import pytest
from building import build
from small_graphs import edge, files_of, node

from kgmerge_assets.model.errors import UsageError

FILES = files_of(
    a_nodes=[node(each) for each in ("T:root", "T:a", "T:b", "T:c", "T:not", "T:part", "G:1", "G:2", "G:alone")],
    a_edges=[
        edge("T:a subclass_of T:root", id="a"),
        edge("T:b subclass_of T:a", id="b"),
        edge("T:c subclass_of T:b", id="c"),
        edge("T:b subclass_of T:c", id="cycle"),
        edge("T:not subclass_of T:a", id="not", negated=True),
        edge("T:part part_of T:a", id="part"),
        edge("G:1 has_phenotype T:c", id="g1"),
        edge("G:2 has_phenotype T:root", id="g2"),
    ],
)


def ids(built, table):
    return set(built.column(f"select id from {table}"))


@pytest.mark.parametrize(
    ("rule", "nodes", "edges"),
    [
        ({"keep_nodes": {"under": "T:a"}}, "T:root T:not T:part G:1 G:2 G:alone", "a not part g1 g2"),
        ({"drop_nodes": {"under": ["T:c", "G:alone"]}}, "T:b T:c G:alone", "b c cycle g1"),
        ({"keep_edges": {"under": "T:b"}}, "", "a not part g2"),
        ({"drop_edges": {"under": "T:a", "predicate": "has_phenotype"}}, "", "g1"),
        ({"min_degree": 2}, "T:not T:part G:1 G:2 G:alone", "not part g1 g2"),
        ({"min_degree": 2, "exempt": "a"}, "", ""),
    ],
)
def test_a_rule_removes_these_rows(tmp_path, rule, nodes, edges):
    built = build(tmp_path, FILES, filters=[{"name": "f", **rule}])
    assert (ids(built, "filtered_nodes"), ids(built, "filtered_edges")) == (set(nodes.split()), set(edges.split()))


def test_under_takes_a_mapped_id_and_one_that_an_earlier_filter_removed(tmp_path):
    mapping = "subject_id→predicate_id→object_id\nT:b→skos:exactMatch→OLD:b\n"
    files = FILES | files_of(b_nodes=[node("OLD:b")]) | {"m.sssom.tsv": mapping}
    rules = [{"name": "genes", "drop_nodes": {"prefix": "G"}}, {"name": "f", "drop_nodes": {"under": ["OLD:b", "G:1"]}}]
    assert ids(build(tmp_path, files, filters=rules), "nodes") == {"T:root", "T:a", "T:not", "T:part"}


def test_under_needs_no_hierarchy_but_a_known_term(tmp_path):
    files = files_of(a_nodes=[node("G:1"), node("G:2"), node("G:3")], a_edges=[edge("G:1 causes G:2")])
    assert ids(build(tmp_path, files, filters=[{"name": "f", "drop_nodes": {"under": "G:3"}}]), "filtered_nodes") == {
        "G:3"
    }
    with pytest.raises(UsageError, match="'G:4' in `under`, but no node or edge has that id"):
        build(tmp_path, files, filters=[{"name": "f", "drop_nodes": {"under": "G:4"}}])


@pytest.mark.parametrize(("key", "removed"), [("all", {"G:1"}), ("none", set())])
def test_rows_that_merge_are_one_edge_of_a_degree(tmp_path, key, removed):
    files = files_of(
        a_nodes=[node("G:1"), node("G:2")],
        a_edges=[edge("G:1 causes G:2"), edge("G:2 causes G:2")],
        b_edges=[edge("G:1 causes G:2")],
    )
    built = build(tmp_path, files, filters=[{"name": "f", "min_degree": 2}], edge_merge={"key": key})
    assert ids(built, "filtered_nodes") == removed
