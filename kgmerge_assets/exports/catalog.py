"""The line formats by name."""

from kgmerge_assets.exports.jsonl import JSONL
from kgmerge_assets.exports.lines import LineFormat
from kgmerge_assets.exports.neo4j import NEO4J
from kgmerge_assets.exports.ntriples import NTRIPLES
from kgmerge_assets.exports.tsv import TSV

LINE_FORMATS: dict[str, LineFormat] = {"tsv": TSV, "jsonl": JSONL, "neo4j": NEO4J, "nt": NTRIPLES}
KGX_FORMATS = ("tsv", "jsonl", "parquet")
