"""Identity without a service: nodes' own columns, and Babel files."""

import gzip
import json
from pathlib import Path

import pytest

from kgmerge_assets.model.errors import DataError, UsageError

RECORDED = Path(__file__).parents[4] / "shared" / "real" / "nodenorm"


def test_listed_ids_count_only_on_request_and_only_as_curies_or_iris(folder):
    folder.write(nodes="id same_as equivalent_identifiers;A:1 aspirin|12|B:1|12:30|http://x.org/1 A:1|C:1")
    assert folder.build().pairs == {}
    assert folder.build(mappings={"from_nodes": True}).pairs == dict.fromkeys(["B:1", "C:1", "http://x.org/1"], "A:1")
    assert folder.build(mappings={"from_nodes": "equivalent_identifiers"}).mappings == [
        ("C:1", "A:1", "A:1", "equivalent_identifiers", "nodes.tsv", 2)
    ]


def test_nodes_that_list_each_other_or_one_id_join_without_conflict(folder):
    folder.write(nodes="id same_as;A:1 B:1|C:1;B:1 A:1|C:1;D:1 X:1;E:1 X:1")
    built = folder.build(mappings={"from_nodes": "same_as"})
    assert (built.pairs, built.conflicts) == ({"B:1": "A:1", "C:1": "A:1", "X:1": "D:1", "E:1": "D:1"}, [])


def test_a_core_node_takes_over_the_group_of_an_id_that_it_lists(folder):
    folder.write(nodes="id same_as;A:1 Z:1", ours="id same_as;EC:1 B:1")
    folder.sssom(m="A:1 B:1")
    built = folder.build(
        sources={"main": {"nodes": "nodes.tsv"}, "ours": {"nodes": "ours.tsv"}},
        mappings=["m.tsv", {"from_nodes": {"sources": "ours"}}],
        core="ours",
    )
    assert built.pairs == {"A:1": "EC:1", "B:1": "EC:1"}


def test_a_column_that_no_node_has_is_a_mistake(folder):
    folder.write(nodes="id same_as;A:1 B:1")
    with pytest.raises(UsageError, match="Did you mean 'same_as'"):
        folder.build(mappings={"from_nodes": "sameas"})


def clique(kind, name, *ids):
    return json.dumps({"type": f"biolink:{kind}", "identifiers": [{"i": each} for each in ids], "preferred_name": name})


@pytest.fixture
def babel(folder):
    genes = [
        clique("Gene", "g1", "G:1", "H:1", "U:1"),
        "",
        clique("Gene", "g2", "G:2", "H:2"),
        clique("Gene", "g3", "G:3"),
    ]
    (folder.path / "Gene.txt").write_text("\n".join(genes))
    (folder.path / "Protein.txt.gz").write_bytes(gzip.compress(clique("Protein", "p2", "P:2", "PR:2").encode()))
    (folder.path / "Conflation.txt").write_text('["G:2", "P:2", "P:9"]\n["G:3", "P:3"]\n')
    folder.write(nodes="id;u:1", edges="subject predicate object;u:1 p PR:2")
    return folder


def test_babel_keeps_only_what_touches_the_graph(babel):
    built = babel.build(mappings={"babel": ["Gene.txt", "Protein.txt.gz"]})
    assert built.mappings == [
        ("PR:2", "P:2", "P:2", None, "Protein.txt.gz", 1),
        ("u:1", "G:1", "G:1", None, "Gene.txt", 1),
    ]
    assert built.labels == [("G:1", "g1", "biolink:Gene"), ("P:2", "p2", "biolink:Protein")]
    assert [(each.path, each.rows) for each in built.summary.inputs] == [("Gene.txt", 3), ("Protein.txt.gz", 1)]


def test_a_conflation_leader_that_the_graph_lacks_still_gets_its_name(babel):
    built = babel.build(mappings={"babel": "*.txt*"})
    assert built.pairs == {"u:1": "G:1", "PR:2": "G:2", "P:2": "G:2"}
    assert built.labels == [("G:1", "g1", "biolink:Gene"), ("G:2", "g2", "biolink:Gene")]


def test_a_preferred_prefix_may_lead_though_the_graph_lacks_it(babel):
    built = babel.build(mappings={"babel": "Gene.txt"}, leaders={"prefixes": "H"})
    assert (built.pairs, built.labels) == ({"u:1": "H:1", "G:1": "H:1"}, [("H:1", "g1", "biolink:Gene")])


def test_babel_is_not_read_again_for_the_same_ids(babel):
    babel.build(mappings={"babel": "Gene.txt"})
    babel.write(edges="subject predicate object;PR:2 q u:1")
    assert babel.build(mappings={"babel": "Gene.txt"}).reused


@pytest.mark.parametrize(
    "line", ['{"identifiers": [', '{"id": "A:1"}', "[1, 2]", "7", '{"identifiers": [{"i": "A:1", "l": 5}]}']
)
def test_a_broken_babel_line_is_named(folder, line):
    (folder.path / "Gene.txt").write_text(f"{clique('Gene', 'g', 'G:1')}\n{line}\n")
    with pytest.raises(DataError, match=r"Gene\.txt, line 2: "):
        folder.build(mappings={"babel": "Gene.txt"})


def test_a_truncated_babel_file_fails(babel):
    file = babel.path / "Protein.txt.gz"
    file.write_bytes(file.read_bytes()[:-12])
    with pytest.raises(DataError, match=r"Protein\.txt\.gz is damaged"):
        babel.build(mappings={"babel": file.name})


@pytest.mark.skipif(not RECORDED.exists(), reason="needs the published data")
def test_published_babel_lines_are_read(folder):
    folder.write(nodes="id;HGNC:1771;UniProtKB:P24941;NCIT:C126110")
    built = folder.build(mappings={"babel": str(RECORDED / "babel_*.jsonl")})
    assert built.pairs == {
        "HGNC:1771": "NCBIGene:1017",
        "UniProtKB:P24941": "NCBIGene:1017",
        "NCIT:C126110": "UMLS:C4288892",
    }
    assert ("NCBIGene:1017", "CDK2", "biolink:Gene") in built.labels
