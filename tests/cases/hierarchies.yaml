# What the closure and `under` follow. See test_cases.py for the notation.

under-follows-the-closures-predicates:
  files: &organelle
    a_nodes.tsv: "id\nGENE:1\nGENE:2\nGO:organelle\nGO:matrix\nGO:other\n"
    a_edges.tsv: |
      subject→predicate→object
      GO:matrix→biolink:part_of→GO:organelle
      GENE:1→biolink:located_in→GO:matrix
      GENE:2→biolink:located_in→GO:other
  project: |
    discover: .
    closure: {predicates: [subclass_of, part_of]}
    filters: [{name: organelle, keep_edges: {under: "GO:organelle"}}]
  expect:
    select subject from edges where predicate = 'biolink:located_in': [["GENE:1"]]

via-replaces-the-closures-predicates:
  files: *organelle
  project: |
    discover: .
    closure: {predicates: [subclass_of, located_in]}
    filters: [{name: organelle, keep_nodes: {under: "GO:organelle", via: part_of}}]
  expect:
    select id from nodes order by 1: [["GO:matrix"], ["GO:organelle"]]

a-mixed-path-counts-for-the-further-predicate:
  files:
    a_nodes.tsv: "id\nT:1\nT:2\nT:3\nT:4\n"
    a_edges.tsv: |
      subject→predicate→object
      T:1→biolink:part_of→T:2
      T:2→biolink:regulates→T:3
      T:3→biolink:subclass_of→T:4
  project: |
    discover: .
    closure: {predicates: [regulates, subclass_of, part_of]}
  expect:
    select predicate_id, string_agg(subject_id[3] || object_id[3], ' ' order by subject_id, object_id) from closure group by 1 order by 1:
      - ["BFO:0000050", "12"]
      - ["biolink:regulates", "13 14 23 24"]
      - ["rdfs:subClassOf", "33 34 44"]
