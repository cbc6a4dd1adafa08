import csv
import json
import os
import subprocess
from urllib.parse import unquote

import duckdb
import pyoxigraph
import pytest
import rdflib
from building import build
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import RDF, RDFS, Literal, Namespace, URIRef

from kgmerge_assets.model import sql
from kgmerge_assets.write import iris

BIOLINK = Namespace("https://w3id.org/biolink/vocab/")
UNKNOWN = "https://www.example.org/UNKNOWN/"
ODD = 'a "b", c;d|e\\n \\u0041 \\" \r\n\t\x00\x0b\x85\u2028é😀> .'
ODD_ID = 'X:a b<>"{}|^`\\[%z\u00a0é'
NODES = [
    {"id": "HGNC:1", "category": ["biolink:Gene", "biolink:NamedThing"], "name": ODD, "synonym": [ODD, "x"]},
    {
        "id": ODD_ID,
        "category": ["biolink:Disease", "odd category"],
        'a "b" (c), d:int[]x': "v",
        "n": 3,
        "span": [1.5, 2],
    },
    {"id": "MINE:1", "category": ["biolink:Disease"], "http://example.org/p": "v", "deep": {"a": "\n"}},
    {"id": "http://example.org/a%20b", "category": ["biolink:Disease"]},
    {"id": "old:1"},
    {"id": "bare"},
]
EDGES = [
    {"id": "uuid:1", "subject": "HGNC:1", "predicate": "biolink:affects", "object": ODD_ID, "sex_qualifier": "PATO:1"},
    {"id": "e 2", "subject": "HGNC:1", "predicate": "biolink:affects", "object": "MINE:1", "negated": True},
    {"subject": "bare", "predicate": "RO:1", "object": "old:1", "publications": ["P:1", "P:2"]},
]
FILES = {
    "a_nodes.jsonl": "\n".join(map(json.dumps, NODES)),
    "a_edges.jsonl": "\n".join(map(json.dumps, EDGES)),
    "b_nodes.tsv": "id→span:float[]\nbare→-inf\n",
    "m.sssom.tsv": "#curie_map:\n#  NEW: http://example.org/new/\nsubject_id→object_id\nNEW:1→old:1\n",
}
NAME = "it's $(x), a=b"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    settings = {"exports": {"formats": ["neo4j", "nt", "meta_kg"]}, "prefixes": {"http://example.org/mine/": "MINE"}}
    return build(tmp_path_factory.mktemp("formats"), FILES, name=NAME, **settings).folder


@pytest.fixture(scope="module")
def triples(folder):
    graph = rdflib.Graph()
    for kind in ("nodes", "edges"):
        graph.parse(data=(folder / f"{NAME}_{kind}.nt").read_bytes(), format="nt")
    return graph


def table(folder, kind):
    with (folder / f"{NAME}_{kind}.csv").open(newline="") as file:
        head, *rows = csv.reader(file, strict=True)
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_neo4j_files_carry_every_value_under_a_typed_header(folder):
    gene, disease, *_, bare = table(folder, "nodes")
    assert (gene["id:ID"], gene["name:string"], gene["synonym:string[]"].split("\x1f")) == ("HGNC:1", ODD, [ODD, "x"])
    assert gene[":LABEL"] == gene["category:string[]"] == "biolink:Gene\x1fbiolink:NamedThing"
    assert (disease["n:long"], disease["span:double[]"], bare["span:double[]"]) == ("3", "1.5\x1f2", "-Infinity")
    assert disease['a "b" _c_, d:int__x:string'] == "v"
    first, second, _ = table(folder, "edges")
    assert [first[role] for role in (":START_ID", ":TYPE", ":END_ID")] == ["HGNC:1", "biolink:affects", ODD_ID]
    assert second["negated:boolean"] == "true"


def test_each_category_gets_indexes_on_id_and_name(folder):
    statements = (folder / f"{NAME}_neo4j_indexes.cypher").read_text().splitlines()
    labels = {label for node in table(folder, "nodes") for label in node[":LABEL"].split("\x1f") if label}
    assert "biolink:Gene" in labels
    assert statements == [
        f"CREATE INDEX IF NOT EXISTS FOR (n:`{label}`) ON (n.{key});"
        for label in sorted(labels)
        for key in ("id", "name")
    ]


def arguments_of(script, tmp_path, *given):
    """What the script passes to a stand-in for neo4j-admin, after the folder that it runs in."""
    (tmp_path / "neo4j-admin").write_text('#!/bin/sh\npwd\nprintf "%s\\n" "$@"\n')
    (tmp_path / "neo4j-admin").chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    return subprocess.run(
        ["sh", script, *given], env=path, capture_output=True, text=True, check=True
    ).stdout.splitlines()


def test_the_import_script_keeps_the_name_as_text(folder, tmp_path):
    spelt = r"it\x{27}s\x{20}\x{24}\x{28}x\x{29}\x{2c}\x{20}a\x{3d}b"
    assert arguments_of(folder / f"{NAME}_neo4j_import.sh", tmp_path, "kg", "--report-file", "/r")[1:] == [
        *("database", "import", "full", "kg", f"--nodes={spelt}_nodes.csv", f"--relationships={spelt}_edges.csv"),
        *("--array-delimiter=U+001F", "--strict=true", "--read-buffer-size=4194304", "--multiline-fields=true"),
        *("--report-file", "/r"),
    ]


def test_the_importer_writes_its_report_outside_the_release(folder, tmp_path):
    *_, report, own = arguments_of(folder / f"{NAME}_neo4j_import.sh", tmp_path, "kg", "--verbose")
    assert report.startswith(f"--report-file={tmp_path}") and own == "--verbose"


def test_the_import_script_allows_for_loose_edges_and_not_for_absent_line_breaks(tmp_path):
    files = {"a_edges.tsv": "subject→predicate→object\nA:1→biolink:affects→A:2\n"}
    built = build(tmp_path / "project", files, dangling="keep", exports={"formats": ["neo4j", "nt", "meta_kg"]})
    place, *arguments = arguments_of(built.folder / "g_neo4j_import.sh", tmp_path)
    assert built.folder.samefile(place) and arguments[3] == "neo4j"
    assert arguments[9:-1] == ["--skip-bad-relationships=true", "--bad-tolerance=1"]
    assert json.loads((built.folder / "g_meta_kg.json").read_text()) == {"nodes": {}, "edges": []}


def test_the_read_buffer_holds_the_largest_value(tmp_path):
    value = "é" * 2_500_000
    files = {"a_nodes.jsonl": json.dumps({"id": "A:1", "description": value})}
    built = build(tmp_path / "project", files, exports={"formats": ["neo4j"]})
    [size] = [each for each in arguments_of(built.folder / "g_neo4j_import.sh", tmp_path) if "--read-" in each]
    assert int(size.partition("=")[2]) > len(value.encode())


STEMS = iris.known_stems({"http://example.org/genes/": "HGNC"}, [])


def iris_of(ids):
    rows = sql.literal_rows({"n": "int", "id": "text"}, enumerate(ids))
    escaped = f"select n, {iris.escaped_id('id')} as e from ({rows})"
    used = {prefix: stem for prefix, stem in STEMS.items() if any(each.lower().startswith(prefix) for each in ids)}
    return [
        term[1:-1]
        for (term,) in duckdb.sql(f"select {iris.iri_term('e', used)} from ({escaped}) order by n").fetchall()
    ]


def test_stems_come_from_the_project_then_biolink_and_the_obo_rule():
    expected = {
        "HGNC:1": "http://example.org/genes/1",
        "CLINVAR:1": "http://identifiers.org/clinvar/1",
        "PMC:1": "http://europepmc.org/articles/PMC1",
        "OBA:1": "http://purl.obolibrary.org/obo/OBA_1",
        "MmusDv:1": "http://purl.obolibrary.org/obo/MmusDv_1",
        "owl:a#b": "http://www.w3.org/2002/07/owl#a%23b",
        "http://example.org/a#b#c": "http://example.org/a#b%23c",
        "X:a b": f"{UNKNOWN}X:a%20b",
        "X:a%20b": f"{UNKNOWN}X:a%2520b",
    }
    assert iris_of(list(expected)) == list(expected.values())


LOCAL_IDS = st.text(
    st.sampled_from("%#20a:@/?[ \ufffd\ue000\U0001ffff\U000e0001é😀") | st.characters(codec="utf-8"), max_size=6
)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(LOCAL_IDS, min_size=30, max_size=60, unique=True))
def test_any_id_gives_a_valid_iri_and_no_two_curies_share_one(local_ids):
    curies = [f"{prefix}:{each}" for prefix in ("X", "HP", "owl") for each in local_ids]
    urls = [f"{start}{each}" for start in ("http://", "http://a/", "urn:") for each in local_ids]
    found = iris_of([*curies, *urls])
    assert len(set(found[: len(curies)])) == len(curies)
    for each in (*found, *filter(None, (iris.column_iri(name, STEMS) for name in (*curies, *urls)))):
        pyoxigraph.NamedNode(each)


def test_rdf_literals_keep_their_text_and_type(triples):
    gene = URIRef("http://identifiers.org/hgnc/1")
    assert triples.value(gene, RDFS.label) == Literal(ODD)
    assert set(triples.objects(gene, BIOLINK.synonym)) == {Literal(ODD), Literal("x")}
    assert set(triples.objects(gene, BIOLINK.category)) == {BIOLINK.Gene, BIOLINK.NamedThing}
    assert {each.toPython() for each in triples.objects(None, URIRef(f"{UNKNOWN}span"))} == {1.5, 2.0, -float("inf")}
    assert json.loads(next(triples.objects(None, URIRef(f"{UNKNOWN}deep")))) == {"a": "\n"}


def test_ids_expand_by_biolink_the_project_and_the_mapping_files(triples):
    odd = triples.value(URIRef("urn:uuid:1"), RDF.object)
    assert unquote(odd) == UNKNOWN + ODD_ID
    assert set(map(str, triples.subjects(BIOLINK.category))) == {
        *("http://identifiers.org/hgnc/1", "http://example.org/mine/1", "http://example.org/new/1"),
        *("http://example.org/a%20b", f"{UNKNOWN}bare", str(odd)),
    }
    assert (URIRef("http://example.org/mine/1"), URIRef("http://example.org/p"), Literal("v")) in triples


def test_a_negated_edge_is_reified_and_not_asserted(triples):
    assert len(set(triples.subjects(RDF.type, BIOLINK.Association))) == 3
    assert triples.value(URIRef(f"{UNKNOWN}e%202"), BIOLINK.negated) == Literal(True)
    assert list(triples.objects(None, BIOLINK.affects)) == [triples.value(URIRef("urn:uuid:1"), RDF.object)]


def test_the_meta_knowledge_graph_has_only_what_its_schema_allows(folder):
    meta = json.loads((folder / f"{NAME}_meta_kg.json").read_text())
    assert {name: node["id_prefixes"] for name, node in meta["nodes"].items()} == {
        "biolink:Disease": ["MINE", "X", "http"],
        "biolink:Gene": ["HGNC"],
        "biolink:NamedThing": ["NEW"],
    }
    [edge] = meta["edges"]
    assert (edge["subject"], edge["predicate"], edge["object"]) == (
        "biolink:Gene",
        "biolink:affects",
        "biolink:Disease",
    )
    assert edge["qualifiers"] == [{"qualifier_type_id": "biolink:sex_qualifier", "applicable_values": ["PATO:1"]}]
    assert {"attribute_type_id": "biolink:negated", "original_attribute_names": ["negated"]} in edge["attributes"]
