# What editions and the programs that read a release get. All inputs are made up.

an-edges-closure-holds-its-own-end:
  files:
    zz.obo: &terms |
      format-version: 1.2

      [Term]
      id: HP:1
      name: root

      [Term]
      id: HP:2
      name: child
      is_a: HP:1

      [Term]
      id: MONDO:1
      name: ill
      relationship: RO:0002200 HP:2
    a_nodes.tsv: &genes |
      id→category→name
      HGNC:1→biolink:Gene→one
      HGNC:2→biolink:Gene→two
      HGNC:3→biolink:Gene→three
    a_edges.tsv: |
      subject→predicate→object
      HGNC:1→biolink:has_phenotype→HP:2
  project: &closure |
    sources: {zz: {ontology: zz.obo}, a: {nodes: a_nodes.tsv, edges: a_edges.tsv}}
    closure: true
  expect:
    select subject_closure, subject_closure_label, object_closure from denormalized_edges where subject = 'HGNC:1': [[["HGNC:1"], [one], ["HP:1", "HP:2"]]]

closure-size-counts-only-the-edges-that-a-search-reads:
  files:
    zz.obo: *terms
    a_nodes.tsv: *genes
    a_edges.tsv: |
      subject→predicate→object→category
      MONDO:1→biolink:has_phenotype→HP:1→biolink:DiseaseToPhenotypicFeatureAssociation
      HGNC:1→biolink:has_phenotype→HP:2→biolink:GeneToPhenotypicFeatureAssociation
      HGNC:2→biolink:has_phenotype→HP:2→
      HGNC:3→biolink:has_phenotype→HP:2→biolink:Association
  project: *closure
  expect:
    select count(*) from edges where predicate = 'biolink:has_phenotype': [[5]]
    from closure_size order by 1: [["HGNC:1", 2], ["HGNC:2", 2], ["MONDO:1", 1]]

the-meta-graph-lists-a-qualifiers-values:
  files:
    a_nodes.tsv: *genes
    a_edges.tsv: |
      subject→predicate→object→object_aspect_qualifier
      HGNC:2→biolink:affects→HGNC:1→activity
      HGNC:2→biolink:affects→HGNC:1→abundance
  project: |
    sources: {a: {nodes: a_nodes.tsv, edges: a_edges.tsv}}
    exports: {formats: [meta_kg]}
  expect:
    select json_extract_string(content, '$.edges[0].qualifiers[0].applicable_values[*]') from read_text('out_meta_kg.json'): [[[abundance, activity]]]

an-editions-derived-tables-take-a-left-out-column-as-empty:
  files:
    a_nodes.tsv: *genes
    a_edges.tsv: "id→subject→predicate→object\ne1→HGNC:1→biolink:related_to→HGNC:1\n"
    b_edges.tsv: "id→subject→predicate→object→score→secret\ne2→HGNC:1→biolink:affects→HGNC:1→0.5→x\n"
  project: |
    discover: .
    derived:
      copied: select * from edges
      scores: {sql: "select id, score from edges", export: [jsonl]}
      unscored: {sql: "select * from copied where score is null", export: [jsonl]}
    editions:
      open: {exclude_sources: [b]}
      own: {exclude_sources: [b], derived: {best: {sql: "select max(score) is null as none from edges", export: [jsonl]}}}
  expect:
    select id from read_json('editions/open/tables/scores.jsonl'): [[e1]]
    select contains(content, 'e1'), contains(content, 'secret') from read_text('editions/open/tables/unscored.jsonl'): [[true, false]]
    select none from read_json('editions/own/tables/*.jsonl'): [[true]]
