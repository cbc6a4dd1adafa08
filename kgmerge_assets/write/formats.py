"""The line formats by name."""

from kgmerge_assets.write.jsonl import JSONL
from kgmerge_assets.write.line_format import LineFormat
from kgmerge_assets.write.neo4j import NEO4J
from kgmerge_assets.write.ntriples import NTRIPLES
from kgmerge_assets.write.tsv import TSV

LINE_FORMATS: dict[str, LineFormat] = {"tsv": TSV, "jsonl": JSONL, "neo4j": NEO4J, "nt": NTRIPLES}
KGX_FORMATS = ("tsv", "jsonl", "parquet")
