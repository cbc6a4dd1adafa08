"""Finds a table's header below any comments and title rows, and in a text file the delimiter that goes with it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, tee

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import Request
from kgmerge_assets.read.parsers.cells import Dialect, OpenQuoteError
from kgmerge_assets.system.arrays import SPACES

DELIMITERS = "\t,;|"
# How many rows, comments apart, are looked at.
SAMPLE_ROWS = 40
_MOST_CELLS = 10 * limits.COLUMNS
_WRAPPED = re.compile(r'"(?:[^"]++|"")*+"')
_ONE_NAME = re.compile(r"[\w.-]+")
_NUMERIC = re.compile(r"[-+]?[0-9][0-9.,]*")

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: Row
    dialect: Dialect
    start: int
    end: int

    def is_spaced(self, data: bytearray) -> bool:
        """Whether a space follows each delimiter, as in `a, b, c`."""
        line, delimiter = data[self.start : self.end], self.dialect.delimiter.encode()
        return delimiter != b"\t" and 0 < line.count(delimiter + b" ") == len(self.names) - 1


@dataclass(frozen=True)
class _Line:
    cells: Row
    start: int
    end: int


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _width(row: Row) -> int:
    return max((at for at, cell in enumerate(row, 1) if cell), default=0)


def _is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#")


def by_layout(rows: Sequence[Row], tabbed: bool = True) -> int | None:
    """The header's place among a table's first rows, when no name is expected in it."""
    body = [at for at, row in enumerate(rows) if _filled(row) and not _is_comment(row)]
    if not body:
        return next((at for at in reversed(range(len(rows))) if _filled(rows[at]) > 1), None)
    widest = max(_filled(rows[at]) for at in body)
    first = next(at for at in body if not _is_title(rows, at, widest))
    above = rows[first - 1] if first else ()
    # `#gene<TAB>disease` is a header. `# Made by hand, in March` is not, even above two columns.
    marked = _is_comment(above) and (tabbed or not any(" " in cell.lstrip("# ") for cell in above))
    if marked and _filled(above) == _width(above) >= max(_width(rows[first]), 2):
        return first - 1
    return first + 1 if _is_band(rows[first:]) else first


def by_names(rows: Iterable[Row], is_header: Callable[[Row], bool]) -> int | None:
    """The place of the first row that has the expected names."""
    widest, commented = 0, None
    for at, row in enumerate(rows):
        # Under a row as wide as itself, a match is a value such as "ID" in a table with other names.
        if _filled(row) > widest and is_header(row):
            if not _is_comment(row):
                return at
            # A comment may list the columns. It is the header only if no other follows.
            commented = at
        elif _filled(row) and not _is_comment(row):
            if commented is not None:
                break
            widest = max(widest, _filled(row))
        elif not _filled(row):
            widest = 0
    return commented


def _is_band(rows: Sequence[Row]) -> bool:
    """Whether the first row only groups the columns: it has gaps, and the next one has names above numbers."""
    if len(rows) < 3 or not (_filled(rows[0]) + 2 <= _filled(rows[1]) == len(set(rows[1])) == len(rows[1])):
        return False
    return not any(map(_NUMERIC.fullmatch, rows[1])) and any(map(_NUMERIC.fullmatch, rows[2]))


def _is_title(rows: Sequence[Row], at: int, widest: int) -> bool:
    row, filled = rows[at], _filled(rows[at])
    if filled == widest or not row[0]:
        # A table saved with its index has an unnamed first column.
        return filled == 1 and widest > 2
    if filled == 1:
        below = [each for each in rows[at + 1 :] if _filled(each) and not _is_comment(each)]
        set_apart = not _filled(rows[at + 1]) if below else False
        return set_apart or 2 * sum(len(each) > 1 for each in below) > max(len(below), 2)
    # A few rows of "Exported: | date", then a gap, then a wider table.
    gap = next((each for each in range(at, min(at + 8, len(rows))) if not _filled(rows[each])), None)
    if gap is None or any(_filled(each) == widest for each in rows[at:gap]):
        return False
    return next((_filled(each) for each in rows[gap:] if _filled(each)), 0) == widest


def _lines(data: bytearray, dialect: Dialect) -> Iterator[_Line]:
    start = sampled = 0
    while start < len(data) and sampled < SAMPLE_ROWS:
        end = data.index(b"\n", start) + 1
        if data.count(dialect.delimiter.encode(), start, end) > _MOST_CELLS:
            # Far too wide for a header: under the right delimiter that is refused, and otherwise of no interest.
            yield _Line(["?"] * (limits.COLUMNS + 1), start, end)
            return
        try:
            cells, end = dialect.record(data, start, 0)
        except OpenQuoteError:
            cells = [bytes(data[start:end])]
        row = [_name(cell.decode(errors="replace"), dialect) for cell in cells]
        yield _Line(row, start, end)
        start = end
        sampled += any(row) and not _is_comment(row)


def _name(cell: str, dialect: Dialect) -> str:
    if dialect.quotes != "none" and _WRAPPED.fullmatch(cell):
        cell = cell[1:-1].replace('""', '"')
    return cell.strip(SPACES)


def find(data: bytearray, form: str, request: Request, label: str) -> Header:
    """The header among a file's first bytes. `form` is the file's extension."""
    options = request.options
    usual = "," if form == "csv" else "\t"
    delimiters = options.delimiter or usual + DELIMITERS.replace(usual, "")
    dialects = [_dialect(each, request) for each in delimiters]
    if request.is_header:
        for dialect in dialects:
            lines, again = tee(_lines(data, dialect))
            at = by_names((line.cells for line in lines), request.is_header)
            if at is not None:
                line = next(islice(again, at, None))
                return Header(line.cells, dialect, line.start, line.end)
    found = [each for dialect in dialects if (each := _scored(data, dialect, dialect == dialects[0]))]
    if not found:
        raise DataError(f"{label} is empty: it has no header row. Add one, or leave the file out.")
    return max(found, key=lambda each: each[0])[1]


def _dialect(delimiter: str, request: Request) -> Dialect:
    quoting = request.options.quoting
    return Dialect(delimiter, ("tsv" if delimiter == "\t" else "csv") if quoting == "auto" else quoting)


def _scored(data: bytearray, dialect: Dialect, usual: bool) -> tuple[tuple[float, ...], Header] | None:
    """The header under one delimiter, and how well that delimiter explains the file."""
    lines = list(_lines(data, dialect))
    at = by_layout([line.cells for line in lines], dialect.delimiter == "\t")
    if at is None:
        return None
    names = lines[at].cells
    above = [line.cells for line in lines[:at] if not _is_comment(line.cells)]
    # One column whose values hold commas must not pass for a title above a table.
    if not usual and dialect.delimiter != "\t" and len(above) == 1 and _ONE_NAME.fullmatch("  ".join(above[0])):
        return None
    widths = Counter(len(line.cells) for line in islice(lines, at, None) if any(line.cells))
    regular = widths[len(names)] / widths.total()
    split = len(names) > 1
    score = (split, split and dialect.delimiter == "\t", regular, usual)
    return score, Header(names, dialect, lines[at].start, lines[at].end)
