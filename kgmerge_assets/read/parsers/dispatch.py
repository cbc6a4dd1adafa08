"""Sends each file, or each member of an archive, to the reader of its format."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import Job, KindMissingError, Origin, Request
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers import columnar, detection, registry

# White space and byte-order marks.
_BLANK = b" \t\r\n\xef\xbb\xbf\xff\xfe"


def jobs(files: Sequence[InputFile], request: Request, numbers: range | None = None) -> Iterator[Job]:
    """The blocks of all the files, in order. Each file that is read gives at least one, and takes one of `numbers`."""
    indices = iter(range(limits.FILES) if numbers is None else numbers)

    def origin(label: str) -> Origin:
        if (index := next(indices, None)) is None:
            raise DataError(f"{label} is past the limit of {limits.FILES:,} files in a source. Split the source.")
        return Origin(label, index)

    for file in files:
        if file.path.is_dir():
            yield from columnar.folder_jobs(file.path, origin(file.label))
        else:
            yield from _file_jobs(file, request, origin)


def _file_jobs(file: InputFile, request: Request, origin: Callable[[str], Origin]) -> Iterator[Job]:
    kind, any_extension = request.kind, bool(request.options.format)
    # The tables in an archive, with the kinds that their names allow.
    tables: dict[str, frozenset[Kind]] = {}

    def is_table(name: str) -> bool:
        return detection.is_table(name, any_extension) or naming.extension(name) in naming.ARCHIVE

    def is_marked(name: str) -> bool:
        kinds = detection.kinds_named(name, any_extension)
        if detection.is_table(name, any_extension) and "sssom" not in name.lower():
            tables[name] = kinds
        return kind in kinds or naming.extension(name) in naming.ARCHIVE

    if kind:
        marked = (each for each in streams.members(file, is_marked) if _may_hold(each, request))
        if (yield from _members_jobs(marked, request, origin)):
            request.passed_over.extend(f"{file.label}/{name}" for name, kinds in tables.items() if not kinds)
            return
    # An archive of one unmarked table is read whatever that table is called.
    is_lone_table = [naming.marked_kind(detection.stem(name)) for name in tables] == [None]
    if (kind and not is_lone_table) or not (yield from _members_jobs(streams.members(file, is_table), request, origin)):
        advice = f"Name its members like x_{kind}.tsv" if kind else "Pack a TSV, CSV, JSON or Parquet file"
        raise DataError(f"{file.label} holds no {kind or 'table'}. {advice}, or give the right file.")


def _may_hold(member: Member, request: Request) -> bool:
    return not member.archived or request.kind in detection.kinds_held(member, request.options.format)


def _refuse_empty(member: Member, request: Request) -> None:
    """A download that failed often leaves an empty file. Only where `columns` stands for the header may it be one."""
    start = member.start()
    if len(start) < streams.PEEK_BYTES and not start.strip(_BLANK) and not request.options.columns:
        raise DataError(f"{member.label} is empty. Download or export it again, or leave the file out.")


def _members_jobs(
    members: Iterable[Member], request: Request, origin: Callable[[str], Origin]
) -> Generator[Job, None, bool]:
    """Returns whether any member was read."""
    found = False
    for member in members:
        _refuse_empty(member, request)
        try:
            yield from registry.reader_of(member, request.options.format).jobs(member, origin(member.label), request)
            member.verify()
            found = True
        except KindMissingError:
            # Another member may hold that kind.
            if not member.archived:
                raise
    return found
