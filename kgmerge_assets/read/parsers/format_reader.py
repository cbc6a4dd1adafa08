"""What the reader of an input format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files.block import Job, Origin, Request
from kgmerge_assets.read.files.streams import Member


class Reader(ABC):
    """Reads one format. Each is listed in `registry.READERS`, and gets files already unpacked."""

    # The extensions of its files. Only these are looked at in a folder or an archive.
    extensions: tuple[str, ...]
    # The extensions of files that may hold nodes, edges or both, with no word in their name to say so.
    graph_extensions: tuple[str, ...] = ()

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
