name: phenotypes
description: Diseases and their phenotypes

sources:
  hp:                        # the Human Phenotype Ontology
    ontology: https://purl.obolibrary.org/obo/hp.obo
  mondo:                     # the Mondo disease ontology, as KGX files
    nodes: https://github.com/monarch-initiative/mondo/releases/latest/download/mondo_nodes.tsv
    edges: https://github.com/monarch-initiative/mondo/releases/latest/download/mondo_edges.tsv
  hpoa:                      # HPO's annotations: a plain table, which this query turns into edges
    edges: https://purl.obolibrary.org/obo/hp/hpoa/phenotype.hpoa
    transform_edges:
      sql: |
        select rowid as input_row, database_id as subject, hpo_id as object,
          if(aspect = 'I', 'biolink:has_mode_of_inheritance', 'biolink:has_phenotype') as predicate,
          qualifier = 'NOT' as negated, string_split(reference, ';') as publications,
          onset as onset_qualifier, sex as sex_qualifier, frequency
        from input
      constants:
        primary_knowledge_source: infores:hpo-annotations
        knowledge_level: knowledge_assertion
        agent_type: manual_agent

mappings:                    # from OMIM's and Orphanet's disease ids to Mondo's
  - https://purl.obolibrary.org/obo/mondo/mappings/mondo_exactmatch_omim.sssom.tsv
  - https://purl.obolibrary.org/obo/mondo/mappings/mondo_exactmatch_orphanet.sssom.tsv

closure: true                # adds each term's ancestors, for questions about a whole branch
