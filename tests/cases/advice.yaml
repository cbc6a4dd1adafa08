# Advice that would not help is not given. All inputs are made up.

an-ontology-is-not-blamed-for-columns-it-never-had:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: HP:1
      name: root

      [Term]
      id: HP:2
      name: child
      is_a: HP:1
  project: |
    sources: {zz: {ontology: zz.obo}}
  expect:
    select list_contains(json_extract_string(content, '$.advice[*].table'), 'empty_columns') from read_text('qc_report.json'): [[false]]

# The advice is to set guards.one_id_prefixes, for which obsolete terms do not count.
replacing-an-obsolete-term-is-no-fusion:
  files:
    zz.obo: |
      format-version: 1.2

      [Term]
      id: ZZ:1
      name: live

      [Term]
      id: ZZ:2
      name: obsolete twin
      is_obsolete: true
      replaced_by: ZZ:1
  project: |
    sources: {zz: {ontology: zz.obo}}
    mappings: [{replaced_by: [zz]}]
  expect:
    select list_contains(json_extract_string(content, '$.advice[*].table'), 'fused_nodes') from read_text('qc_report.json'): [[false]]

a-column-that-a-transformer-made-is-no-fault-of-the-file:
  files:
    a.tsv: |
      key→label
      A:1→one
  project: |
    sources:
      a:
        nodes: a.tsv
        transform_nodes: {sql: "select key as id, nullif(label, 'one') as name from input"}
  expect:
    select list_contains(json_extract_string(content, '$.advice[*].table'), 'empty_columns') from read_text('qc_report.json'): [[false]]

a-gene-may-take-part-in-a-process:
  files:
    a_nodes.tsv: |
      id→category
      G:1→biolink:Gene
      P:1→biolink:MolecularActivity
    a_edges.tsv: |
      subject→predicate→object
      G:1→biolink:enables→P:1
      G:1→biolink:participates_in→P:1
  project: |
    sources: {a: {nodes: a_nodes.tsv, edges: a_edges.tsv}}
  expect:
    select list_contains(json_extract_string(content, '$.advice[*].table'), 'domain_and_range') from read_text('qc_report.json'): [[false]]
