"""Chooses a workbook's sheet, and reads the table on it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kgmerge_assets.model.errors import DataError, suggestion
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import limits, naming
from kgmerge_assets.read.files.block import Block, Job, Malformed, Origin, Request, Values, rows_per_block
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers import header_row
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.header_row import SAMPLE_ROWS, Row, is_comment, stripped
from kgmerge_assets.read.parsers.stray_rows import WATCHED_COLUMNS, StrayRows
from kgmerge_assets.system import arrays

if TYPE_CHECKING:
    from kgmerge_assets.read.parsers.workbooks.book import Book, Sheet


class WorkbookReader(Reader):
    """Imports calamine only when there is a workbook to read."""

    extensions = graph_extensions = tuple(sorted(naming.WORKBOOK))

    def recognises(self, member: Member) -> bool:
        return member.is_zipped_workbook() or member.start().startswith(b"\xd0\xcf\x11\xe0")

    def kinds(self, member: Member) -> frozenset[Kind]:
        from kgmerge_assets.read.parsers.workbooks.book import opened

        if member.archived:
            # Looking would use up the stream that the rows are to be read from.
            return frozenset()
        with opened(member) as book:
            return frozenset(kind for name in book.names if (kind := naming.marked_kind(name)))

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        from kgmerge_assets.read.parsers.workbooks.book import opened

        with opened(member) as book:
            name, sheet = _choose(book, origin.label, request)
        if sheet.uncomputed:
            raise DataError(
                f"{origin.label}, sheet {name}, cell {sheet.uncomputed}: the formula has no stored value. "
                "Open the workbook in a spreadsheet program, recalculate it and save it."
            )
        return _jobs(sheet, replace(origin, unit="row"), request)


def _choose(book: "Book", label: str, request: Request) -> tuple[str, "Sheet"]:
    if (wanted := request.options.sheet) is not None:
        if wanted not in book.names:
            hint = suggestion(wanted, book.names)
            raise DataError(f"{label} has no sheet '{wanted}'.{hint} Its sheets: {', '.join(book.names)}.")
        return wanted, book.sheet(wanted)
    marked = [name for name in book.names if request.kind and naming.marked_kind(name) == request.kind]
    visible = [name for name in marked if name in book.visible_names] or marked or book.visible_names or book.names
    sheets = {name: book.sheet(name) for name in visible}
    is_header = request.is_header
    names = (
        [name for name, each in sheets.items() if is_header and header_row.by_names(_top(each)[0], is_header)]
        or [name for name, each in sheets.items() if len(each.rows) > 1 and len(each.column_numbers) > 1]
        or [name for name, each in sheets.items() if each.rows or each.uncomputed]
    )
    if len(names) > 1:
        raise DataError(f"{label} has tables on several sheets: {', '.join(names)}. Choose one with `sheet`.")
    if not names:
        raise DataError(f"{label} is empty: it has no header row. Add one, or leave the file out.")
    return names[0], sheets[names[0]]


def _texts(row: Sequence[Any]) -> list[str]:
    return stripped(list(map(str, row)))


def _top(sheet: "Sheet") -> tuple[list[Row], list[int]]:
    """A sheet's first rows as text, with one empty row for each gap, and their numbers."""
    rows: list[Row] = []
    numbers: list[int] = []
    sampled = 0
    for number, row in zip(sheet.row_numbers, sheet.rows, strict=True):
        if numbers and number > numbers[-1] + 1:
            rows.append([""])
            numbers.append(number - 1)
        rows.append(_texts(row))
        numbers.append(number)
        if (sampled := sampled + (not is_comment(rows[-1]))) == SAMPLE_ROWS:
            break
    return rows, numbers


def _header(sheet: "Sheet", label: str, request: Request) -> tuple[Row, int]:
    """The column names, and the index of the first row below them."""
    number, listed = request.options.header_row, request.options.column_names
    if number and number not in sheet.row_numbers:
        raise DataError(f"{label}: `header_row` is {number}, and that row is empty. Correct it.")
    if not (number or listed):
        rows, numbers = _top(sheet)
        guess = (request.is_header and header_row.by_names(rows, request.is_header)) or header_row.by_layout(rows)
        if not guess:
            raise DataError(f"{label} is empty: it has no header row. Add one, or leave the file out.")
        guess.check(label, "row", numbers[guess.problem_index])
        number = numbers[guess.index]
    below = bisect_left(sheet.row_numbers, (number or 0) + 1)
    if not listed:
        return _texts(sheet.rows[below - 1]), below
    offsets = [each - sheet.column_numbers[0] for each in sheet.column_numbers]
    return [listed[at] if at < len(listed) else "" for at in offsets], below


def _jobs(sheet: "Sheet", origin: Origin, request: Request) -> Iterator[Job]:
    written, first = _header(sheet, origin.label, request)
    limits.check_columns(len(written), origin.label)
    rows = sheet.rows[first:]
    # A column that only a title reaches into is no part of the table.
    used = [at for at, name in enumerate(written) if name or any(row[at] != "" for row in rows)]
    rows = [[row[at] for at in used] for row in rows] if len(used) < len(written) else rows
    names = [written[at] or f"column_{sheet.column_numbers[at]}" for at in used]
    preamble = ["\t".join(map(str, row)) for row in sheet.rows[: max(first - 1, 0)]]
    strays = StrayRows([written[at] for at in used], list(map(_texts, rows[:SAMPLE_ROWS])), request)
    table, numbers, step = (
        _SheetTable(origin, names, preamble, strays),
        sheet.row_numbers[first:],
        rows_per_block(len(names)),
    )
    for start in range(0, max(len(rows), 1), step):
        yield partial(table.block, rows[start : start + step], numbers[start : start + step])


@dataclass(frozen=True)
class _SheetTable:
    origin: Origin
    names: Sequence[str]
    preamble: Sequence[str]
    strays: StrayRows

    def block(self, rows: list[list[Any]], numbers: list[int]) -> Block:
        strays = dict(self._stray_rows(rows, numbers))
        kept = [at for at in range(len(rows)) if at not in strays]
        columns = []
        for column in range(len(self.names)):
            cells = {at: rows[row][column] for at, row in enumerate(kept) if rows[row][column] != ""}
            columns.append(Values(np.fromiter(cells, np.int64), list(cells.values())))
        positions = self.origin.rows(np.array(numbers, np.int64)[kept])
        return Block(self.origin, positions, self.names, columns, list(strays.values()), preamble=self.preamble)

    def _stray_rows(self, rows: list[list[Any]], numbers: list[int]) -> Iterator[tuple[int, Malformed]]:
        watched = range(min(len(self.names), WATCHED_COLUMNS))
        columns = [arrays.without_empty(arrays.texts([str(row[at]) for row in rows])) for at in watched]
        for at in self.strays.suspects(columns):
            cells = _texts(rows[at])
            if reason := self.strays.reason(cells, f"{self.origin.label}, row {numbers[at]}"):
                yield at, Malformed(self.origin.rows(numbers[at]), reason, "\t".join(cells).rstrip())
