"""The input formats, our own and those of plug-ins, and which of them a file is in."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError

from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError, suggestion
from kgmerge_assets.model.plugins import Plugin, plugins
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.files.block import Job, Origin, Request
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers.columnar import DuckDBReader, ParquetReader
from kgmerge_assets.read.parsers.delimited import DelimitedReader, GmtReader
from kgmerge_assets.read.parsers.documents import JsonReader, ReleaseMetadataReader
from kgmerge_assets.read.parsers.format_reader import Reader, RecordReader
from kgmerge_assets.read.parsers.json_lines import record_jobs
from kgmerge_assets.read.parsers.ontologies import OboGraphsReader, OboReader, OwlReader
from kgmerge_assets.read.parsers.sqlite import SQLiteReader
from kgmerge_assets.read.parsers.workbooks import WorkbookReader
from kgmerge_assets.settings.source_settings import ReadOptions

# The first that recognises a file reads it. Delimited text takes whatever is left, so it stays last.
READERS: tuple[Reader, ...] = (
    ReleaseMetadataReader(),
    ParquetReader(),
    SQLiteReader(),
    DuckDBReader(),
    WorkbookReader(),
    OwlReader(),
    OboReader(),
    OboGraphsReader(),
    GmtReader(),
    JsonReader(),
    DelimitedReader(),
)

GRAPH_EXTENSIONS = frozenset(extension for reader in READERS for extension in reader.graph_extensions)
_EXTENSIONS = frozenset(extension for reader in READERS for extension in reader.extensions)
_FORMATS = {name: reader for reader in READERS for name in reader.formats}
_RESERVED = _EXTENSIONS.union(_FORMATS, naming.ARCHIVE, naming.COMPRESSED, naming.METADATA)


def _plugins() -> dict[str, Plugin]:
    return plugins("kgmerge.readers", _RESERVED)


def extensions() -> frozenset[str]:
    return _EXTENSIONS.union(_plugins())


def reader_of(member: Member, chosen: str | None = None) -> Reader:
    """The reader that `format` has chosen, or the plug-in for the extension, or the first that recognises the file."""
    if plugin := _plugins().get(chosen or member.extension):
        return _PluginReader(plugin)
    return _FORMATS[chosen] if chosen else next(reader for reader in READERS if reader.recognises(member))


def check_format(name: str, settings: ReadOptions) -> None:
    """Refuse a source or table whose `format` is unknown, or whose `options` do not suit it."""
    formats = [*_FORMATS, *_plugins()]
    if settings.format and settings.format not in formats:
        hint = suggestion(settings.format, formats) or f" The formats are: {', '.join(sorted(formats))}."
        raise UsageError(f"'{name}' has the `format` '{settings.format}', which is no input format.{hint}")
    if plugin := _plugins().get(settings.format or ""):
        _PluginReader(plugin).options(settings.options, f"'{name}'")
    elif settings.options:
        raise UsageError(f"'{name}' has `options`, which are for a plug-in's reader. Name that reader in `format`.")


def plugin_releases() -> dict[str, str]:
    """The package and version of each installed plug-in. An archive may hold files for any of them."""
    return {name: plugin.release for name, plugin in _plugins().items()}


class _PluginReader(Reader):
    """Runs a plug-in's `RecordReader`. Whatever goes wrong in it is reported with the plug-in's name."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin, self._reader = plugin, plugin.load(RecordReader)  # type: ignore[type-abstract]

    def options(self, given: dict[str, Any], owner: str) -> BaseModel | None:
        model, problem = self._reader.Options, f"{self._plugin} cannot use the `options` of {owner}"
        known = [field.alias or key for key, field in model.model_fields.items()] if model else []
        # By default pydantic would ignore a misspelt key.
        if unknown := [key for key in given if key not in known]:
            hint = suggestion(unknown[0], known) or f" Its keys are: {', '.join(known) or 'none'}."
            raise UsageError(f"{problem}: unknown key '{unknown[0]}'.{hint}")
        try:
            return model.model_validate(given) if model else None
        except ValidationError as error:
            faults = (": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
            raise UsageError(f"{problem}: {'; '.join(faults)}.") from None

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        return record_jobs(self._records(member, request), replace(origin, unit="record"))

    def _records(self, member: Member, request: Request) -> Iterator[tuple[int, dict[str, Any]]]:
        options, number = self.options(request.options.options, member.label), 0
        try:
            for number, record in enumerate(self._reader().records(member.stream, request.kind, options), 1):
                if not (isinstance(record, dict) and all(isinstance(key, str) for key in record)):
                    raise DataError(f"{self._plugin} gave no dict with text keys for {member.label}, record {number}.")
                # A reader may fill the same dict again for its next row.
                yield number, dict(record)
        except KgmergeError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise DataError(f"{self._plugin} failed on {member.label}, record {number + 1}: {cause}") from error
