import gzip

import pytest
from building import build, rebuild, write_files
from small_graphs import edge, files_of, mapping, node

from kgmerge_assets.model.errors import DataError

FILES = files_of(
    a_nodes=[node("T:a", name="a"), node("T:b", name="b"), node("G:1")],
    a_edges=[edge("G:1 has_phenotype T:b"), edge("T:a subclass_of T:b")],
) | mapping("T:b OLD:b")
LINES = "OLD:b→rdfs:subClassOf→T:a\nT:b→biolink:subclass_of→T:a\nT:b→rdfs:subClassOf→OLD:b\nT:b→RO:1→X:1\n"
ROWS = [("T:b", "RO:1", "X:1"), ("T:b", "rdfs:subClassOf", "T:a"), ("T:b", "rdfs:subClassOf", "T:b")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.tsv", LINES),
        ("c.csv", "\ufeffs,p,o\r\n" + LINES.replace("→", ",").replace("\n", "\r\n")),
        ("c.tsv.gz", gzip.compress(f"subject_id→predicate_id→object_id\n{LINES}".replace("→", "\t").encode())),
    ],
)
def test_a_file_takes_the_place_of_the_edges_with_its_ids_mapped(tmp_path, name, text):
    built = build(tmp_path, FILES | {name: text}, closure={"file": name})
    assert built.rows("from closure") == ROWS
    assert built.rows("from closure_size") == [("G:1", 2)]
    assert built.column("select has_phenotype_closure from denormalized_nodes where id = 'G:1'") == [
        ["T:a", "T:b", "X:1"]
    ]
    assert f'"{name}"' in built.layout.manifest.read_text().split('"inputs"')[1]


def test_a_changed_file_is_read_again(tmp_path):
    build(tmp_path, FILES | {"c.tsv": LINES}, closure={"file": "c.tsv"})
    write_files(tmp_path, {"c.tsv": "T:a→rdfs:subClassOf→T:a\n"})
    assert rebuild(tmp_path).rows("from closure") == [("T:a", "rdfs:subClassOf", "T:a")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + "T:a→→T:b\n", "c.tsv, line 5: a row of a closure needs a subject, a predicate and an object"),
        ("subject→object→predicate\n" + LINES, "c.tsv: its columns are subject, object, predicate"),
        (LINES * 2, "more than 5 rows"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        build(tmp_path, FILES | {"c.tsv": text}, closure={"file": "c.tsv", "max_rows": 5})


@pytest.mark.parametrize("text", ["T:a→T:b\n", "T:a→rdfs:subClassOf→T:b→T:c\n"])
def test_a_file_without_three_columns_is_refused(tmp_path, text):
    with pytest.raises(DataError, match=r"c\.tsv, line 1"):
        build(tmp_path, FILES | {"c.tsv": text}, closure={"file": "c.tsv"})
