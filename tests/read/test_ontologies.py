"""Ontologies give the same terms and hierarchy in both of their formats."""

import gzip
import json

import pytest
from building import REAL, build, kgmerge, query_database, write_files

from kgmerge_assets import biolink
from kgmerge_assets.model.errors import DataError, UsageError

OBO = r"""format-version: 1.2
data-version: toy/releases/2026-01-01
idspace: efo http://www.ebi.ac.uk/efo/
ontology: toy
property_value: terms:license https://creativecommons.org/licenses/by/4.0/

[Term]
id: HP:1
name: 2-{[x]} acid {y} ! a comment
def: "Says \"no\" ! and {more}." [PMID:1] {source="x"}
synonym: "one" EXACT []
synonym: "uno" NARROW layperson [] ! Spanish
related_synonym: "eins" []
xref: KEGG COMPOUND:C1 "a label"
xref: UMLS:C1 {source="MONDO:equivalentTo"}
subset: slim
alt_id: HP:9
creation_date: 3/4/2010
property_value: skos:exactMatch http://purl.obolibrary.org/obo/MP_1
is_a: efo:EFO_1 ! other
is_a: HP:7 {gci_relation="part_of", gci_filler="X:1"}
relationship: part_of GO:2 ! two
relationship: likes GO:2
relationship: never_in_taxon NCBITaxon:1

[Term]
id: GO:2
name: two
namespace: cellular_component

[Term]
id: HP:3
name: obsolete three
is_obsolete: true
replaced_by: HP:1
consider: GO:2

[Term]
id: efo:EFO_1

[Typedef]
id: part_of
name: part of
xref: BFO:0000050

[Typedef]
id: never_in_taxon
xref: RO:0002161
is_metadata_tag: true
"""
PURL = "http://purl.obolibrary.org/obo/"


def values(*pairs):
    return [{"pred": name, "val": value} for name, value in pairs]


GRAPH = {
    "nodes": [
        {
            "id": f"{PURL}HP_1",
            "lbl": "2-{[x]} acid {y}",
            "type": "CLASS",
            "meta": {
                "definition": {"val": 'Says "no" ! and {more}.'},
                "synonyms": values(
                    ("hasNarrowSynonym", "uno"), ("hasExactSynonym", "one"), ("hasRelatedSynonym", "eins")
                ),
                "xrefs": [{"val": "UMLS:C1"}, {"val": "KEGG COMPOUND:C1"}],
                "subsets": [f"{PURL}toy#slim"],
                "basicPropertyValues": values(("http://www.w3.org/2004/02/skos/core#exactMatch", f"{PURL}MP_1")),
            },
        },
        {
            "id": f"{PURL}HP_9",
            "type": "CLASS",
            "meta": {"deprecated": True, "basicPropertyValues": values((f"{PURL}IAO_0100001", f"{PURL}HP_1"))},
        },
        {
            "id": f"{PURL}GO_2",
            "lbl": "two",
            "type": "CLASS",
            "meta": {"basicPropertyValues": values(("oboInOwl#hasOBONamespace", "cellular_component"))},
        },
        {
            "id": f"{PURL}HP_3",
            "lbl": "obsolete three",
            "type": "CLASS",
            "meta": {"basicPropertyValues": values(("owl:deprecated", "true"), (f"{PURL}IAO_0100001", "HP:1"))},
        },
        {"id": "http://www.ebi.ac.uk/efo/EFO_1", "type": "CLASS"},
        {"id": f"{PURL}BFO_0000050", "lbl": "part of", "type": "PROPERTY"},
    ],
    "edges": [
        {"sub": f"{PURL}HP_1", "pred": "is_a", "obj": "http://www.ebi.ac.uk/efo/EFO_1"},
        {"sub": f"{PURL}HP_1", "pred": f"{PURL}BFO_0000050", "obj": f"{PURL}GO_2"},
        {"sub": f"{PURL}HP_1", "pred": f"{PURL}toy#likes", "obj": f"{PURL}GO_2"},
        {"sub": f"{PURL}BFO_0000050", "pred": "subPropertyOf", "obj": f"{PURL}RO_1"},
    ],
    "meta": {
        "version": "toy/releases/2026-01-01",
        "basicPropertyValues": values(("dcterms/license", "https://creativecommons.org/licenses/by/4.0/")),
    },
}
JSON = json.dumps({"graphs": [GRAPH]}, indent=1)
FORMS = {
    "toy.obo": OBO,
    "toy.json": JSON,
    "windows.obo": "\ufeff" + OBO.replace("\n", "\r\n"),
    "toy.json.gz": gzip.compress(JSON.encode()),
    "download": OBO,
    "retyped.json": JSON.replace('"CLASS"', '" Class"').replace('"PROPERTY"', '"property"'),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_terms_edges_version_and_licence(tmp_path, name):
    built = build(tmp_path, {name: FORMS[name]}, sources={"toy": {"ontology": name}}, dangling="keep")
    assert built.rows("select id, name, category[1], deprecated, replaced_by from nodes order by id") == [
        ("GO:2", "two", "biolink:CellularComponent", None, None),
        ("HP:1", "2-{[x]} acid {y}", "biolink:PhenotypicFeature", None, None),
        ("HP:3", "obsolete three", "biolink:PhenotypicFeature", True, ["HP:1"]),
        ("HP:9", None, "biolink:PhenotypicFeature", True, ["HP:1"]),
    ]
    columns = "iri, description, synonym, narrow_synonym, related_synonym, xref, subsets, same_as"
    assert built.rows(f"select {columns} from nodes where id = 'HP:1'") == [
        (
            *(f"{PURL}HP_1", 'Says "no" ! and {more}.', ["eins", "one", "uno"], ["uno"], ["eins"]),
            *(["KEGG COMPOUND:C1", "UMLS:C1"], ["slim"], ["MP:1"]),
        )
    ]
    assert built.rows("select subject, predicate, object, relation from edges order by 2") == [
        ("HP:1", "biolink:part_of", "GO:2", "BFO:0000050"),
        ("HP:1", "biolink:related_to", "GO:2", "obo:toy#likes"),
        ("HP:1", "biolink:subclass_of", "EFO:1", "rdfs:subClassOf"),
    ]
    assert built.rows("select version, license from sources") == [
        ("toy/releases/2026-01-01", "https://creativecommons.org/licenses/by/4.0/")
    ]


def test_discovery_and_the_command_line_take_ontologies(tmp_path, monkeypatch):
    found = build(tmp_path / "found", {"a.obo": OBO, "b.json": JSON})
    assert found.rows("select source, kind, kept + merged from row_ledger order by all") == [
        (source, kind, rows) for source in "ab" for kind, rows in (("edges", 2), ("nodes", 4))
    ]
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"toy.json": JSON})
    assert kgmerge("merge", "-n", "toy.json", "-e", "toy.json", "--skip-normalize", "-o", "g.duckdb").exit_code == 0
    assert query_database("g.duckdb", "select (select count(*) from nodes), count(*) from edges") == [(4, 2)]


def test_the_category_setting_is_for_ontologies(tmp_path):
    built = build(tmp_path, {"toy.obo": OBO}, sources={"toy": {"ontology": "toy.obo", "category": "biolink:Procedure"}})
    procedures = built.column("select id from nodes where category = ['biolink:Procedure'] order by 1")
    assert procedures == ["HP:1", "HP:3", "HP:9"]
    with pytest.raises(UsageError, match="is for an `ontology`"):
        build(tmp_path, {"n.tsv": "id\nA:1\n"}, sources={"toy": {"nodes": "n.tsv", "category": "Gene"}})


def test_a_json_node_without_a_type_is_a_class_if_it_is_in_the_hierarchy(tmp_path):
    # So many nodes that the file is read in several pieces.
    nodes = [{"id": f"{PURL}{name}", "lbl": name} for name in ("RO_1", "a#slim", *(f"A_{n}" for n in range(3000)))]
    edges = [{"sub": f"{PURL}A_{n}", "pred": "is_a", "obj": f"{PURL}A_0"} for n in range(1, 3000)]
    nodes.append({"id": "http://example.org/a#b", "lbl": "b"})
    edges.append({"sub": "http://example.org/a#b", "pred": "is_a", "obj": f"{PURL}A_0"})
    graph = json.dumps({"graphs": [{"nodes": nodes, "edges": edges}]})
    built = build(tmp_path, {"a.json": graph}, sources={"a": {"ontology": "a.json"}})
    assert set(built.column("select id from nodes")) == {"http://example.org/a#b", *(f"A:{n}" for n in range(3000))}


def test_an_alt_id_never_replaces_a_live_term_and_adds_to_an_obsolete_one(tmp_path):
    text = "[Term]\nid: A:1\nname: a\nalt_id: A:2\nalt_id: A:3\n"
    text += "[Term]\nid: A:2\nname: b\n[Term]\nid: A:3\nis_obsolete: true\n"
    built = build(tmp_path, {"a.obo": text})
    assert built.rows("select id, deprecated, replaced_by from nodes order by id") == [
        ("A:1", None, None),
        ("A:2", None, None),
        ("A:3", True, ["A:1"]),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.obo", OBO.replace('"one"', '"one'), "t.obo, line 11: `synonym` needs a text between"),
        ("t.obo", OBO.replace("name: two", "name two"), "t.obo, line 28: this is neither"),
        ("t.obo", OBO.replace("id: GO:2\n", ""), "t.obo, line 26: this term has no id"),
        ("t.obo", OBO.replace("[Term]\nid: GO:2", "id: GO:2"), r"t.obo, line 26: the line \[Term\] is missing"),
        ("t.obo", OBO.replace("likes GO:2", "likes"), "t.obo, line 23: `relationship` needs a relation and an id"),
        ("t.obo", OBO.encode().replace(b"name: two", b"name: tw\xf6"), "t.obo, line 28: this is not UTF-8"),
        ("t.obo", OBO.replace("efo:EFO_1 ! other", "HP:2 HP:3"), "t.obo, line 20: `is_a` needs one id"),
        ("t.obo", OBO.replace('"X:1"}', '"X:1"'), "t.obo, line 21: `is_a` needs one id"),
        ("t.obo", OBO.replace("is_obsolete: true", "is_obsolete: maybe"), "`is_obsolete` needs true or false"),
        ("t.obo", "format-version: 1.2\n", "t.obo holds no term"),
        ("t.json", JSON.replace('"lbl": "2-', '"lbl" "2-'), "t.json, line 7: the JSON is broken"),
        ("t.json", "\n".join(JSON.splitlines()[:30]), "t.json, line 30: the JSON is broken"),
        ("t.json", JSON.replace('"sub"', '"s"', 1), r"t.json, line \d+ \(edge 1\): it has no 'sub'"),
        ("t.json", JSON.replace('"CLASS"', '"TERM"', 1), r"t.json, line \d+ \(node 1\): its type is 'TERM'"),
        ("t.owl", '<?xml version="1.0"?>\n<rdf:RDF>', r"OWL or RDF.*OBO Graphs JSON \(.json\).*\(.obo\)"),
        ("t.xml", '<?xml version="1.0"?>\n<rdf:RDF>', "OWL or RDF"),
    ],
    ids=range(16),
)
def test_a_broken_ontology_gets_its_file_line_and_cause(tmp_path, name, text, message):
    with pytest.raises(DataError, match=message):
        build(tmp_path, {name: text}, sources={"t": {"ontology": name}})


@pytest.mark.skipif(not (REAL / "ontologies").is_dir(), reason="needs the published ontologies")
@pytest.mark.parametrize(
    ("files", "counts"),
    [
        (["maxo-base.json", "maxo-base.obo"], (1903, 60, 2646, 0)),
        (["go-nucleus.json", "go-nucleus.obo"], (176, 28, 221, 29)),
        (["goslim_generic.json"], (147, 0, 146, 47)),
    ],
)
def test_published_ontologies_give_their_counts_and_the_same_graph_from_both_formats(tmp_path, files, counts):
    graphs = []
    for name in files:
        built = build(
            tmp_path / name, {}, sources={"o": {"ontology": str(REAL / "ontologies" / name)}}, dangling="keep"
        )
        nodes = built.rows("select deprecated, id, name, category, description, synonym, xref from nodes order by id")
        edges = built.rows("select predicate, subject, relation, object from edges order by all")
        by_state = (sum(bool(row[0]) == state for row in nodes) for state in (False, True))
        by_predicate = (sum(row[0] == f"biolink:{each}" for row in edges) for each in ("subclass_of", "part_of"))
        assert (*by_state, *by_predicate) == counts
        graphs.append((nodes, edges))
    assert graphs[0] == graphs[-1]


@pytest.mark.parametrize("text", ["", "[]"])
def test_an_empty_ontology_fails_the_build(tmp_path, text):
    with pytest.raises(DataError, match=r"o\.json is (given as an ontology, but is )?empty"):
        build(tmp_path, {"o.json": text, "n.tsv": "id\nA:1\n"}, sources={"o": {"ontology": "o.json", "nodes": "n.tsv"}})


def test_ids_are_shortened_by_the_projects_stems_then_the_files_then_biolinks(tmp_path):
    ordo = "http://www.orpha.net/ORDO/Orphanet_"
    text = f"""idspace: rare {ordo}
        [Term]
        id: rare:1
        name: one
        property_value: skos:exactMatch {ordo}2
    """
    node = {"id": f"{ordo}3", "lbl": "three", "type": "CLASS"}
    node["meta"] = {"basicPropertyValues": values(("skos:exactMatch", f"{ordo.replace('http', 'https')}4"))}
    files = {"a.obo": text, "b.json": json.dumps({"graphs": [{"nodes": [node]}]})}
    query = "select id, same_as from nodes order by name"
    assert build(tmp_path, files).rows(query) == [("rare:1", ["rare:2"]), ("Orphanet:3", ["Orphanet:4"])]
    again = build(tmp_path, files, prefixes={ordo: "ORPHA"})
    assert again.rows(query) == [("ORPHA:1", ["ORPHA:2"]), ("ORPHA:3", ["ORPHA:4"])]


def test_every_term_has_a_class_and_every_edge_its_provenance(tmp_path):
    text = "ontology: {0}\n[Term]\nid: {1}:1\nname: a\n[Term]\nid: {1}:2\nname: b\nis_a: {1}:1\n"
    files = {"a.obo": text.format("hp/hp-base", "HP"), "b.obo": text.format("mp", "MP"), "c.obo": text.format("z", "Z")}
    sources = {name[0]: {"ontology": name} for name in files}
    sources["c"]["transform_edges"] = {"constants": {"primary_knowledge_source": "infores:lab"}}
    built = build(tmp_path, files, sources=sources)
    assert built.column("select category from nodes where name = 'a' order by id") == [
        [f"biolink:{name}"] for name in ("PhenotypicFeature", "PhenotypicFeature", "NamedThing")
    ]
    assert built.rows("select primary_knowledge_source, knowledge_level, agent_type from edges order by subject") == [
        (f"infores:{name}", "knowledge_assertion", "manual_agent") for name in ("hpo", "mp", "lab")
    ]


def test_a_replacement_is_found_however_it_is_written_and_only_if_it_is_a_node(tmp_path):
    forms = ["Z_1", "obo:Z_1", f"{PURL}Z_1", f"{PURL.replace('http', 'https')}Z_1", "Z:404"]
    frames = (f"[Term]\nid: O:{n}\nis_obsolete: true\nreplaced_by: {form}\n" for n, form in enumerate(forms))
    files = {
        "o.obo": "".join(frames),
        "t_nodes.tsv": "id→deprecated→replaced_by\n" + "".join(f"T:{n}→true→{form}\n" for n, form in enumerate(forms)),
        "z_nodes.tsv": "id\nZ:1\n",
    }
    built = build(tmp_path, files, mappings=[{"replaced_by": ["o", "t"]}])
    assert built.rows("select id, deprecated from nodes order by id") == [("O:4", True), ("T:4", True), ("Z:1", None)]


def test_the_table_of_relations_has_biolinks_predicates_and_none_that_reverses_a_relation():
    table = biolink.relations()
    assert set(table.values()) <= set(biolink.PREDICATES)
    # Induced by, determined by (part of), has material basis in, tributary of, contained in, realizes, towards.
    unsafe = [f"RO:{n:07}" for n in (2256, 2507, 2509, 4001, 2376, 1018, 2503)] + ["BFO:0000055"]
    assert table.keys().isdisjoint(unsafe)
    # "Has intermediate" goes from a process to a chemical.
    assert table["RO:0002505"] == "biolink:has_participant"


@pytest.mark.parametrize("block", ["{a=b}", ' {a="b!c"}'])
def test_a_line_with_very_many_qualifier_blocks_is_read(read, block):
    # So many that looking ahead from each one would take hours.
    blocks = block * 50_000
    text = f"[Term]\nid: A:1\nname: a{blocks} z{blocks}\nxref: X:1{blocks} z{blocks}\n"
    nodes = read.nodes(text, "a.obo")
    assert (nodes["name"], nodes["xref"]) == ([f"a{blocks} z"], [[f"X:1{blocks} z"]])


def test_a_json_node_that_is_repeated_without_its_label_keeps_its_synonyms(tmp_path):
    def node(number, synonym, **fields):
        return {"id": f"{PURL}A_{number}", "meta": {"synonyms": [{"val": synonym}]}} | fields

    nodes = [node(1, "x", type="CLASS"), node(1, "y", type="CLASS", lbl="a"), node(1, "z"), node(2, "w", type="CLASS")]
    graph = json.dumps({"graphs": [{"nodes": nodes}]})
    built = build(tmp_path, {"a.json": graph}, sources={"a": {"ontology": "a.json"}})
    assert built.rows("select id, name, synonym from nodes") == [("A:1", "a", ["x", "y", "z"])]
