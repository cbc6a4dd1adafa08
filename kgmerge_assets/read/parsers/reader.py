"""Sends each file, or each member of an archive, to the reader of its format."""

from collections.abc import Callable, Iterator, Sequence

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import Job, KindMissingError, Origin, Request
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers import columnar, delimited, documents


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
    kind = request.kind
    seen: list[str] = []

    def is_table(name: str) -> bool:
        is_notes = naming.stem(name).lower().startswith(("readme", "licen", "changelog"))
        return naming.extension(name) in naming.TABLES and not naming.is_hidden(name) and not is_notes

    def is_marked(name: str) -> bool:
        seen.append(name)
        return kind in naming.kinds_named(name) or naming.extension(name) in naming.ARCHIVE

    found = False
    for wanted in (is_marked, is_table) if kind else (is_table,):
        for member in streams.members(file, wanted):
            if wanted is is_marked and member.archived and kind not in naming.kinds_held(member.name, member.start()):
                continue
            try:
                yield from _reader_of(member)(member, origin(member.label), request)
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


def _reader_of(member: Member) -> Callable[[Member, Origin, Request], Iterator[Job]]:
    start, form = member.start(), naming.extension(member.name)
    if form in ("parquet", "pq") or (start.startswith(b"PAR1") and b"\x15" in start[4:5]):
        return columnar.parquet_jobs
    if form in naming.DATABASE or (start[8:12] == b"DUCK" and b"\0" in start[12:20]):
        return columnar.database_jobs
    if form in naming.WORKBOOK and start.startswith((b"PK", b"\xd0\xcf")):
        from kgmerge_assets.read.parsers import workbook

        return workbook.jobs
    text = start[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    if text[:14].lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise DataError(f"{member.label} is a web page or XML, not a table. Download the file itself.")
    if text.startswith(b"version https://git-lfs"):
        raise DataError(f"{member.label} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if form in naming.JSON or b"".join(text.split()).startswith((b'{"', b'[{"')):
        return documents.jobs
    return delimited.jobs
