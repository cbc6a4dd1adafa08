# Files as their publishers lay them out. All rows are made up.

a-gafs-comment-lines-are-no-rows:
  files:
    lab.gaf: |
      !gaf-version: 2.2
      !generated-by: a lab
      DB→G1→g1→enables→GO:0000901→PMID:1
      DB→G2→g2→NOT|enables→GO:0000901→PMID:2
  project: |
    tables:
      gaf: {file: lab.gaf, columns: [db, db_id, symbol, qualifier, go_id, reference], export: [jsonl]}
    sources:
      gaf:
        edges: {table: gaf}
        transform_edges:
          sql: select db || ':' || db_id as subject, 'biolink:enables' as predicate, go_id as object, qualifier like 'NOT%' as negated from input
    dangling: keep
  expect:
    select count(*) from read_json('tables/gaf.jsonl'): [[2]]
    select count(*) from rejected_rows where reason = 'no subject': [[0]]

space-separated-links-are-read:
  files:
    links.txt: |
      protein1 protein2 combined_score
      9606.P1 9606.P2 490
      9606.P1 9606.P3 170
  project: |
    sources:
      links:
        edges: links.txt
        transform_edges: {rename: {protein1: subject, protein2: object}, constants: {predicate: "biolink:interacts_with"}}
    dangling: keep
  expect:
    select count(*) from edges: [[2]]

a-hash-header-above-two-rows-is-the-header:
  files:
    pairs.txt: |
      #ID Interactor A→ID Interactor B→Interaction Detection Method→Publication 1st Author→Confidence Values
      entrez gene/locuslink:901→entrez gene/locuslink:902→psi-mi:"MI:0018"(two hybrid)→"Doe J (1997)"→-
      entrez gene/locuslink:901→entrez gene/locuslink:903→psi-mi:"MI:0004"(affinity)→"Roe R (2001)"→score:0.5
    a_nodes.tsv: "id\nHGNC:1\n"
  project: |
    tables:
      pairs: {file: pairs.txt, export: [jsonl]}
    sources: {a: {nodes: a_nodes.tsv}}
  expect:
    select count(*) from read_json('tables/pairs.jsonl'): [[2]]

a-later-source-does-not-respell-an-earlier-one:
  files:
    a_nodes.tsv: "id\nLab:1\n"
    a_edges.tsv: "subject→predicate→object\nLab:1→biolink:related_to→Lab:1\n"
    b_nodes.tsv: "id\nLAB:2\nLAB:3\n"
  expect:
    select id from nodes order by 1: [["Lab:1"], ["Lab:2"], ["Lab:3"]]

a-gene-set-gives-an-edge-for-each-gene:
  files:
    sets.gmt: "S:1→first→G:1\nS:2→second→G:1→G:2\n"
  project: |
    sources:
      sets:
        edges: sets.gmt
        transform_edges:
          sql: select unnest(genes) as subject, 'biolink:member_of' as predicate, gene_set as object from input
    dangling: keep
  expect:
    select subject, object from edges order by all: [["G:1", "S:1"], ["G:1", "S:2"], ["G:2", "S:2"]]
