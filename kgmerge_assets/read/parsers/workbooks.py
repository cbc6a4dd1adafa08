"""Reads Excel and OpenDocument workbooks with calamine: chooses a sheet, and reads the table on it.

A sheet's XML is surveyed first. calamine gives a formula with no stored value as an empty cell. It also allocates the
whole rectangle that the cells span, and ends the process if that fails. So a sparse sheet is rewritten without its
empty rows and columns.
"""

import io
import posixpath
import re
import struct
import zipfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from kgmerge_assets.model.errors import DataError, suggestion
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import limits, naming, streams
from kgmerge_assets.read.files.block import Block, Job, Malformed, Origin, Request, Values, rows_per_block
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers import header_row
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.header_row import SAMPLE_ROWS, WATCHED_COLUMNS, Row, StrayRows, is_comment, stripped
from kgmerge_assets.system import arrays

# A rectangle up to this size is not worth shrinking.
_FEW_CELLS = 1 << 20

_TAG = rb"<(?:\w+:)?"
_EMPTY_CELL = re.compile(_TAG + rb"c\s[^>]*/>")
_REFERENCE = re.compile(rb"""r=["']([A-Z]{1,7})([0-9]{1,10})["']""")
_FORMULA_CELL = re.compile(
    _TAG
    + rb"c(\s[^>]*)?>\s*"
    + _TAG
    + rb"f\b[^>]*?(?:/>|>[^<]*</[\w:]+>)\s*(?:"
    + _TAG
    + rb"(?:v|(is))\b[^>/]*>([^<]*))?"
)
_SHARED_STRING_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*""" + _TAG + rb"v>([0-9]{1,10})")

_ODS_TABLE = re.compile(rb'(<table:table\s[^>]*?table:name="([^"]*)")')
_ODS_ROW = re.compile(rb"<table:table-row(\s[^>]*?)?(?:/>|>(.*?)</table:table-row>)", re.S)
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>")
_ODS_REPEATS = re.compile(rb'number-(?:rows|columns)-repeated="([0-9]{1,10})"')

# The record of a binary sheet that states its first and last row and column.
_XLSB_DIMENSIONS = re.compile(rb"\x94\x01\x10(.{16})", re.S)


@dataclass(frozen=True)
class Sheet:
    """The rows and columns that hold something, with their numbers from 1. An empty cell is ""."""

    rows: list[list[Any]]
    row_numbers: list[int]
    column_numbers: list[int]
    # The first cell whose formula has no stored value.
    uncomputed: str | None


@dataclass(frozen=True)
class SheetSurvey:
    """`rows` and `columns` have the original numbers, from 1, if empty ones were taken out."""

    rows: Sequence[int] = ()
    columns: Sequence[int] = ()
    # The first cell whose formula has no stored value.
    uncomputed: str | None = None


class Book:
    def __init__(self, handle: IO[bytes], member: Member) -> None:
        self._label, self._most_bytes = member.label, member.most_bytes
        self._zip = zipfile.ZipFile(handle) if handle.read(2) == b"PK" else None
        self._entries = {entry.filename.lower(): entry for entry in self._zip.infolist()} if self._zip else {}
        limits.check_expansion(sum(entry.file_size for entry in self._entries.values()), self._most_bytes, self._label)
        if "xl/workbook.bin" in self._entries:
            self._check_binary_sheets()
        self._ods_surveys: dict[str, SheetSurvey] = {}
        if content := self._read("content.xml"):
            # calamine loads every sheet of an OpenDocument file as it opens it.
            self._ods_surveys, content = _survey_ods(content, self._most_bytes, self._label)
            handle = self._with("content.xml", content)
        handle.seek(0)
        self._book = CalamineWorkbook.from_filelike(handle)
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible_names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def sheet(self, name: str) -> Sheet:
        survey, book = self._surveyed(name)
        loaded = book.get_sheet_by_name(name, load_merged_cells=False)
        top, left = loaded.start or (0, 0)
        cells: list[list[Any]] = loaded.to_python(preserve_errors=True)
        rows = {
            survey.rows[at] if survey.rows else at + 1: list(map(_value, row))
            for at, row in enumerate(cells, top)
            if row.count("") < len(row) and any(not isinstance(cell, str) or cell.strip() for cell in row)
        }
        used = [at for at in range(loaded.width) if any(row[at] != "" for row in rows.values())]
        columns = [survey.columns[left + at] if survey.columns else left + at + 1 for at in used]
        return Sheet([[row[at] for at in used] for row in rows.values()], list(rows), columns, survey.uncomputed)

    def _surveyed(self, name: str) -> tuple[SheetSurvey, CalamineWorkbook]:
        """A sheet's survey, and the workbook from which it is safe to load it."""
        if not (workbook := self._read("xl/workbook.xml")):
            return self._ods_surveys.get(name, SheetSurvey()), self._book
        entry = self._xlsx_entry(workbook, name)
        xml = self._read(entry)
        size = _shared_text_size(xml, self._read("xl/sharedstrings.xml"))
        limits.check_expansion(size, self._most_bytes, self._label)
        survey, compact = _survey_xlsx(xml, b'fullCalcOnLoad="1"' in workbook, self._label)
        return survey, CalamineWorkbook.from_filelike(self._with(entry, compact)) if compact else self._book

    def _xlsx_entry(self, workbook: bytes, name: str) -> str:
        sheets = {sheet.get("name"): sheet for sheet in ElementTree.fromstring(workbook).iterfind(".//{*}sheet")}
        relation = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}["id"]
        relations = ElementTree.fromstring(self._read("xl/_rels/workbook.xml.rels"))
        target = {link.get("Id"): link.get("Target", "") for link in relations}[relation]
        return posixpath.normpath(posixpath.join("xl", re.sub("^xl/", "", target))).lstrip("/").lower()

    def _check_binary_sheets(self) -> None:
        for entry in self._entries:
            if entry.startswith("xl/worksheets/") and (stated := _XLSB_DIMENSIONS.search(self._read(entry), 0, 1024)):
                top, bottom, left, right = struct.unpack("<4I", stated[1])
                limits.check_sheet((bottom - top + 1) * (right - left + 1), self._label)

    def _read(self, entry: str) -> bytes:
        return self._zip.read(self._entries[entry]) if self._zip and entry in self._entries else b""

    def _with(self, entry: str, content: bytes) -> IO[bytes]:
        """A copy of the workbook in which one entry has other content."""
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as archive:
            for name, info in self._entries.items():
                archive.writestr(info.filename, content if name == entry else self._read(name))
        copy.seek(0)
        return copy


@contextmanager
def opened(member: Member) -> Iterator[Book]:
    try:
        with streams.seekable(member) as handle, streams.reporting_damage(member.label):
            yield Book(handle, member)
    except (CalamineError, KeyError, RuntimeError, ElementTree.ParseError) as error:
        advice = "Save it again, with no password."
        raise DataError(f"{member.label} cannot be read as a workbook ({error}). {advice}") from None


def _value(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    # A workbook stores every number as a float.
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


class WorkbookReader(Reader):
    extensions = graph_extensions = tuple(sorted(naming.WORKBOOK))

    def recognises(self, member: Member) -> bool:
        return member.is_zipped_workbook() or member.start().startswith(b"\xd0\xcf\x11\xe0")

    def kinds(self, member: Member) -> frozenset[Kind]:
        if member.archived:
            # A member of an archive can be read only once, and that is needed for its rows.
            return frozenset()
        with opened(member) as book:
            return frozenset(kind for name in book.names if (kind := naming.marked_kind(name)))

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        with opened(member) as book:
            name, sheet = _choose(book, origin.label, request)
        if sheet.uncomputed:
            raise DataError(
                f"{origin.label}, sheet {name}, cell {sheet.uncomputed}: the formula has no stored value. "
                "Open the workbook in a spreadsheet program, recalculate it and save it."
            )
        return _jobs(sheet, replace(origin, unit="row"), request)


def _choose(book: Book, label: str, request: Request) -> tuple[str, Sheet]:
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
        [name for name, sheet in sheets.items() if is_header and header_row.by_names(_top(sheet)[0], is_header)]
        or [name for name, sheet in sheets.items() if len(sheet.rows) > 1 and len(sheet.column_numbers) > 1]
        or [name for name, sheet in sheets.items() if sheet.rows or sheet.uncomputed]
    )
    if len(names) > 1:
        raise DataError(f"{label} has tables on several sheets: {', '.join(names)}. Choose one with `sheet`.")
    if not names:
        raise DataError(f"{label} is empty: it has no header row. Add one, or leave the file out.")
    return names[0], sheets[names[0]]


def _texts(row: Sequence[Any]) -> list[str]:
    return stripped(list(map(str, row)))


def _top(sheet: Sheet) -> tuple[list[Row], list[int]]:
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


def _header(sheet: Sheet, label: str, request: Request) -> tuple[Row, int]:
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
    offsets = [column - sheet.column_numbers[0] for column in sheet.column_numbers]
    return [listed[at] if at < len(listed) else "" for at in offsets], below


def _jobs(sheet: Sheet, origin: Origin, request: Request) -> Iterator[Job]:
    written, first = _header(sheet, origin.label, request)
    limits.check_columns(len(written), origin.label)
    rows = sheet.rows[first:]
    # A column that only a title reaches into is no part of the table.
    used = [at for at, name in enumerate(written) if name or any(row[at] != "" for row in rows)]
    rows = [[row[at] for at in used] for row in rows] if len(used) < len(written) else rows
    names = [written[at] or f"column_{sheet.column_numbers[at]}" for at in used]
    preamble = ["\t".join(map(str, row)) for row in sheet.rows[: max(first - 1, 0)]]
    strays = StrayRows([written[at] for at in used], list(map(_texts, rows[:SAMPLE_ROWS])), request)
    table = _SheetTable(origin, names, preamble, strays)
    numbers, step = sheet.row_numbers[first:], rows_per_block(len(names))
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


def _column_letters(number: int) -> str:
    return _column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _survey_xlsx(xml: bytes, recalculates: bool, label: str) -> tuple[SheetSurvey, bytes | None]:
    """A sheet's survey, and the XML to read in its place if it is sparse."""
    uncomputed = _uncomputed(xml, recalculates) if re.search(rb"f[ >/]", xml) else None
    widest = max(map(_column_number, set(re.findall(rb"""r=["']([A-Z]{1,7})[0-9]""", xml))), default=0)
    numbers = set(re.findall(rb"""r=["'][A-Z]{1,7}([0-9]{1,10})""", xml))
    if widest * max(map(int, numbers), default=0) <= max(_FEW_CELLS, min(len(xml) // 8, limits.SHEET_CELLS)):
        return SheetSurvey(uncomputed=uncomputed), None
    xml = _EMPTY_CELL.sub(b"", xml)
    tagged = re.compile(b"(" + _TAG + rb"c\s[^>]*?)" + _REFERENCE.pattern)
    rows = sorted({int(cell[3]) for cell in tagged.finditer(xml)})
    letters = sorted({cell[2] for cell in tagged.finditer(xml)}, key=_column_number)
    limits.check_sheet(len(rows) * len(letters), label)
    new_row = dict(zip(rows, count(1)))
    new_column = {column: _column_letters(number).encode() for number, column in enumerate(letters, 1)}
    xml = tagged.sub(lambda cell: b'%sr="%s%d"' % (cell[1], new_column[cell[2]], new_row[int(cell[3])]), xml)
    return SheetSurvey(rows, list(map(_column_number, letters)), uncomputed), xml


def _uncomputed(xml: bytes, recalculates: bool) -> str | None:
    """openpyxl stores no value for a formula. XlsxWriter stores 0 for each, and asks Excel to recalculate."""
    first, all_zero = None, recalculates
    for cell in _FORMULA_CELL.finditer(xml):
        attributes, is_inline, value = cell[1] or b"", cell[2], cell[3]
        if not (value or is_inline or re.search(rb"""t=["']str["']""", attributes)):
            return _cell_name(attributes)
        first, all_zero = first or _cell_name(attributes), all_zero and value == b"0"
    return first if all_zero else None


def _cell_name(attributes: bytes) -> str:
    reference = _REFERENCE.search(attributes)
    return (reference[1] + reference[2]).decode() if reference else "with no address"


def _shared_text_size(xml: bytes, shared_strings: bytes) -> int:
    """The size of the shared strings when each cell has its own copy, as in calamine."""
    sizes = list(map(len, re.split(_TAG + rb"si[ >/]", shared_strings)[1:]))
    if max(sizes, default=0) * (len(xml) // 20) < limits.EXPANSION_FLOOR:
        return 0
    return sum(sizes[at] for at in map(int, _SHARED_STRING_CELL.findall(xml)) if at < len(sizes))


def _survey_ods(xml: bytes, most_bytes: int, label: str) -> tuple[dict[str, SheetSurvey], bytes]:
    """The survey of each sheet, and the document without its empty rows."""
    # This imports all of urllib, which other builds need not wait for.
    from xml.sax.saxutils import unescape

    start, *rest = _ODS_TABLE.split(xml)
    surveys, parts = {}, [start]
    for tag, name, content in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        table = _OdsTable(most_bytes, label)
        parts += [tag, _ODS_ROW.sub(table.kept_row, content)]
        title = unescape(name.decode(errors="replace"), {"&quot;": '"', "&apos;": "'"})
        surveys[title] = SheetSurvey(table.rows, uncomputed=table.uncomputed)
    return surveys, b"".join(parts)


class _OdsTable:
    """OpenDocument writes a run of equal rows or cells once, with a count."""

    def __init__(self, most_bytes: int, label: str) -> None:
        self.rows: list[int] = []
        self.uncomputed: str | None = None
        self._most_bytes, self._label = most_bytes, label
        self._last_row = self._width = self._size = 0

    def kept_row(self, row: re.Match[bytes]) -> bytes:
        first, repeats, content = self._last_row + 1, _repeats(row[1] or b""), row[2] or b""
        self._last_row += repeats
        column = width = most_repeated = 0
        for attributes in _ODS_CELL.findall(content):
            column += _repeats(attributes)
            if b"value-type=" in attributes:
                width, most_repeated = column, max(most_repeated, _repeats(attributes))
            elif b"table:formula=" in attributes and attributes.endswith(b"/"):
                self.uncomputed = self.uncomputed or f"{_column_letters(column)}{first}"
        if not width:
            return b""
        self._width, self._size = max(self._width, width), self._size + repeats * most_repeated * len(content) // width
        limits.check_sheet((len(self.rows) + repeats) * self._width, self._label)
        limits.check_expansion(self._size, self._most_bytes, self._label)
        self.rows += range(first, first + repeats)
        return row[0]


def _repeats(attributes: bytes) -> int:
    repeats = _ODS_REPEATS.search(attributes)
    return int(repeats[1]) if repeats else 1
