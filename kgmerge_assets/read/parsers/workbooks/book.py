"""Opens a workbook with calamine, and gives the filled rows and columns of its sheets."""

import io
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import containers, limits, streams
from kgmerge_assets.read.parsers.workbooks import sheet_xml
from kgmerge_assets.read.parsers.workbooks.sheet_xml import SheetSurvey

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


@contextmanager
def opened(member: streams.Member) -> Iterator["Book"]:
    try:
        with streams.seekable(member) as handle, containers.reporting_damage(member.label):
            yield Book(handle, member)
    except (CalamineError, KeyError, RuntimeError, ElementTree.ParseError) as error:
        advice = "Save it again, with no password."
        raise DataError(f"{member.label} cannot be read as a workbook ({error}). {advice}") from None


class Book:
    def __init__(self, handle: IO[bytes], member: streams.Member) -> None:
        self._label, self._most_bytes = member.label, member.most_bytes
        self._zip = zipfile.ZipFile(handle) if handle.read(2) == b"PK" else None
        self._entries = {each.filename.lower(): each for each in self._zip.infolist()} if self._zip else {}
        limits.check_expansion(sum(each.file_size for each in self._entries.values()), self._most_bytes, self._label)
        if "xl/workbook.bin" in self._entries:
            self._check_binary_sheets()
        self._ods_surveys: dict[str, SheetSurvey] = {}
        if content := self._read("content.xml"):
            # calamine loads every sheet of an OpenDocument file as it opens it.
            self._ods_surveys, content = sheet_xml.survey_ods(content, self._most_bytes, self._label)
            handle = self._with("content.xml", content)
        handle.seek(0)
        self._book = CalamineWorkbook.from_filelike(handle)
        sheets = [each for each in self._book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        self.names = [each.name for each in sheets]
        self.visible_names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]

    def sheet(self, name: str) -> Sheet:
        survey, book = self._surveyed(name)
        found = book.get_sheet_by_name(name, load_merged_cells=False)
        top, left = found.start or (0, 0)
        cells: list[list[Any]] = found.to_python(preserve_errors=True)
        rows = {
            survey.rows[at] if survey.rows else at + 1: list(map(_value, row))
            for at, row in enumerate(cells, top)
            if row.count("") < len(row) and any(not isinstance(cell, str) or cell.strip() for cell in row)
        }
        used = [at for at in range(found.width) if any(row[at] != "" for row in rows.values())]
        columns = [survey.columns[left + at] if survey.columns else left + at + 1 for at in used]
        return Sheet([[row[at] for at in used] for row in rows.values()], list(rows), columns, survey.uncomputed)

    def _surveyed(self, name: str) -> tuple[SheetSurvey, CalamineWorkbook]:
        """A sheet's survey, and the workbook from which it is safe to load it."""
        if not (workbook := self._read("xl/workbook.xml")):
            return self._ods_surveys.get(name, SheetSurvey()), self._book
        entry = self._xlsx_entry(workbook, name)
        xml = self._read(entry)
        size = sheet_xml.shared_text_size(xml, self._read("xl/sharedstrings.xml"))
        limits.check_expansion(size, self._most_bytes, self._label)
        survey, compact = sheet_xml.survey_xlsx(xml, b'fullCalcOnLoad="1"' in workbook, self._label)
        return survey, CalamineWorkbook.from_filelike(self._with(entry, compact)) if compact else self._book

    def _xlsx_entry(self, workbook: bytes, name: str) -> str:
        sheets = {each.get("name"): each for each in ElementTree.fromstring(workbook).iterfind(".//{*}sheet")}
        relation = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}["id"]
        relations = ElementTree.fromstring(self._read("xl/_rels/workbook.xml.rels"))
        target = {each.get("Id"): each.get("Target", "") for each in relations}[relation]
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
            for name, each in self._entries.items():
                archive.writestr(each.filename, content if name == entry else self._read(name))
        copy.seek(0)
        return copy


def _value(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    # A workbook stores every number as a float.
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
