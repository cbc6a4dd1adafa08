"""Looks into a sheet's XML for what calamine hides or cannot survive.

calamine gives a formula with no stored value as an empty cell. It also allocates the whole rectangle that the cells
span, and ends the process if that fails. So a sparse sheet is rewritten without its empty rows and columns.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count
from xml.sax.saxutils import unescape

from kgmerge_assets.read.files import limits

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


@dataclass(frozen=True)
class SheetSurvey:
    """`rows` and `columns` have the original numbers, from 1, if empty ones were taken out."""

    rows: Sequence[int] = ()
    columns: Sequence[int] = ()
    # The first cell whose formula has no stored value.
    uncomputed: str | None = None


def column_letters(number: int) -> str:
    return column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def survey_xlsx(xml: bytes, recalculates: bool, label: str) -> tuple[SheetSurvey, bytes | None]:
    """A sheet's survey, and the XML to read in its place if it is sparse."""
    uncomputed = _uncomputed(xml, recalculates) if re.search(rb"f[ >/]", xml) else None
    widest = max(map(_column_number, set(re.findall(rb"""r=["']([A-Z]{1,7})[0-9]""", xml))), default=0)
    numbers = set(re.findall(rb"""r=["'][A-Z]{1,7}([0-9]{1,10})""", xml))
    if widest * max(map(int, numbers), default=0) <= max(_FEW_CELLS, min(len(xml) // 8, limits.SHEET_CELLS)):
        return SheetSurvey(uncomputed=uncomputed), None
    xml = _EMPTY_CELL.sub(b"", xml)
    tagged = re.compile(b"(" + _TAG + rb"c\s[^>]*?)" + _REFERENCE.pattern)
    rows = sorted({int(each[3]) for each in tagged.finditer(xml)})
    letters = sorted({each[2] for each in tagged.finditer(xml)}, key=_column_number)
    limits.check_sheet(len(rows) * len(letters), label)
    new_row = dict(zip(rows, count(1)))
    new_column = {each: column_letters(number).encode() for number, each in enumerate(letters, 1)}
    xml = tagged.sub(lambda each: b'%sr="%s%d"' % (each[1], new_column[each[2]], new_row[int(each[3])]), xml)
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
    found = _REFERENCE.search(attributes)
    return (found[1] + found[2]).decode() if found else "with no address"


def shared_text_size(xml: bytes, shared_strings: bytes) -> int:
    """The size of the shared strings when each cell has its own copy, as in calamine."""
    sizes = list(map(len, re.split(_TAG + rb"si[ >/]", shared_strings)[1:]))
    if max(sizes, default=0) * (len(xml) // 20) < limits.EXPANSION_FLOOR:
        return 0
    return sum(sizes[at] for at in map(int, _SHARED_STRING_CELL.findall(xml)) if at < len(sizes))


def survey_ods(xml: bytes, most_bytes: int, label: str) -> tuple[dict[str, SheetSurvey], bytes]:
    """The survey of each sheet, and the document without its empty rows."""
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
                self.uncomputed = self.uncomputed or f"{column_letters(column)}{first}"
        if not width:
            return b""
        self._width, self._size = max(self._width, width), self._size + repeats * most_repeated * len(content) // width
        limits.check_sheet((len(self.rows) + repeats) * self._width, self._label)
        limits.check_expansion(self._size, self._most_bytes, self._label)
        self.rows += range(first, first + repeats)
        return row[0]


def _repeats(attributes: bytes) -> int:
    found = _ODS_REPEATS.search(attributes)
    return int(found[1]) if found else 1
