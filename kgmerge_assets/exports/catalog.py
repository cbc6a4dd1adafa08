"""The line formats by name."""

from kgmerge_assets.exports.jsonl import JSONL
from kgmerge_assets.exports.lines import LineFormat
from kgmerge_assets.exports.tsv import TSV

LINE_FORMATS: dict[str, LineFormat] = {"tsv": TSV, "jsonl": JSONL}
KGX_FORMATS = ("tsv", "jsonl", "parquet")
