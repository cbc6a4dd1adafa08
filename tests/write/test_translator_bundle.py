import io
import json
import tarfile

import pyarrow as pa
import pytest
from building import build, kgmerge

NODES = [
    {"id": "HGNC:1", "category": ["biolink:Gene"], "name": "one"},
    {"id": "NCBIGene:2", "category": ["biolink:Gene", "biolink:NamedThing", "lab:Favourite"]},
    {"id": "MONDO:1", "category": ["biolink:Disease"], "name": "ill"},
]
OWN_SOURCES = [{"resource_id": "infores:own", "resource_role": "primary_knowledge_source", "source_record_urls": ["u"]}]
CAUSES = {"predicate": "biolink:causes", "object": "MONDO:1"}
FILES = {
    "a_nodes.jsonl": "\n".join(map(json.dumps, NODES)),
    "a_edges.jsonl": json.dumps({"id": "e:1", "subject": "HGNC:1", **CAUSES, "sources": OWN_SOURCES}),
    "b_edges.tsv": (
        "id→subject→predicate→object→primary_knowledge_source→aggregator_knowledge_source→sex_qualifier\n"
        'e:2→NCBIGene:2→biolink:causes→MONDO:1→infores:b"c→infores:x|infores:y→PATO:1\n'
        "e:3→MONDO:1→biolink:related_to→HGNC:1\n"
    ),
}
SOURCES = {
    "a": {"nodes": "a_nodes.jsonl", "edges": "a_edges.jsonl", "version": "2026-12", "license": "CC0-1.0"},
    "b": {"edges": "b_edges.tsv", "url": "https://example.org/b", "citation": "PMID:1"},
}
SETTINGS = {"sources": SOURCES, "license": "CC-BY-4.0", "exports": {"formats": ["translator", "jsonl"]}}


def members_of(folder):
    with pa.input_stream(folder / "g.tar.zst") as stream, tarfile.open(fileobj=io.BytesIO(stream.read())) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar}


def by_id(text):
    return {row["id"]: row for row in map(json.loads, text.splitlines())}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("translator"), FILES, **SETTINGS).folder


def test_the_bundle_is_the_json_lines_export_with_ancestors_and_sources(folder):
    members = members_of(folder)
    assert list(members) == ["nodes.jsonl", "edges.jsonl", "graph-metadata.json"]
    assert members["graph-metadata.json"] == (folder / "graph-metadata.json").read_bytes()
    nodes, edges = by_id(members["nodes.jsonl"]), by_id(members["edges.jsonl"])
    categories = nodes["MONDO:1"]["category"]
    assert categories[:3] == ["biolink:Disease", "biolink:DiseaseOrPhenotypicFeature", "biolink:BiologicalEntity"]
    assert "biolink:NamedThing" in categories and "biolink:Entity" not in categories
    assert nodes["NCBIGene:2"]["category"][:3] == NODES[1]["category"]
    assert edges["e:1"]["sources"] == [{"id": "infores:own", **OWN_SOURCES[0]}] and "sources" not in edges["e:3"]
    assert edges["e:2"]["sources"] == [
        {"id": 'infores:b"c', "resource_id": 'infores:b"c', "resource_role": "primary_knowledge_source"},
        {"id": "infores:x", "resource_id": "infores:x", "resource_role": "aggregator_knowledge_source"},
        {"id": "infores:y", "resource_id": "infores:y", "resource_role": "aggregator_knowledge_source"},
    ]
    for rows, kind, added in ((nodes, "nodes", {"category": None}), (edges, "edges", {"sources": None})):
        plain = by_id((folder / f"g_{kind}.jsonl").read_text())
        required = dict.fromkeys(["knowledge_level", "agent_type"] if kind == "edges" else [], "not_provided")
        assert [row | added for row in rows.values()] == [row | added | required for row in plain.values()]


def test_the_bundle_has_biolinks_shapes_whatever_the_rows_had(tmp_path):
    both = [{"resource_id": f"infores:{name}", "resource_role": "primary_knowledge_source"} for name in "ab"]
    edge = {"subject": "X:1", "predicate": "biolink:related_to", "object": "X:1"}
    edges = [
        {"id": "e:1", **edge, "primary_knowledge_source": ["infores:a", "infores:b"], "agent_type": "manual_agent"},
        {"id": "e:2", **edge, "sources": [both[0], both[1] | {"id": "own"}]},
    ]
    files = {
        "a_nodes.tsv": "id→category→in_taxon\nX:1→lab:Thing→NCBITaxon:9606\n",
        "a_edges.jsonl": "\n".join(map(json.dumps, edges)),
    }
    members = members_of(build(tmp_path, files, single_valued=["in_taxon"], exports={"formats": "translator"}).folder)
    node, (flat, nested) = by_id(members["nodes.jsonl"])["X:1"], by_id(members["edges.jsonl"]).values()
    assert (node["category"], node["in_taxon"]) == (["lab:Thing", "biolink:NamedThing"], ["NCBITaxon:9606"])
    assert [each["id"] for each in (*flat["sources"], *nested["sources"])] == [
        *("infores:a", "infores:b"),
        *("infores:a", "own"),
    ]
    assert (flat["primary_knowledge_source"], flat["agent_type"]) == ("infores:a", "manual_agent")
    assert b"|" not in b"".join(members.values())


def test_the_metadata_has_orions_keys_and_the_sources_versions_and_licences(folder):
    metadata, manifest = (json.loads((folder / name).read_text()) for name in ("graph-metadata.json", "manifest.json"))
    assert list(metadata) == [
        *("@context", "@id", "@type", "name", "description", "url", "version", "dateCreated", "dateModified"),
        *("orion:buildVersion", "orion:biolinkVersion", "orion:babelVersion", "hasPart", "isBasedOn", "schema"),
        *("distribution", "conformsTo", "keywords", "creator", "contactPoint", "funder", "license"),
    ]
    assert (metadata["version"], metadata["dateCreated"]) == (manifest["version"], manifest["created"])
    assert metadata["license"] == "CC-BY-4.0"
    a, b = ({"@type": "Dataset", "identifier": name, "name": name, "description": ""} for name in "ab")
    assert metadata["isBasedOn"] == [
        a | {"license": "CC0-1.0", "version": "2026-12"},
        b | {"license": "", "url": "https://example.org/b", "citation": "PMID:1"},
    ]
    assert [(each["orion:nodeCount"], each["orion:edgeCount"]) for each in metadata["hasPart"]] == [(3, 1), (0, 2)]


def test_the_schema_counts_by_leaf_categories_and_edge_type(folder):
    schema = json.loads((folder / "graph-metadata.json").read_text())["schema"]
    disease, gene = schema["nodes"]
    assert (disease["category"], gene["category"], gene["count"]) == (["biolink:Disease"], ["biolink:Gene"], 2)
    assert gene["id_prefixes"] == {"HGNC": 1, "NCBIGene": 1} and gene["attributes"]["name"] == 1
    assert schema["edges"][1] == {
        "subject_category": ["biolink:Gene"],
        "predicate": "biolink:causes",
        "object_category": ["biolink:Disease"],
        "count": 2,
        "primary_knowledge_sources": {'infores:b"c': 1, "infores:own": 1},
        "qualifiers": {"sex_qualifier": 1},
        "attributes": {"id": 2, "provided_by": 2, "file_source": 2, "aggregator_knowledge_source": 1},
        "subject_id_prefixes": {"HGNC": 1, "NCBIGene": 1},
        "object_id_prefixes": {"MONDO": 2},
    }
    assert (schema["nodes_summary"]["total_count"], schema["edges_summary"]["total_count"]) == (3, 3)
    assert schema["edges_summary"]["predicates_by_knowledge_source"]["null"] == {"biolink:related_to": 1}


def test_naming_the_release_names_it_in_the_bundle(tmp_path):
    folder = build(tmp_path, FILES, **SETTINGS).folder
    assert kgmerge("build", tmp_path, "--version", "2027.1", "-q").exit_code == 0
    assert json.loads(members_of(folder)["graph-metadata.json"])["version"] == "2027.1"
