"""Which files of a folder or an archive hold nodes or edges, and sending each to the reader of its format."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import InputFile, Job, KindMissingError, Origin, Request
from kgmerge_assets.read.files.streams import Member, members
from kgmerge_assets.read.parsers import columnar, registry
from kgmerge_assets.system.paths import AnyPath

_NOTE = re.compile(r"(?i)(readme|licen[cs]e|changelog)(\.\w+|.*\.txt)?")

# White space and byte-order marks.
_BLANK = b" \t\r\n\xef\xbb\xbf\xff\xfe"


def stem(name: str) -> str:
    """A file's name without its folders and its format and compression extensions."""
    base = naming.base_name(name)
    suffixes = registry.extensions() | naming.ARCHIVE | naming.METADATA | naming.COMPRESSED
    while (parts := base.rpartition("."))[0] and parts[2].lower() in suffixes:
        base = parts[0]
    return base


def is_table(name: str, any_extension: bool = False) -> bool:
    """Whether a name is that of a data file, and not of a note or of something that a program left behind."""
    is_note = _NOTE.fullmatch(naming.base_name(name))
    is_known = any_extension or naming.extension(name) in registry.extensions()
    return is_known and not (naming.is_hidden(name) or is_note)


def kinds_named(name: str, any_extension: bool = False) -> frozenset[Kind]:
    """The kinds that a file or archive member may hold, going by its name alone."""
    base, extension = stem(name), naming.extension(name)
    is_known = any_extension or extension in registry.extensions()
    if naming.is_hidden(name) or not is_known or base.lower().endswith(".sssom"):
        return frozenset()
    if kind := naming.marked_kind(base) or naming.marked_kind(stem(name.rpartition("/")[0])):
        return frozenset({kind})
    return frozenset(KINDS if extension in registry.GRAPH_EXTENSIONS else ())


def _kinds_held(member: Member, chosen_format: str | None = None) -> frozenset[Kind]:
    """The kinds that a file holds, going by its name or, if that does not tell, by its content."""
    kinds = kinds_named(member.name, bool(chosen_format))
    return kinds if len(kinds) < len(KINDS) else registry.reader_of(member, chosen_format).kinds(member)


def kinds_in(path: AnyPath) -> frozenset[Kind]:
    """The kinds of rows in a file found in a folder; none if it is no graph."""
    if naming.is_hidden(path.name):
        return frozenset()
    base = stem(path.name)
    marked = naming.marked_kind(base)
    if path.is_dir():
        parts = (part for part in path.iterdir() if naming.extension(part.name) == "parquet" or "=" in part.name)
        return frozenset({marked} if marked and any(parts) else ())
    named = kinds_named(path.name)
    if naming.extension(path.name) not in naming.ARCHIVE and len(named) < len(KINDS):
        return named
    # An archive named for one kind is taken at its word, which spares unpacking all of it to look for the other.
    if marked and len({marker[0][0].lower() for marker in naming.MARKER.finditer(base)}) == 1:
        return frozenset({marked})
    kinds: frozenset[Kind] = frozenset()
    for member in members(InputFile(path, path.name), lambda name: bool(kinds_named(name))):
        kinds |= _kinds_held(member)
        if len(kinds) == len(KINDS):
            break
    return kinds


def source_name(path: AnyPath) -> str:
    """The file's name without its marker and extensions, or its folder's name if nothing else is left."""
    name = stem(path.name)
    if marker := naming.last_marker(name):
        before, after = name[: marker.start()], name[marker.end() :]
        name = (before.rstrip("_-. ") + after).strip("_-. ")
    return name or (path.absolute() if isinstance(path, Path) else path).parent.name


def jobs(files: Sequence[InputFile], request: Request, numbers: range | None = None) -> Iterator[Job]:
    """The blocks of all the files, in order. Each file that is read gives at least one, and takes one of `numbers`."""
    indices = iter(range(limits.FILES) if numbers is None else numbers)

    def origin(label: str) -> Origin:
        if (index := next(indices, None)) is None:
            raise DataError(f"{label} is past the limit of {limits.FILES:,} files in a source. Split the source.")
        return Origin(label, index)

    for file in files:
        if file.path.is_dir():
            if file.query:
                raise _no_database(file.label)
            yield from columnar.folder_jobs(file.path, origin(file.label))
        else:
            yield from _file_jobs(file, request, origin)


def _no_database(label: str) -> DataError:
    advice = "Download it again if it should be one. To query another format, use the step `sql`."
    return DataError(f"{label} has a `query`, but is no SQLite or DuckDB file. {advice}")


def _file_jobs(file: InputFile, request: Request, origin: Callable[[str], Origin]) -> Iterator[Job]:
    kind, chosen_format = request.kind, request.options.format
    any_extension = bool(chosen_format)
    # The tables in an archive, with the kinds that their names allow.
    tables: dict[str, frozenset[Kind]] = {}

    def is_wanted(name: str) -> bool:
        return is_table(name, any_extension) or naming.extension(name) in naming.ARCHIVE

    def is_marked(name: str) -> bool:
        kinds = kinds_named(name, any_extension)
        if is_table(name, any_extension) and "sssom" not in name.lower():
            tables[name] = kinds
        return kind in kinds or naming.extension(name) in naming.ARCHIVE

    if kind:
        named = streams.members(file, is_marked)
        marked = (member for member in named if not member.archived or kind in _kinds_held(member, chosen_format))
        if (yield from _members_jobs(marked, request, origin)):
            request.passed_over.extend(f"{file.label}/{name}" for name, kinds in tables.items() if not kinds)
            return
    # An archive of one unmarked table is read whatever that table is called.
    is_lone_table = [naming.marked_kind(stem(name)) for name in tables] == [None]
    wanted = streams.members(file, is_wanted) if is_lone_table or not kind else ()
    if not (yield from _members_jobs(wanted, request, origin)):
        advice = f"Name its members like x_{kind}.tsv" if kind else "Pack a TSV, CSV, JSON or Parquet file"
        raise DataError(f"{file.label} holds no {kind or 'table'}. {advice}, or give the right file.")


def _members_jobs(
    members: Iterable[Member], request: Request, origin: Callable[[str], Origin]
) -> Generator[Job, None, bool]:
    """Returns whether any member was read."""
    was_read = False
    for member in members:
        start = member.start()
        # A download that failed often leaves an empty file. A file may be empty only if `columns` gives its header.
        if len(start) < streams.PEEK_BYTES and not start.strip(_BLANK) and not request.options.columns:
            raise DataError(f"{member.label} is empty. Download or export it again, or leave the file out.")
        reader = registry.reader_of(member, request.options.format)
        if member.query and not reader.takes_query:
            raise _no_database(member.label)
        try:
            yield from reader.jobs(member, origin(member.label), request)
            member.verify()
            was_read = True
        except KindMissingError:
            # Another member may hold that kind.
            if not member.archived:
                raise
    return was_read
