# Mappings from tables, provenance, and the origin of a query's rows. See test_cases.py for the notation.

a-mapping-from-an-ordinary-table:
  files:
    a_nodes.tsv: &nodes "id\nGENE:1\nGENE:2\nGENE:3\nDOMAIN:1\n"
    a_edges.tsv: &edges |
      id→subject→predicate→object
      e1→PROTEIN:12→biolink:has_part→DOMAIN:1
      e2→PROTEIN:3→biolink:has_part→DOMAIN:1
    xref.csv: "gene,protein\n1,12\n3,3\n"
  project: |
    sources: {a: {nodes: a_nodes.tsv, edges: a_edges.tsv}}
    mappings:
      - file: xref.csv
        transform: {rename: {gene: subject_id, protein: object_id}, add_prefix: {subject_id: GENE, object_id: PROTEIN}}
  expect:
    select subject from edges order by 1: [["GENE:1"], ["GENE:3"]]
    select line from mappings order by 1: [[2], [3]]

provenance-is-said-once:
  files:
    a_nodes.tsv: *nodes
    a_edges.tsv: "subject→predicate→object→agent_type\nGENE:1→biolink:affects→GENE:2→automated_agent\nGENE:1→biolink:affects→GENE:3→\n"
  project: |
    defaults: {agent_type: manual_agent}
    sources: {a: {nodes: a_nodes.tsv, edges: a_edges.tsv, primary_knowledge_source: "infores:lab"}}
  expect:
    select agent_type, primary_knowledge_source from edges order by object: [[automated_agent, "infores:lab"], [manual_agent, "infores:lab"]]

a-mapping-from-a-named-table-serves-editions-too:
  files: {a_nodes.tsv: *nodes, a_edges.tsv: *edges, xref.csv: "gene,protein\n1,12\n2,12\n3,3\n"}
  project: |
    tables: {xref: xref.csv}
    sources: {a: {nodes: a_nodes.tsv, edges: a_edges.tsv}}
    mappings:
      - table: xref
        license: CC0-1.0
        transform:
          sql: select rowid as input_row, 'GENE:' || gene as subject_id, 'PROTEIN:' || protein as object_id from input where gene <> '2'
    editions: {open: {exports: {formats: [parquet]}}}
  expect:
    select subject_id, file, line from mappings order by 1: [["GENE:1", xref.csv, 2], ["GENE:3", xref.csv, 4]]
    select file, license from mapping_sets: [[table xref, CC0-1.0]]
    select subject from 'editions/open/*edges.parquet' order by 1: [["GENE:1"], ["GENE:3"]]

one-file-gives-two-mappings:
  files: {a_nodes.tsv: *nodes, a_edges.tsv: *edges, xref.txt: "1;PROTEIN:12;OLD:1\n3;PROTEIN:3;OLD:3;too many\n"}
  project: |
    sources: {a: {nodes: a_nodes.tsv}}
    mappings:
      - {file: xref.txt, columns: [subject_id, object_id, old], delimiter: ";", malformed: reject, transform: {add_prefix: {subject_id: GENE}}}
      - {file: xref.txt, columns: [subject_id, protein, object_id, note], delimiter: ";", transform: {add_prefix: {subject_id: GENE}}}
  expect:
    select object_id, file, line from mappings order by 1: [["OLD:1", xref.txt, 1], ["OLD:3", xref.txt, 2], ["PROTEIN:12", xref.txt, 1]]
    select reason, line from unused_mappings: [[missing id, 2]]

steps-keep-what-a-mapping-set-states:
  files:
    a_nodes.tsv: *nodes
    m.sssom.tsv: "#license: CC0-1.0\n#curie_map:\n#  GENE: http://example.org/gene/\nsubject_id→object_id\nhttp://example.org/gene/1→12\n"
  project: |
    sources: {a: {nodes: a_nodes.tsv}}
    mappings: [{file: m.sssom.tsv, transform: {add_prefix: {object_id: PROTEIN}}}]
  expect:
    select subject_id, object_id, line from mappings: [["GENE:1", "PROTEIN:12", 5]]
    select license from mapping_sets: [[CC0-1.0]]

a-mapping-table-needs-both-ids:
  files: {a_nodes.tsv: *nodes, xref.csv: "gene,protein\n1,12\n"}
  project: |
    sources: {a: {nodes: a_nodes.tsv}}
    mappings: [{file: xref.csv, transform: {rename: {gene: subject_id}}}]
  fails: [xref.csv, object_id, protein]

defaults-give-way-to-sources-and-files:
  files:
    a_nodes.tsv: *nodes
    b_edges.jsonl: |
      {"subject": "GENE:1", "predicate": "biolink:affects", "object": "GENE:1", "sources": [{"resource_id": "infores:own", "resource_role": "primary_knowledge_source"}]}
    c.csv: "from,object\nGENE:2,GENE:2\n"
    t.obo: "format-version: 1.2\nproperty_value: terms:license CC-BY-NC-4.0\n\n[Term]\nid: T:1\nname: one\n"
  project: |
    defaults: {license: CC0-1.0, primary_knowledge_source: "infores:lab", agent_type: manual_agent}
    discover: .
    sources:
      c: {edges: c.csv, license: MIT, agent_type: null, transform_edges: {rename: {from: subject}, constants: {predicate: "biolink:affects"}}}
      t: {ontology: t.obo}
  expect:
    select primary_knowledge_source, agent_type from edges order by subject: [["infores:own", manual_agent], ["infores:lab", null]]
    select source, license from sources order by 1: [[a, CC0-1.0], [b, CC0-1.0], [c, MIT], [t, CC-BY-NC-4.0]]

a-query-keeps-its-origin:
  files: {genes.csv: "gene,symbol\n1,TP53\n", aliases.csv: "gene,alias\n1,p53\n"}
  project: |
    tables:
      genes: genes.csv
      aliases: aliases.csv
      both: {dataset_keys: [genes, aliases], join_on: gene}
    sources:
      a: {nodes: {table: genes}, transform_nodes: {sql: "select 'GENE:' || gene as id from input"}}
      b: {nodes: {table: both}, transform_nodes: {sql: "select 'ALIAS:' || alias as id from input"}}
  expect:
    select _file, file_source from nodes order by _source:
      [[output of a query on ./genes.csv, genes], ["output of a query on genes.csv, aliases.csv, in source/b", b]]
