# Ontologies with the oddities of published ones. A comment names the public report or file. All inputs are made up.

# HUPO-PSI/psi-ms-CV#381
a-comment-right-after-an-id-is-no-part-of-it:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: ZZ:1
      name: root

      [Term]
      id: ZZ:2
      name: X!Search score
      is_a: ZZ:1 ! root

      [Term]
      id: ZZ:3
      name: a part
      relationship: part_of ZZ:1! root
  project: &zz |
    sources: {zz: {ontology: zz.obo}}
  expect:
    select subject, object from edges order by 1: [["ZZ:2", "ZZ:1"], ["ZZ:3", "ZZ:1"]]
    select name from nodes where id = 'ZZ:2': [["X!Search score"]]

# althonos/pronto, tests/data/imagingMS.obo
is-a-written-as-a-relationship-is-the-hierarchy:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: ZZ:1
      name: root

      [Term]
      id: ZZ:2
      name: child
      relationship: is_a ZZ:1 ! root
  project: *zz
  expect:
    select subject, predicate, object from edges: [["ZZ:2", "biolink:subclass_of", "ZZ:1"]]

# HUPO-PSI/psi-ms-CV#232. The .obo form of this ontology gives part_of.
an-ontologys-own-part-of-is-part-of-in-json-too:
  files:
    zz.json: |
      {"graphs": [{"nodes": [
        {"id": "http://purl.obolibrary.org/obo/ZZ_1", "lbl": "whole", "type": "CLASS"},
        {"id": "http://purl.obolibrary.org/obo/ZZ_2", "lbl": "piece", "type": "CLASS"},
        {"id": "http://purl.obolibrary.org/obo/zz#part_of", "lbl": "part_of", "type": "PROPERTY"}],
       "edges": [{"sub": "http://purl.obolibrary.org/obo/ZZ_2", "pred": "http://purl.obolibrary.org/obo/zz#part_of", "obj": "http://purl.obolibrary.org/obo/ZZ_1"}]}]}
  project: |
    sources: {zz: {ontology: zz.json}}
  expect:
    select subject, predicate, object from edges: [["ZZ:2", "biolink:part_of", "ZZ:1"]]

# EBISPOT/ols4#154, monarch-initiative/mondo#2636
a-replacement-in-short-form-finds-its-term:
  files:
    zz.obo: |
      format-version: 1.2
      ontology: zz

      [Term]
      id: ZZ:0000001
      name: live

      [Term]
      id: ZZ:0000002
      name: obsolete twin
      is_obsolete: true
      replaced_by: ZZ_0000001
    a_nodes.tsv: &gene |
      id→category→name
      HGNC:1→biolink:Gene→g1
    a_edges.tsv: |
      subject→predicate→object
      HGNC:1→biolink:related_to→ZZ:0000002
  project: |
    sources: {zz: {ontology: zz.obo}, a: {nodes: a_nodes.tsv, edges: a_edges.tsv}}
    mappings: [{replaced_by: [zz]}]
  expect:
    select object from edges: [["ZZ:0000001"]]
    select count(*) from nodes where name like 'obsolete%' and deprecated is not true: [[0]]

# biolink/kgx#335, Knowledge-Graph-Hub/kg-obo#193
the-projects-stem-shortens-an-orphanet-iri:
  files:
    ordo.json: |
      {"graphs": [{"nodes": [{"id": "http://www.orpha.net/ORDO/Orphanet_11", "lbl": "a rare disease", "type": "CLASS"}], "edges": []}]}
    a_nodes.tsv: *gene
    a_edges.tsv: |
      subject→predicate→object
      HGNC:1→biolink:related_to→Orphanet:11
      HGNC:1→biolink:related_to→HGNC:1
  project: |
    sources: {ordo: {ontology: ordo.json}, a: {nodes: a_nodes.tsv, edges: a_edges.tsv}}
    prefixes: {"http://www.orpha.net/ORDO/Orphanet_": Orphanet}
  expect:
    select id from nodes order by 1: [["HGNC:1"], ["Orphanet:11"]]
    select count(*) from dangling_edges: [[0]]

# RTXteam/RTX#922. RO:0002256 is "developmentally induced by". Turning the edge, caused_by or related_to would all do.
induced-by-does-not-become-causes:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: ZZ:1
      name: inducing tissue

      [Term]
      id: ZZ:2
      name: induced organ
      relationship: RO:0002256 ZZ:1 ! developmentally induced by inducing tissue
  project: *zz
  expect:
    select count(*), count(*) filter (subject = 'ZZ:2' and predicate = 'biolink:causes') from edges: [[1, 0]]

# ebi-chebi/ChEBI#2353
a-bare-quote-cuts-no-synonym-short:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: ZZ:1
      name: a chemical
      synonym: "5,5',5"-nitrilotributanol" EXACT IUPAC_NAME [IUPAC:]
  project: *zz
  fails: [zz.obo, line 6]
  expect:
    select synonym, exact_synonym from nodes: [[["5,5',5\"-nitrilotributanol"], ["5,5',5\"-nitrilotributanol"]]]

# Knowledge-Graph-Hub/kg-microbe#1077
an-imported-term-keeps-its-own-category:
  files:
    tr.obo: |
      format-version: 1.2
      ontology: tr

      [Term]
      id: TR:1
      name: a trait

      [Term]
      id: GO:0000901
      name: an activity
    go.obo: |
      format-version: 1.2
      ontology: go

      [Term]
      id: GO:0000901
      name: an activity
      namespace: molecular_function
  project: |
    sources:
      go: {ontology: go.obo}
      tr: {ontology: tr.obo, category: "biolink:PhenotypicFeature"}
  expect:
    select id, category from nodes order by 1: [["GO:0000901", ["biolink:MolecularActivity"]], ["TR:1", ["biolink:PhenotypicFeature"]]]

# biolink/kgx, commit ccdcbb3; and the worm development ontology, whose JSON has edges to owl:Thing.
an-empty-synonym-and-owl-thing-are-passed-over:
  files:
    zz.json: |
      {"graphs": [{"nodes": [
        {"id": "http://purl.obolibrary.org/obo/ZZ_1", "lbl": "root", "type": "CLASS", "meta": {"synonyms": [{"pred": "hasExactSynonym"}]}},
        {"id": "http://purl.obolibrary.org/obo/ZZ_2", "lbl": "child", "type": "CLASS"}],
       "edges": [{"sub": "http://purl.obolibrary.org/obo/ZZ_2", "pred": "is_a", "obj": "http://purl.obolibrary.org/obo/ZZ_1"},
                 {"sub": "http://purl.obolibrary.org/obo/ZZ_1", "pred": "is_a", "obj": "http://www.w3.org/2002/07/owl#Thing"}]}]}
  project: |
    sources: {zz: {ontology: zz.json}}
  expect:
    select subject, object from edges: [["ZZ:2", "ZZ:1"]]
    select count(*) from dangling_edges: [[0]]

braces-in-a-qualifier-and-a-second-frame:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: ZZ:1
      name: root

      [Term]
      id: ZZ:2
      name: child
      is_a: ZZ:1

      [Term]
      id: ZZ:3
      name: sometimes a child
      is_a: ZZ:1 {gci_relation="part_of", gci_filler="ZZ:2", comment="set {a}"}

      [Term]
      id: ZZ:2
      synonym: "offspring" EXACT []
  project: *zz
  expect:
    select subject from edges: [["ZZ:2"]]
    select synonym from nodes where id = 'ZZ:2': [[[offspring]]]

a-tributary-is-no-part:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: ZZ:1
      name: large vein

      [Term]
      id: ZZ:2
      name: small vein
      relationship: RO:0002376 ZZ:1
  project: *zz
  expect:
    select count(*), count(*) filter (predicate = 'biolink:part_of') from edges: [[1, 0]]
