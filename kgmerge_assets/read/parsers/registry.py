"""The input formats, and which of them a file is in."""

from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers.columnar import DuckDBReader, ParquetReader
from kgmerge_assets.read.parsers.delimited import DelimitedReader, GmtReader
from kgmerge_assets.read.parsers.documents import JsonReader
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.ontologies import OboGraphsReader, OboReader, OwlReader
from kgmerge_assets.read.parsers.workbooks import WorkbookReader

# The first that recognises a file reads it. Delimited text takes whatever is left, so it stays last.
READERS: tuple[Reader, ...] = (
    ParquetReader(),
    DuckDBReader(),
    WorkbookReader(),
    OwlReader(),
    OboReader(),
    OboGraphsReader(),
    GmtReader(),
    JsonReader(),
    DelimitedReader(),
)

EXTENSIONS = frozenset(extension for reader in READERS for extension in reader.extensions)
GRAPH_EXTENSIONS = frozenset(extension for reader in READERS for extension in reader.graph_extensions)
FORMATS = {name: reader for reader in READERS for name in reader.formats}


def reader_of(member: Member, chosen: str | None = None) -> Reader:
    """The reader that the `format` setting has chosen, or else the first that recognises the file."""
    return FORMATS[chosen] if chosen else next(reader for reader in READERS if reader.recognises(member))
