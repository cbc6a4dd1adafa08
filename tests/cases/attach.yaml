# A source that only adds to the graph.

an-attached-source-only-adds-to-the-graph:
  files:
    a_nodes.tsv: "id\nGENE:1\n"
    b_nodes.tsv: "id\nX:1\nX:2\nX:3\n"
    b_edges.tsv: "subject→predicate→object\nGENE:1→biolink:affects→X:1\nX:2→biolink:affects→X:3\nX:1→biolink:affects→X:2\n"
  project: |
    sources: {a: {nodes: a_nodes.tsv}, b: {nodes: b_nodes.tsv, edges: b_edges.tsv, attach: true}}
  expect:
    select id from nodes order by 1: [["GENE:1"], ["X:1"]]
    select count(*) from filtered_edges: [[2]]
