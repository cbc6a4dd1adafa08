"""Reading ontologies as they are published: OBO Graphs JSON and the OBO text format."""
