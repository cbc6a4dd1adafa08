name: human
description: Human genes, functions, diseases and phenotypes
defaults: {license: CC-BY-4.0, knowledge_level: knowledge_assertion, agent_type: manual_agent}
sources:
  genes:
    license: CC0-1.0
    version: 2022-09-12
    nodes:
      file: &genes published/org.Hs.eg.sqlite
      query: |
        select 'NCBIGene:' || gene_id id, 'biolink:Gene' category, symbol name, gene_name full_name, gene_type, synonym, 'NCBITaxon:9606' in_taxon
        from genes join gene_info using (_id) join genetype using (_id)
        left join (select _id, group_concat(alias_symbol, '|') synonym from (select * from alias order by 1, 2) group by _id) using (_id)
  go:
    version: 2022-07-01
    primary_knowledge_source: infores:go
    nodes:
      file: &go published/GO.sqlite
      query: |
        select go_id id, term name, definition description, nullif(term glob 'obsolete *', false) deprecated,
          case ontology when 'BP' then 'biolink:BiologicalProcess' when 'MF' then 'biolink:MolecularActivity' else 'biolink:CellularComponent' end category
        from (select go_id, term, ontology, definition from go_term union all select go_id, term, ontology, definition from go_obsolete)
        where go_id <> 'all'
    edges:
      file: *go
      query: |
        select child.go_id subject, parent.go_id object,
          case relationship_type when 'isa' then 'biolink:subclass_of' when 'part of' then 'biolink:part_of' else 'biolink:regulates' end predicate
        from (select * from go_bp_parents union all select * from go_mf_parents union all select * from go_cc_parents)
        join go_term child using (_id) join go_term parent on parent._id = _parent_id
  go_alt:
    nodes: {file: *go, query: "select secondary id, go_id replaced_by, true deprecated from go_synonym join go_term using (_id) where secondary is not null"}
  hp: {ontology: published/hp.obo}
  mondo: {nodes: published/mondo_nodes.tsv.gz, edges: published/mondo_edges.tsv.gz, primary_knowledge_source: "infores:mondo"}
  goa:
    primary_knowledge_source: infores:goa
    edges:
      file: *genes
      query: |
        select 'NCBIGene:' || gene_id subject, go_id object, evidence has_evidence,
          case ontology when 'BP' then 'biolink:participates_in' when 'MF' then 'biolink:enables' else 'biolink:located_in' end predicate
        from genes join go using (_id)
  pubmed:
    license: CC0-1.0
    primary_knowledge_source: infores:ncbi-gene
    nodes: {file: *genes, query: "select distinct 'PMID:' || pubmed_id id, 'biolink:Publication' category from pubmed"}
    edges: {file: *genes, query: "select 'PMID:' || pubmed_id subject, 'biolink:mentions' predicate, 'NCBIGene:' || gene_id object from genes join pubmed using (_id)"}
  refseq:
    license: CC0-1.0
    primary_knowledge_source: infores:ncbi-gene
    nodes: {file: *genes, query: "select distinct 'RefSeq:' || accession id, iif(accession glob '?P*', 'biolink:Protein', 'biolink:Transcript') category from refseq"}
    edges: {file: *genes, query: "select 'NCBIGene:' || gene_id subject, 'biolink:has_gene_product' predicate, 'RefSeq:' || accession object from genes join refseq using (_id)"}
  # These two name genes by Ensembl and UniProt ids, as a lab's files do, so the mappings have work to do.
  kegg:
    license: proprietary
    primary_knowledge_source: infores:kegg
    nodes: {file: *genes, query: "select distinct 'KEGG.PATHWAY:hsa' || path_id id, 'biolink:Pathway' category from ensembl join kegg using (_id)"}
    edges: {file: *genes, query: "select distinct 'ENSEMBL:' || ensembl_id subject, 'biolink:participates_in' predicate, 'KEGG.PATHWAY:hsa' || path_id object from ensembl join kegg using (_id)"}
  pfam:
    license: CC0-1.0
    primary_knowledge_source: infores:pfam
    agent_type: automated_agent
    nodes: {file: *genes, query: "select distinct 'PFAM:' || pfam_id id, 'biolink:ProteinDomain' category from uniprot join pfam using (_id) where pfam_id is not null"}
    edges: {file: *genes, query: "select distinct 'UniProtKB:' || uniprot_id subject, 'biolink:has_part' predicate, 'PFAM:' || pfam_id object from uniprot join pfam using (_id) where pfam_id is not null"}
  omim:
    license: proprietary
    primary_knowledge_source: infores:omim
    edges: {file: *genes, query: "select 'NCBIGene:' || gene_id subject, 'biolink:gene_associated_with_condition' predicate, 'OMIM:' || omim_id object from genes join omim using (_id)"}
  hpoa:
    primary_knowledge_source: infores:hpo-annotations
    edges: published/phenotype.hpoa
    list_separator: ";"
    transform_edges:
      rename: {database_id: subject, hpo_id: object, qualifier: negated, reference: publications, evidence: has_evidence, onset: onset_qualifier, sex: sex_qualifier, aspect: predicate}
      map_values:
        predicate: {P: "biolink:has_phenotype", I: "biolink:has_mode_of_inheritance", C: "biolink:has_phenotype", M: "biolink:has_phenotype", H: "biolink:has_phenotype"}
  g2p:
    primary_knowledge_source: infores:hpo-annotations
    knowledge_level: logical_entailment
    agent_type: automated_agent
    edges: published/genes_to_phenotype.txt
    transform_edges:
      rename: {ncbi_gene_id: subject, hpo_id: object, disease_id: disease_context_qualifier}
      map_values: {frequency: {"-": null}}
      add_prefix: {subject: NCBIGene}
      constants: {predicate: "biolink:has_phenotype"}
mappings:
  - published/mondo_exactmatch_omim.sssom.tsv
  - published/mondo_exactmatch_orphanet.sssom.tsv
  - {file: *genes, query: "select 'NCBIGene:' || gene_id subject_id, 'ENSEMBL:' || ensembl_id object_id from genes join ensembl using (_id)"}
  - {file: *genes, query: "select 'NCBIGene:' || gene_id subject_id, 'UniProtKB:' || uniprot_id object_id from genes join uniprot using (_id)"}
  - replaced_by: [hp, go_alt]
prefixes: {ORPHA: Orphanet}
id_columns: [disease_context_qualifier]
closure: {predicates: [subclass_of, part_of, regulates]}
derived:
  gene_go_all:
    sql: |
      select distinct e.subject as gene, c.object_id as term from edges e join closure c on c.subject_id = e.object
      where e.primary_knowledge_source = 'infores:goa'
    export: [parquet]
editions:
  open: {exclude_sources: [kegg, omim], license: CC-BY-4.0, exports: {formats: [tsv]}}
gates:
  drop: {share: 0.05, severity: block}
  least_counts: {sources: {genes: {nodes: 70000}, goa: {edges: 300000}}}
  biolink:
    severity: warn
    accept:
      - {source: goa, subject: Gene, predicate: enables, object: MolecularActivity, reason: GO annotates genes for their products.}
      - {source: hpoa, predicate: has_mode_of_inheritance, object: PhenotypicFeature, reason: HPO keeps modes of inheritance among its phenotypes.}
exports: {formats: [tsv, neo4j, translator, meta_kg]}
