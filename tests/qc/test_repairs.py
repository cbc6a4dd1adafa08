"""Each suggestion is pasted into the project, and must recover what it promised."""

import pytest
import yaml
from building import REAL


@pytest.fixture
def proven(report):
    def check(files, **settings):
        before = report(files, **settings)
        for repair in before.repairs:
            after = report(files, **settings | yaml.safe_load(repair["setting"]))
            assert before.figures["dangling_edges"] - after.figures["dangling_edges"] == repair["recovered_edges"]
        return [(repair["kind"], repair["recovered_edges"]) for repair in before.repairs]

    return check


def test_a_prefix_synonym_is_found_through_mappings_and_needs_both_ends(proven, tsv):
    files = {
        "a_nodes.tsv": tsv.nodes("D:1", "D:2", "GENE:5", "X:1"),
        "a_edges.tsv": tsv.edges(
            "D:1 ORPHA:8",
            "ORPHA:8 ORPHA:9",
            "ORPHA:8 ORPHA:7",
            "ORPHA:9 http://x.org/gene/5",
            "D:1 http://x.org/gene/5",
            "D:1 Y:1",
        ),
        "m.sssom.tsv": tsv.mappings("D:1 skos:exactMatch Orphanet:8", "D:2 skos:exactMatch Orphanet:9"),
    }
    assert proven(files, prefixes={"Y": "X"}) == [("all_prefixes", 4), ("prefix", 2), ("iri", 1)]


def test_nodes_that_have_the_iris_are_contracted(proven, tsv):
    stem = "http://purl.obolibrary.org/obo/GO_"
    assert proven({"a_nodes.tsv": tsv.nodes(f"{stem}1", f"{stem}2"), "a_edges.tsv": tsv.edges("GO:1 GO:2")}) == [
        ("iri", 1)
    ]


@pytest.mark.parametrize(
    ("known", "missing", "step", "suggested"),
    [
        ("MONDO", "DECIPHER", 1, False),
        ("SRC1", "SRC2", 1, False),
        ("HGNC", "HGNC.FAMILY", 1, False),
        ("OMIM", "MIM", 1, True),
        ("疾患", "חסר", 1, False),
        ("ген_id", "путь_id", 1, False),
        ("болезнь", "болезни", 1, True),
        ("NCBIGene", "Entrez", 7919, True),
    ],
)
def test_numbers_that_match_by_chance_suggest_nothing(proven, tsv, known, missing, step, suggested):
    files = {
        "a_nodes.tsv": tsv.nodes(*(f"{known}:{n * step}" for n in range(40))),
        "a_edges.tsv": tsv.edges(*(f"{known}:0 {missing}:{n * step}" for n in range(10, 30))),
    }
    assert proven(files) == [("prefix", 20)] * suggested


def test_close_matches_are_measured_with_vetoes_and_conflicts(proven, tsv):
    files = {
        "a_nodes.tsv": tsv.nodes("D:1", "D:2"),
        "a_edges.tsv": tsv.edges("D:2 M:a", "D:2 M:b", "D:2 M:c", "D:2 M:d", "D:2 N:e"),
        "m.sssom.tsv": tsv.table(
            "subject_id predicate_id object_id predicate_modifier",
            "D:1 skos:closeMatch M:a",
            "D:1 skos:broadMatch M:b",
            "Z:0 skos:exactMatch M:c",
            "D:1 skos:closeMatch M:c",
            "D:1 skos:closeMatch M:d",
            "D:1 skos:exactMatch M:d Not",
            "M:a skos:exactMatch N:e",
        ),
    }
    assert proven(files) == [("close_matches", 2)]


def test_a_reversed_file_is_found_inside_a_glob(proven, tsv):
    files = {
        "a_nodes.tsv": tsv.nodes("D:1", "D:2"),
        "a_edges.tsv": tsv.edges("D:2 M:a", "D:2 M:b", "D:2 M:c", "D:1 N:x"),
        "m.sssom.tsv": tsv.mappings(*(f"M:{each} skos:exactMatch D:1" for each in "abc")),
        "n.sssom.tsv": tsv.mappings("D:2 skos:exactMatch N:x"),
    }
    assert proven(files, mappings=["*.sssom.tsv"]) == [("reversed", 3)]


def test_reversing_counts_the_edges_that_it_would_lose(proven, tsv):
    files = {
        "a_nodes.tsv": tsv.nodes("D:1", "D:2", "D:3"),
        "a_edges.tsv": tsv.edges("D:3 M:a", "D:3 M:b", "D:3 M:c", "D:3 N:x", "D:3 N:y"),
        "m.sssom.tsv": tsv.mappings(
            *(f"M:{each} skos:exactMatch D:1" for each in "abc"), "D:2 skos:exactMatch N:x", "D:2 skos:exactMatch N:y"
        ),
    }
    assert proven(files) == [("reversed", 1)]


def test_nodes_xrefs_are_suggested_as_mappings(proven, tsv):
    files = {
        "a_nodes.tsv": tsv.table("id xref", "D:1 M:a|M:b", "D:2 M:b|name"),
        "b_nodes.tsv": tsv.table("id xref", "E:1 Q:z"),
        "a_edges.tsv": tsv.edges("E:1 M:a", "M:b M:a", "M:a M:c", "E:1 name"),
    }
    assert proven(files) == [("from_nodes", 2)]


@pytest.mark.skipif(not (REAL / "hpo_mondo").is_dir(), reason="needs the published data")
def test_hpo_mondo_gets_its_two_repairs(report):
    inputs = {"discover": str(REAL / "hpo_mondo/sources"), "mappings": [str(REAL / "hpo_mondo/mappings/*.tsv")]}
    best, orpha, *_ = report({}, **inputs).repairs
    assert orpha["title"] == "Read ORPHA as Orphanet" and 122_000 < orpha["recovered_edges"] < 123_000
    after = report({}, **inputs, **yaml.safe_load(best["setting"])).figures
    assert after["dangling_edges"] == 125_083 - best["recovered_edges"] == 1_496
    assert (after["contradictions"], after["deprecated_ends"]) == (17, 1_010)


def test_copying_to_each_match_is_offered_with_its_true_gain(report, tsv):
    matches = (f"G:{gene} skos:exactMatch P:{protein}" for gene, protein in ("11", "21", "12", "32", "83", "93"))
    files = {
        "a_nodes.tsv": tsv.nodes("G:1", "G:2", "G:3", "D:1"),
        "a_edges.tsv": tsv.edges("P:1 D:1", "D:1 P:2", "P:1 P:2", "P:3 D:1", "P:1 NONE:1", "G:1 D:1"),
        "m.sssom.tsv": tsv.mappings(*matches),
    }
    before = report(files, edge_merge={"key": "triple"})
    [repair] = [repair for repair in before.repairs if repair["kind"] == "ambiguous"]
    after = report(files, edge_merge={"key": "triple"}, **yaml.safe_load(repair["setting"]))
    assert (repair["recovered_edges"], repair["added_edges"]) == (3, 7)
    assert after.figures["edges"] - before.figures["edges"] == 7
    assert [row[-1] for row in before.rows["missing_ids"] if row[0] == "P:1"] == ["ambiguous, P:1 matches G:1, G:2"]
    assert "P:1 matches G:1, G:2" in before.page and "copies" in after.page
