"""What the reader of an input format provides: `Reader` for our own formats, and `RecordReader` for plug-ins."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import IO, Any

from pydantic import BaseModel

from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files.block import Job, Origin, Request
from kgmerge_assets.read.files.streams import Member


class Reader(ABC):
    """Reads one format. Each is listed in `registry.READERS`, and gets files already unpacked."""

    # The extensions of its files. Only these are looked at in a folder or an archive.
    extensions: tuple[str, ...]
    # The extensions of files that may hold nodes, edges or both, with no word in their name to say so.
    graph_extensions: tuple[str, ...] = ()
    # Whether it runs a `Member.query`.
    takes_query = False

    @property
    def formats(self) -> tuple[str, ...]:
        """The values of the `format` setting that choose it."""
        return self.extensions

    def recognises(self, member: Member) -> bool:
        """Whether the file is in this format, going by `member.extension` and `member.start()`."""
        return member.extension in self.extensions

    def kinds(self, member: Member) -> frozenset[Kind]:
        """What a file with one of the `graph_extensions` holds; nothing if it is no graph."""
        return frozenset()

    @abstractmethod
    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        """The file's rows of `request.kind`, in one block or more. Raises `KindMissingError` if it has none."""


class RecordReader(ABC):
    """The base of a reader that another package offers in the entry point group `kgmerge.readers`.

    The entry point's name is both its files' extension and the `format` that chooses it.
    """

    # A pydantic model of its own settings, which a source gives under `options`.
    Options: type[BaseModel] | None = None

    @abstractmethod
    def records(self, file: IO[bytes], kind: Kind | None, options: Any) -> Iterable[dict[str, Any]]:
        """A dict for each row of the unpacked file. `kind` is nodes or edges, or None for a plain table."""
