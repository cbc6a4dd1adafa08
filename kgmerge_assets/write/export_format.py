"""What an export format is. A subclass is named in `model/export_formats.py`, or by a plug-in's entry point.

A format writes each source's nodes and edges as a *part*, which is cached. The published files join the parts, so a
change to one source formats only that source's rows again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.inspection.opening import PublishedTable
from kgmerge_assets.model import sql
from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.query import RowRange, Rows
from kgmerge_assets.model.schema import KINDS, Kind, Schema
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import typed_query
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.assembly import Copied, FileContent, JoinedLines, SizedContent, WrittenInPlace
from kgmerge_assets.write.database import ReleaseTable


@dataclass(frozen=True)
class PartRows:
    """One source's nodes or edges, with all the columns that the graph has for that kind."""

    kind: Kind
    rows: Rows
    columns: Schema
    row_ranges: Sequence[RowRange]

    @property
    def typed(self) -> Query:
        """A query of the rows with `_row`, and with lists, numbers and booleans as the database has them."""
        return typed_query(self.rows, self.columns, _row="_row")


@dataclass(frozen=True)
class StoredPart:
    """A cached part. `counts` is what `ExportFormat.counts` returned for it."""

    path: AnyPath
    digest: str
    rows: int
    counts: Mapping[str, int]


@dataclass(frozen=True)
class KeptRelease:
    """The same graph in an earlier release. `tables` opens its `edges` and `mappings` on the build's engine."""

    digest: str
    tables: Callable[[], AbstractContextManager[Mapping[str, PublishedTable]]]


@dataclass(frozen=True)
class ExportedGraph:
    """The final graph, with one format's parts by kind and source. `digest` is equal for equal graphs."""

    settings: Settings
    columns: Mapping[Kind, Schema]
    digest: str
    rows: Callable[[Kind], Rows]
    parts: Mapping[Kind, Mapping[str, StoredPart]]
    # A folder for temporary files, which the engine can write to.
    scratch: AnyPath
    # Each source's version and licence, and the data version of the Node Normalizer if one was asked.
    sources: Mapping[str, Attribution]
    babel_version: str
    # The release's version and time. Only a format that `is_stamped` gets them.
    version: str
    created: str
    # The edition's name, if this is one.
    edition: str | None
    # One of the release's own tables, such as `closure`, as it is published. None if the release lacks it.
    table: Callable[[str], ReleaseTable | None]
    # By version. It raises UsageError if no such release is kept.
    kept_release: Callable[[str], KeptRelease]
    # A folder for temporary files on this machine.
    local_scratch: Path
    # The edges, counted in groups. See `edge_counts` in `publish/exports.py` for its columns.
    edge_counts: Callable[[], Relation]

    def typed(self, kind: Kind) -> Query:
        """A query of all nodes or edges in no set order, with lists, numbers and booleans as the database has them."""
        return typed_query(self.rows(kind), self.columns[kind])


@dataclass(frozen=True)
class ReleaseFile:
    """A file to publish. `digest` is equal for equal content, or empty if that is not known before it is written.

    If the last release has a whole file with this name and digest, that one is taken and `content` is never called.
    """

    name: str
    digest: str
    content: Callable[[], FileContent | WrittenInPlace]
    rows: int | None = None

    @classmethod
    def of_text(cls, name: str, content_digest: str, text: Callable[[], str]) -> "ReleaseFile":
        return cls(name, content_digest, lambda: JoinedLines(text().encode()))

    @classmethod
    def of_copy(cls, name: str, content_digest: str, file: AnyPath, rows: int | None = None) -> "ReleaseFile":
        return cls(name, content_digest, partial(Copied, file), rows)

    @classmethod
    def of_writer(cls, name: str, content_digest: str, write: Callable[[AnyPath], str], rows: int) -> "ReleaseFile":
        return cls(name, content_digest, partial(WrittenInPlace, write), rows)


@dataclass
class ExportFormat:
    """A format that has only whole-graph files overrides `files`. One with parts also sets `extension`."""

    # Of its node and edge files. Without one, the format has no parts.
    extension: ClassVar[str] = ""
    # Whether `archive` and `compress` put its files into the KGX archive.
    is_kgx: ClassVar[bool] = False
    # Whether its files show the release's version or time, and so are written for each release.
    is_stamped: ClassVar[bool] = False
    # The model of a plug-in's settings under `exports.options.NAME`.
    options_model: ClassVar[type[BaseModel] | None] = None

    engine: Engine
    # The project's `prefixes` setting, and the `curie_map` of each mapping file.
    prefixes: Mapping[str, str] = field(default_factory=dict)
    curie_maps: Sequence[Mapping[str, str]] = ()
    # Its own settings: an `options_model`, or a built-in format's `exports.NAME`. A change redoes its output.
    options: Any = None

    def needs(self) -> object:
        """What its parts depend on, apart from their rows and columns."""
        return None

    def write_part(self, part: PartRows, path: AnyPath) -> int | None:
        """Returns the number of rows, if writing counts them."""
        raise NotImplementedError

    def counts(self, part: PartRows) -> dict[str, int]:
        """Facts about a part that are cached with it, for `files` or the manifest."""
        return {}

    def joined(self, graph: ExportedGraph, kind: Kind, parts: Sequence[AnyPath]) -> SizedContent:
        """One file with the rows of these parts."""
        raise NotImplementedError

    def files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        """What it publishes for the whole graph."""
        for kind in KINDS:
            yield self.file_of(graph, kind, f"{graph.settings.name}_", list(graph.parts[kind].values()))

    def source_files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        """What it publishes under `per_source`."""
        for kind in KINDS:
            for source, part in graph.parts[kind].items():
                yield self.file_of(graph, kind, f"sources/{source}_", [part])

    def file_of(self, graph: ExportedGraph, kind: Kind, prefix: str, parts: Sequence[StoredPart]) -> ReleaseFile:
        return ReleaseFile(
            f"{prefix}{kind}.{self.extension}",
            digest([graph.columns[kind], [part.digest for part in parts]]),
            partial(self.joined, graph, kind, [part.path for part in parts]),
            sum(part.rows for part in parts),
        )


class LineFormat(ExportFormat):
    """A format in which a row is a line, so that parts can be joined end to end."""

    def header(self, columns: Schema, kind: Kind) -> str:
        return ""

    def lines(self, part: PartRows) -> Query:
        """A query of `_row` and `line`, which includes its line end."""
        raise NotImplementedError

    def write_part(self, part: PartRows, path: AnyPath) -> int:
        return self.engine.write_lines(self.lines(part), part.row_ranges, path)

    def joined(self, graph: ExportedGraph, kind: Kind, parts: Sequence[AnyPath]) -> SizedContent:
        return JoinedLines(self.header(graph.columns[kind], kind).encode(), parts)


def quoted(value: str) -> str:
    """An expression for a value in double quotes, with its own quotes doubled."""
    return f"""'"' || replace({value}, '"', '""') || '"'"""


def holds_any(value: str, characters: str) -> str:
    return sql.any_of(f"contains({value}, chr({ord(character)}))" for character in characters)
