import random

import duckdb
import numpy as np
import pytest
from building import build, query_database, rebuild, write_files
from hierarchies import assert_naive_tables, files_for, naive_closure, parquet_tables, random_hierarchy
from hypothesis import given, settings
from hypothesis import strategies as st
from small_graphs import edge, files_of, node

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.rules.hierarchy import closure_rows, triples
from kgmerge_assets.rules.hierarchy.transitive import closure_of
from kgmerge_assets.system import arrays

BOTH = ["subclass_of", "part_of"]
NO_EXPORTS = {"formats": []}
FILES = files_of(
    terms_nodes=[node(f"T:{each}", "PhenotypicFeature", name=each) for each in ("root", "a", "b")],
    terms_edges=[edge("T:a subclass_of T:root"), edge("T:b subclass_of T:a")],
    genes_nodes=[node("G:1", name="one", in_taxon="NCBITaxon:9606"), node("G:2", name="two", namespace="own")],
    genes_edges=[
        edge("G:1 has_phenotype T:a", id="plain", publications=["PMID:1", "PMID:2"], has_evidence=["ECO:1"]),
        edge("G:2 has_phenotype T:b", id="not", negated=True, onset_qualifier="T:a", qualifiers=["T:b", "G:1", "X:1"]),
    ],
)


def steps_of(pairs, size, parts=()):
    """Numbered terms as `Triples`."""
    a, b = np.array([*pairs, *((a, b + size) for a, b in parts)], int).reshape(-1, 2).T
    ids = arrays.texts([f"T:{each:06}" for each in range(size)])
    return triples.Triples(ids, ["biolink:subclass_of", "biolink:part_of"], triples.matrix_of(a, b, (size, 2 * size)))


PAIRS = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), max_size=14)


@given(PAIRS, PAIRS, st.sampled_from([BOTH, ["part_of"], ["subclass_of"]]))
@settings(max_examples=150)
def test_the_closure_is_that_of_a_naive_walk(is_a, part_of, predicates):
    edges = [
        edge(f"T:{a:06} {name} T:{b:06}") for name, each in zip(BOTH, (is_a, part_of), strict=True) for a, b in each
    ]
    expected = naive_closure(edges, predicates)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(triples, "CHUNK_ENTRIES", 5)
        found = closure_of(steps_of(is_a, 9, part_of), predicates, 1000)
    assert [tuple(row.values()) for rows in closure_rows.triple_rows(found) for row in rows.to_pylist()] == expected
    if predicates != ["part_of"] and len(expected) > 1:
        closure_of(steps_of(is_a, 9, part_of), predicates, len(expected))
        with pytest.raises(DataError, match="would have more than"):
            closure_of(steps_of(is_a, 9, part_of), predicates, len(expected) - 1)


@pytest.mark.parametrize(("seed", "predicates"), [(0, ["subclass_of"]), (5, BOTH), (7, BOTH), (9, ["part_of"])])
def test_all_tables_are_those_of_a_naive_walk(tmp_path, monkeypatch, seed, predicates):
    monkeypatch.setattr(triples, "CHUNK_ENTRIES", 20)
    nodes, edges = random_hierarchy(seed)
    built = build(tmp_path, files_for(nodes, edges), closure={"predicates": predicates}, exports=NO_EXPORTS)
    with duckdb.connect(str(built.layout.database), read_only=True) as database:
        assert_naive_tables(database, nodes, edges, predicates)


def test_a_release_of_parquet_tables_has_them_too(tmp_path):
    nodes, edges = random_hierarchy(5)
    built = build(tmp_path, files_for(nodes, edges), closure=True, exports=NO_EXPORTS | {"database": False})
    assert_naive_tables(parquet_tables(built), nodes, edges, ["subclass_of"])


def test_a_graph_without_a_hierarchy_has_empty_tables(tmp_path):
    nodes, edges = [node("G:1"), node("G:2")], [edge("G:1 causes G:2", id="e")]
    built = build(tmp_path, files_of(a_nodes=nodes, a_edges=edges), closure={"predicates": BOTH})
    with duckdb.connect(str(built.layout.database), read_only=True) as database:
        assert_naive_tables(database, nodes, edges, BOTH)


def test_a_closure_of_many_row_groups_is_stored_in_order(tmp_path):
    chain = [edge(f"T:{each + 1} subclass_of T:{each}") for each in range(800)]
    built = build(tmp_path, files_of(a_edges=chain), closure=True, dangling="keep", exports=NO_EXPORTS)
    ranked = "select rowid + 1 as stored, row_number() over (order by subject_id, object_id) as sorted from closure"
    assert built.rows(f"select count(*), bool_and(stored = sorted) from ({ranked})") == [(801 * 802 // 2, True)]


def _random_steps(size):
    chance = random.Random(1)
    return [(chance.randrange(size), chance.randrange(size)) for _ in range(3 * size)]


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (
            lambda: _random_steps(40_001),
            r"Cycles make 3\d,\d+ terms each other's ancestors, such as (T:\d+) -> .* \1\.",
        ),
        (
            lambda: [*((each, 0) for each in range(1, 20_001)), *((0, each) for each in range(20_001, 40_001))],
            "The term T:000000 alone has at least 20,001 ancestors",
        ),
    ],
)
def test_too_large_a_closure_is_refused_with_its_cause(pairs, cause):
    with pytest.raises(DataError, match=f"more than 250,000,000 rows. {cause}"):
        closure_of(steps_of(pairs(), 40_001), ["subclass_of"], 250_000_000)


def test_the_denormalized_columns(tmp_path):
    fields = {"edge_fields": ["subject", "object", "qualifiers"], "label_fields": "onset_qualifier"}
    built = build(tmp_path, FILES, closure=fields)
    assert built.rows("select count(*) from denormalized_edges") == [(4,)]
    own = "evidence_count, grouping_key, subject_namespace, subject_taxon, subject_taxon_label, object_category"
    assert built.rows(f"select {own} from denormalized_edges where id in ('plain', 'not') order by subject") == [
        (3, "G:1||biolink:has_phenotype|T:a", "G", ["NCBITaxon:9606"], None, ["biolink:PhenotypicFeature"]),
        (0, "G:2|NOT|biolink:has_phenotype|T:b", "own", None, None, ["biolink:PhenotypicFeature"]),
    ]
    more = "onset_qualifier_label, qualifiers_label, qualifiers_namespace, qualifiers_category, qualifiers_closure"
    assert built.rows(f"select {more} from denormalized_edges where id = 'not'") == [
        ("a", ["b", "one"], ["G", "T"], ["biolink:Gene", "biolink:PhenotypicFeature"], ["G:1", "T:a", "T:b", "T:root"])
    ]
    assert "onset_qualifier_closure" not in built.column("describe denormalized_edges")
    assert "evidence_count" not in built.column("describe edges")
    with pytest.raises(UsageError, match=r"`closure.label_fields` names the column 'onset_qualifer'.*onset_qualifier"):
        build(tmp_path, FILES, closure={"label_fields": "onset_qualifer"})


def test_an_edition_may_lack_a_field_and_a_term_that_the_project_names(tmp_path):
    built = build(
        tmp_path,
        FILES,
        closure={"edge_fields": ["subject", "onset_qualifier"]},
        filters=[{"name": "f", "drop_nodes": {"under": "G:1"}}],
        editions={"terms": {"exclude_sources": "genes"}},
    )
    query = "select subject_closure, onset_qualifier_closure from denormalized_edges order by subject"
    assert query_database(built.folder / "editions/terms/terms.duckdb", query) == [
        (["T:a", "T:root"], None),
        (["T:a", "T:b", "T:root"], None),
    ]


def test_only_what_a_change_concerns_is_made_again(tmp_path):
    costly = {"closure", "information_content", "closure_size", "term_lists", "node_field_lists"}

    def remade(**tables):
        write_files(tmp_path, files_of(**tables))
        built = rebuild(tmp_path)
        return built, {stage for stage, _ in built.rebuilt} & costly

    build(tmp_path, FILES, closure=True, exports=NO_EXPORTS)
    assert remade(more_edges=[edge("G:1 interacts_with G:2")])[1] == set()
    built, stages = remade(more_edges=[edge("G:2 has_phenotype T:root")])
    assert stages == {"closure_size", "node_field_lists"}
    assert built.rows("from closure_size") == [("G:1", 2), ("G:2", 1)]
    built, stages = remade(terms_nodes=[node(f"T:{each}", name=each.upper()) for each in ("root", "a", "b")])
    assert stages == {"term_lists", "node_field_lists"}
    assert built.column("select object_closure_label from denormalized_edges where id = 'plain'") == [["A", "ROOT"]]
    built = build(tmp_path, {}, exports=NO_EXPORTS)
    assert not [name for name in built.column("show tables") if "closure" in name or "denormalized" in name]
