import duckdb
import pytest
from building import kgmerge, write_project

from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.spelling import Synonyms, decide_spelling


def respelt(ids, prefixes=None, nodes=(), edges=(), mapped=()):
    used = [each.partition(":")[0] for each in ids.split() if ":" in each]
    synonyms = Synonyms.of(prefixes or {})
    spelling = decide_spelling(synonyms, nodes, edges, [*mapped, *used]).for_prefixes(used)
    with duckdb.connect() as connection:
        found = connection.execute(
            f"select {', '.join(spelling.respelt(sql.text(each)) for each in ids.split())}"
        ).fetchone()
    assert list(map(synonyms.folded, found)) == list(map(synonyms.folded, ids.split()))
    return " ".join(found)


def test_the_best_ranked_source_with_nodes_decides_then_edges_then_the_first_mapping():
    nodes, edges = [{"x": 1}, {"lab": 1, "Lab": 2}, {"LAB": 9}], [{"LAB": 99, "ab": 1, "Ab": 2}, {"AB": 9}]
    assert respelt("LAB:d1 ab:1 HP:1", None, nodes, edges, ["aB", "Hp"]) == "Lab:d1 Ab:1 Hp:1"


def test_biolinks_spelling_wins_only_if_a_source_uses_it():
    nodes, edges = [{"mesh": 9, "go": 9, "hp": 9}, {"MESH": 1}], [{"GO": 1}]
    assert respelt("mesh:d1 go:1 HP:1", None, nodes, edges, ["HP"]) == "MESH:d1 GO:1 hp:1"


def test_the_summary_says_what_was_respelt_and_where(tmp_path):
    files = {"a_nodes.tsv": "id\nA:1\n", "b_nodes.tsv": "id\na:2\na:3\n"}
    done = kgmerge("build", "-p", str(write_project(tmp_path, files, prefixes={"unused": "A"})))
    assert "Prefixes respelt: a: as A: (in b).\n" in done.output


def test_a_tie_goes_to_the_first_seen():
    assert respelt("AB:1", nodes=[{"ab": 1}, {"AB": 1}]) == "ab:1"


def test_an_id_without_a_colon_has_no_prefix():
    assert respelt("orpha ORPHA orpha:1", {"ORPHA": "Orphanet"}, [{"": 5}]) == "orpha ORPHA Orphanet:1"


def test_synonyms_chain_in_any_letter_case():
    assert respelt("Orpha:1 ordo:2 ORPHANET:3", {"ORPHA:": "ordo", "ORDO": "Orphanet"}) == (
        "Orphanet:1 Orphanet:2 Orphanet:3"
    )


def test_a_synonym_counts_for_its_target_and_nodes_may_outvote_it():
    assert respelt("OLD:1", {"OLD": "Lab"}, [{"lab": 1, "OLD": 2}]) == "Lab:1"
    assert respelt("OLD:1", {"OLD": "Lab"}, [{"lab": 3, "OLD": 2}]) == "lab:1"


def test_a_synonym_that_changes_only_case_fixes_the_spelling():
    assert respelt("mesh:1 Mesh:2", {"mesh": "MESH"}, [{"mesh": 9}]) == "MESH:1 MESH:2"


def test_the_longest_stem_wins_whatever_the_case_of_the_scheme():
    stems = {"http://o.org/": "OBO", "http://o.org/HP_": "hpo", "hpo": "HP", "urn:x:": "X"}
    ids = "http://o.org/HP_1 HTTP://o.org/GO_1 http://O.org/1 urn:x:1"
    assert respelt(ids, stems) == "HP:1 OBO:GO_1 http://O.org/1 X:1"


def test_the_ids_of_mappings_are_respelt(folder):
    folder.write(nodes="id;HGNC:1;Orphanet:1")
    folder.sssom(m="http://i.org/hgnc/1 x:1;hgnc:2 orpha:1")
    built = folder.build(mappings="m.tsv", prefixes={"ORPHA": "Orphanet", "http://i.org/hgnc/": "HGNC"})
    assert built.pairs == {"x:1": "HGNC:1", "Orphanet:1": "HGNC:2"}


@pytest.mark.parametrize(
    ("prefixes", "words"),
    [({"A": "B", "b": "a"}, "circle"), ({"A": "B", "a": "C"}, "twice"), ({"HP": "http://o.org/HP_"}, "plain prefix")],
)
def test_synonyms_that_cannot_hold_are_refused(folder, prefixes, words):
    with pytest.raises(UsageError, match=words):
        folder.build(prefixes=prefixes)
