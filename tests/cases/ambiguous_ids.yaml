# Ids with several matches, and the ids that a node is known by. See test_cases.py for the notation.

an-ambiguous-id-is-not-guessed:
  files: &twins
    a_nodes.tsv: &nodes "id\nGENE:1\nGENE:2\nGENE:3\nDOMAIN:1\n"
    a_edges.tsv: &edges |
      id→subject→predicate→object
      e1→PROTEIN:12→biolink:has_part→DOMAIN:1
      e2→PROTEIN:3→biolink:has_part→DOMAIN:1
    m.sssom.tsv: &matches |
      subject_id→object_id
      GENE:1→PROTEIN:12
      GENE:2→PROTEIN:12
      GENE:3→PROTEIN:3
  expect:
    select subject from edges: [["GENE:3"]]
    select id from dangling_edges: [[e1]]
    select subject_id from mapping_conflicts where reason = 'ambiguous' order by 1: [["GENE:1"], ["GENE:2"]]

each-match-gets-the-edge:
  files: *twins
  args: [--ambiguous, each]
  expect:
    select subject, original_subject from edges order by 1: [["GENE:1", "PROTEIN:12"], ["GENE:2", "PROTEIN:12"], ["GENE:3", "PROTEIN:3"]]
    select count(distinct id) from edges: [[3]]

the-first-match-on-request:
  files: *twins
  project: |
    discover: .
    mappings: [{file: m.sssom.tsv, ambiguous: first}]
  expect:
    select subject from edges order by 1: [["GENE:1"], ["GENE:3"]]

matches-in-one-group-are-not-ambiguous:
  files:
    a_nodes.tsv: *nodes
    a_edges.tsv: *edges
    m.sssom.tsv: "subject_id→object_id\nGENE:1→PROTEIN:12\nGENE:2→PROTEIN:12\nGENE:1→GENE:2\n"
  expect:
    select subject from edges where id = 'e1': [["GENE:1"]]

a-node-knows-its-mapped-ids:
  files: *twins
  expect:
    select id, equivalent_identifiers from nodes where len(equivalent_identifiers) > 0: [["GENE:3", ["PROTEIN:3"]]]
