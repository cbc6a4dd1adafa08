"""Sends each file, or each member of an archive, to the reader of its format."""

from collections.abc import Callable, Iterator, Sequence

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import Job, KindMissingError, Origin, Request
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers import columnar, detection, registry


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
    kind, chosen_format = request.kind, request.options.format
    seen: dict[str, None] = {}

    def is_table(name: str) -> bool:
        return detection.is_table(name, bool(chosen_format))

    def is_marked(name: str) -> bool:
        seen[name] = None
        return kind in detection.kinds_named(name, bool(chosen_format)) or naming.extension(name) in naming.ARCHIVE

    found = False
    for wanted in (is_marked, is_table) if kind else (is_table,):
        for member in streams.members(file, wanted):
            if wanted is is_marked and member.archived and not _may_hold(member, request):
                continue
            try:
                yield from registry.reader_of(member, chosen_format).jobs(member, origin(member.label), request)
                member.verify()
                found = True
            except KindMissingError:
                # Another member may hold that kind.
                if not member.archived:
                    raise
        # An archive of one unmarked table is read whatever that table is called.
        if found or [naming.marked_kind(naming.stem(name)) for name in seen if is_table(name)] != [None]:
            break
    if not found:
        advice = f"Name its members like x_{kind}.tsv" if kind else "Pack a TSV, CSV, JSON or Parquet file"
        raise DataError(f"{file.label} holds no {kind or 'table'}. {advice}, or give the right file.")


def _may_hold(member: Member, request: Request) -> bool:
    return request.kind in detection.kinds_held(member, request.options.format)
