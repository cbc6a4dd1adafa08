"""The registry of export formats. It names their classes, so that settings and `--help` need not import them."""

EXPORT_FORMATS = {
    "tsv": "kgmerge_assets.write.tsv:TsvFormat",
    "jsonl": "kgmerge_assets.write.jsonl:JsonlFormat",
    "parquet": "kgmerge_assets.write.parquet:ParquetFormat",
    "neo4j": "kgmerge_assets.write.neo4j:Neo4jFormat",
    "nt": "kgmerge_assets.write.ntriples:NTriplesFormat",
    "meta_kg": "kgmerge_assets.write.meta_kg:MetaKgFormat",
    "translator": "kgmerge_assets.write.translator:TranslatorFormat",
}
