"""kgmerge: merge biomedical knowledge graphs into one release.

The public names load on first use, so that importing the package does not import Dagster or pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from kgmerge_assets.model.version import __version__ as __version__

if TYPE_CHECKING:
    from kgmerge_assets.inspection.api import open_release as open_release
    from kgmerge_assets.model.errors import KgmergeError as KgmergeError
    from kgmerge_assets.orchestration.factory import KgmergeComponent as KgmergeComponent
    from kgmerge_assets.orchestration.factory import build_definitions as build_definitions
    from kgmerge_assets.read.parsers.format_reader import RecordReader as RecordReader
    from kgmerge_assets.tables.frames import merge_datasets as merge_datasets
    from kgmerge_assets.transformers.code import GraphTransformer as GraphTransformer
    from kgmerge_assets.write.export_format import ExportFormat as ExportFormat
    from kgmerge_assets.write.export_format import LineFormat as LineFormat
    from kgmerge_assets.write.export_format import ReleaseFile as ReleaseFile

_HOMES = {
    "build_definitions": "orchestration.factory",
    "KgmergeComponent": "orchestration.factory",
    "GraphTransformer": "transformers.code",
    "RecordReader": "read.parsers.format_reader",
    "merge_datasets": "tables.frames",
    "open_release": "inspection.api",
    "KgmergeError": "model.errors",
    "ExportFormat": "write.export_format",
    "LineFormat": "write.export_format",
    "ReleaseFile": "write.export_format",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """`dg` finds the Component by listing this module."""
    return [*globals(), *_HOMES]
