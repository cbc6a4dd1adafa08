"""Looking a node up by its name, and its neighbours."""

import json

import pytest
from building import build, kgmerge

from kgmerge_assets import KgmergeError, open_release

FILES = {
    "a_nodes.tsv": """id→name→synonym→deprecated
A:1→other→tp53|it's 5%→
A:2→TP53→→true
G:1→TP53→P53→
G:2→Tp53→→
G:3→TP53 binding→→
D:1→Li Fraumeni syndrome→→
""",
    "a_edges.tsv": """subject→predicate→object→negated
G:1→biolink:causes→D:1→
G:1→biolink:causes→A:1→true
G:2→biolink:affects→G:1→
""",
    "b_edges.tsv": "subject→predicate→object\nG:1→biolink:causes→D:1\n",
    "m.sssom.tsv": "subject_id→object_id\nG:1→UniProtKB:P04637\n",
}
SOURCES = {"a": {"nodes": "a_nodes.tsv", "edges": "a_edges.tsv"}, "b": {"edges": "b_edges.tsv"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("names"), FILES, sources=SOURCES).folder


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("TP53", ["G:1", "G:2", "A:2", "A:1"]),
        ("Tp53", ["G:2", "G:1", "A:2", "A:1"]),
        ("p53", ["G:1"]),
        ("uniprotkb:p04637", ["G:1"]),
        ("IT'S 5%", ["A:1"]),
        ("TP5", []),
    ],
)
def test_whole_names_synonyms_and_ids_are_found_best_first(folder, text, ids):
    with open_release(folder) as release:
        assert release.find(text)["id"].tolist() == ids


def test_explain_lists_the_matches_and_tells_of_the_best(folder):
    output = kgmerge("explain", "tp53", "--db", folder).output
    assert "best first" in output and "Node G:1 (TP53) is in the graph." in output
    assert "As the subject of biolink:causes:\n  D:1 (Li Fraumeni syndrome)  [a, b]" in output
    assert "As the subject of negated biolink:causes:\n  A:1 (other)  [a]" in output
    # Three words could also be a triple.
    told = json.loads(kgmerge("explain", "li fraumeni syndrome", "--db", folder, "--json").stdout)
    assert [match["id"] for match in told["matches"]] == [node["id"] for node in told["nodes"]] == ["D:1"]


def test_neighbours_have_names_and_the_sources_of_all_merged_rows(folder):
    with open_release(folder) as release:
        for node in ("G:1", "UniProtKB:P04637", "p53"):
            assert release.neighbours(node).values.tolist() == [
                ["biolink:affects", "in", False, "G:2", "Tp53", ["a"]],
                ["biolink:causes", "out", False, "D:1", "Li Fraumeni syndrome", ["a", "b"]],
                ["biolink:causes", "out", True, "A:1", "other", ["a"]],
            ]
        assert release.neighbours("Tp53")["id"].tolist() == ["G:1"]
        assert release.neighbours("G:3").empty
        for node, message in (("tp53", "stands for 3 nodes"), ("nothing", "is no node")):
            with pytest.raises(KgmergeError, match=message):
                release.neighbours(node)
