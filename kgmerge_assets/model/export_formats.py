"""The registry of export formats. It names their classes, so that settings and `--help` need not import them."""

from pkgutil import resolve_name
from typing import Any

from kgmerge_assets.model.plugins import Plugin, plugins

_BASE = "kgmerge_assets.write.export_format:ExportFormat"
EXPORT_FORMATS = {
    "tsv": "kgmerge_assets.write.tsv:TsvFormat",
    "jsonl": "kgmerge_assets.write.jsonl:JsonlFormat",
    "parquet": "kgmerge_assets.write.parquet:ParquetFormat",
    "neo4j": "kgmerge_assets.write.neo4j:Neo4jFormat",
    "nt": "kgmerge_assets.write.ntriples:NTriplesFormat",
    "meta_kg": "kgmerge_assets.write.meta_kg:MetaKgFormat",
    "kgx_stats": "kgmerge_assets.write.kgx_stats:KgxStatsFormat",
    "translator": "kgmerge_assets.write.translator:TranslatorFormat",
    "training": "kgmerge_assets.write.training:TrainingFormat",
    "sqlite": "kgmerge_assets.write.sqlite:SqliteFormat",
}


def format_plugins() -> dict[str, Plugin]:
    return plugins("kgmerge.export_formats", frozenset(EXPORT_FORMATS))


def format_names() -> list[str]:
    return [*EXPORT_FORMATS, *format_plugins()]


def format_class(name: str) -> Any:
    """Import the subclass of `ExportFormat` that writes a format."""
    plugin = format_plugins().get(name)
    return plugin.load(resolve_name(_BASE)) if plugin else resolve_name(EXPORT_FORMATS[name])
