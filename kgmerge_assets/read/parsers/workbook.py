"""Reads one sheet of an Excel or OpenDocument workbook."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from kgmerge_assets.model.errors import DataError, suggestion
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import Block, Job, Origin, Request, Values, rows_per_block
from kgmerge_assets.read.parsers import header
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.system.arrays import SPACES

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_SAMPLE_ROWS = 200


@contextmanager
def _opened(handle: IO[bytes], label: str) -> Iterator["CalamineWorkbook"]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(handle):
            entries = zipfile.ZipFile(handle).infolist()
            limits.check_expansion(sum(each.file_size for each in entries), limits.most_bytes(handle.seek(0, 2)), label)
        handle.seek(0)
        yield CalamineWorkbook.from_filelike(handle)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"{label} cannot be read as a workbook ({error}). Save it again, with no password.") from None


class WorkbookReader(Reader):
    extensions = graph_extensions = tuple(sorted(naming.WORKBOOK))

    def recognises(self, member: streams.Member) -> bool:
        return super().recognises(member) and member.start().startswith((b"PK", b"\xd0\xcf"))

    def kinds(self, member: streams.Member) -> frozenset[Kind]:
        if member.archived:
            # Looking would use up the stream that the rows are to be read from.
            return frozenset()
        with streams.seekable(member) as handle, _opened(handle, member.label) as book:
            return frozenset(kind for name in book.sheet_names if (kind := naming.marked_kind(name)))

    def jobs(self, member: streams.Member, origin: Origin, request: Request) -> Iterator[Job]:
        return _jobs(member, origin, request)


def _jobs(member: streams.Member, origin: Origin, request: Request) -> Iterator[Job]:
    with streams.seekable(member) as handle, _opened(handle, origin.label) as book:
        rows = _rows(book, _choose(book, origin.label, request))
    at = _named_header(rows, request)
    if at is None and (at := header.by_layout(_sample(rows))) is None:
        raise DataError(f"{origin.label} is empty: it has no header row. Add one, or leave the file out.")
    names = _sample(rows)[at]
    limits.check_columns(len(names), origin.label)
    preamble = ["\t".join(str(cell) for cell in row) for row in rows[:at]]
    step = rows_per_block(len(names))
    for start in range(at + 1, max(len(rows), at + 2), step):
        yield partial(_block, rows[start : start + step], start + 1, names, preamble, replace(origin, unit="row"))


def _rows(book: "CalamineWorkbook", sheet: str, most: int | None = None) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False, nrows=most)


def _choose(book: "CalamineWorkbook", label: str, request: Request) -> str:
    from python_calamine import SheetVisibleEnum

    if (wanted := request.options.sheet) is not None:
        if wanted not in book.sheet_names:
            hint = suggestion(wanted, book.sheet_names)
            raise DataError(f"{label} has no sheet '{wanted}'.{hint} Its sheets: {', '.join(book.sheet_names)}.")
        return wanted
    names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    names = [name for name in names if request.kind and naming.marked_kind(name) == request.kind] or names
    if len(names) > 1:
        starts = {name: _rows(book, name, _SAMPLE_ROWS) for name in names}
        names = (
            [name for name in names if _named_header(starts[name], request) is not None]
            or [name for name in names if len(starts[name]) > 1 and len(starts[name][0]) > 1]
            or [name for name in names if starts[name]]
        )
    if len(names) > 1:
        raise DataError(f"{label} has tables on several sheets: {', '.join(names)}. Choose one with `sheet`.")
    return (names or book.sheet_names)[0]


def _sample(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[str(_value(cell)).strip(SPACES) for cell in row] for row in rows[:_SAMPLE_ROWS]]


def _named_header(rows: Sequence[Sequence[Any]], request: Request) -> int | None:
    return header.by_names(_sample(rows), request.is_header) if request.is_header else None


def _value(cell: Any) -> Any:
    # A workbook stores every number as a float.
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


def _block(rows: list[list[Any]], first: int, names: list[str], preamble: list[str], origin: Origin) -> Block:
    kept = [at for at, row in enumerate(rows) if any(not isinstance(cell, str) or cell.strip() for cell in row)]
    columns = []
    for column in range(len(names)):
        cells = {at: _value(rows[row][column]) for at, row in enumerate(kept) if rows[row][column] != ""}
        columns.append(Values(np.fromiter(cells, np.int64), list(cells.values())))
    return Block(origin, origin.rows(np.array(kept, np.int64) + first), names, columns, preamble=preamble)
