# A small example project. Paths are relative to this file.
format_version: 1
name: example
output: build                # the release is published to build/release/

sources:                     # order is precedence
  genes:
    nodes: sources/genes_nodes.tsv
  phenotypes:                # an ontology, as it would be published
    ontology: sources/phenotypes.obo
  diseases:
    nodes: sources/diseases_nodes.tsv
    edges: sources/diseases_edges.tsv
  clinic:                    # names genes by NCBIGene and diseases by OMIM
    nodes: sources/clinic_nodes.jsonl
    edges: sources/clinic_edges.jsonl
  literature:                # one edge dangles until you add `prefixes: {ORPHA: Orphanet}`
    edges: sources/literature_edges.tsv

mappings:                    # each rewrites its object_id to its subject_id
  - mappings/*.sssom.tsv

closure: true                # adds each term's ancestors, and the denormalized tables

editions:                    # a second graph, in build/release/editions/open/
  open: {exclude_sources: [clinic]}

exports:
  formats: [tsv, jsonl]
