"""The careful way from lines to cells, for chunks with ragged rows, odd quotes or stray carriage returns.

Whole arrays are split at once. Only the lines whose quotes need judgement are looked at one by one.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.read.files.block import Malformed, Origin
from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays

# No UTF-8 text holds this byte, so it can stand between cells whatever they hold.
_BETWEEN = b"\xff"
_INSIDE_QUOTES = '(?:[^"]|"")*'
_OPEN = re.compile(rb'"(?:[^"]++|"")*+')
_QUOTED_TAB = r'(?:^|\t)"[^"]*\t[^"]*"[\t\r\n]'
_QUOTE_ADVICE = "Close the quote, set `quoting: none` if quotes are ordinary characters"
_TAB_ADVICE = "Remove the tab, set `quoting: csv`"
_SURPLUS_ADVICE = "Remove the surplus cells, name their columns in the header"
_NEXT_LINE = re.compile(rb"\s*+^(.*)", re.M)


class OpenQuoteError(Exception):
    """A quoted cell has no end."""


@dataclass(frozen=True)
class Dialect:
    """Under `tsv` rules a delimiter always ends a cell, and under `csv` rules only outside quotes."""

    delimiter: str
    quotes: Literal["none", "tsv", "csv"]

    @cached_property
    def code(self) -> str:
        """The delimiter for a regular expression."""
        return f"\\x{ord(self.delimiter):02x}"

    @cached_property
    def tidy_line(self) -> str:
        """A pattern for a line whose every quote belongs to a quoted cell that ends on that line."""
        cell = f'(?:"(?:[^"\\n]|"")*"|[^"\\n{self.code}]*)'
        return f"{cell}(?:{self.code}{cell})*\\r?\\n"

    @cached_property
    def _plain(self) -> re.Pattern[bytes]:
        return re.compile(f"[^\\n{self.code}]*".encode())

    @cached_property
    def _quoted(self) -> re.Pattern[bytes]:
        padding = " *" if self.quotes == "csv" and self.delimiter != " " else ""
        return re.compile(f'{padding}("(?:[^"]++|"")*+"){padding}\\r*(?=[\\n{self.code}])'.encode())

    def record(self, data: bytearray, start: int, width: int) -> tuple[list[bytes], int]:
        """The cells, still in their quotes, of the row that begins at `start`, and where the next row begins."""
        cells: list[bytes] = []
        while True:
            plain = self._plain.match(data, start)
            assert plain
            cell, end = bytes(plain[0]), plain.end()
            if self.quotes != "none" and b'"' in cell:
                cell, end = self._with_quotes(data, start, end, len(cells) + 1, width)
            if data[end] == ord("\n"):
                return [*cells, cell.rstrip(b"\r")], end + 1
            cells.append(cell)
            start = end + 1

    def _with_quotes(self, data: bytearray, start: int, end: int, nth: int, width: int) -> tuple[bytes, int]:
        quoted = self._quoted.match(data, start)
        if quoted and (quoted.end() == end or (self.quotes == "csv" and self.delimiter != "\t")):
            return bytes(quoted[1]), quoted.end()
        if quoted and self.quotes == "csv" and not self._swallows_a_row(quoted[1], width):
            return bytes(quoted[1]), quoted.end()
        if _OPEN.fullmatch(data, start, end):
            if self.quotes == "csv" and self.delimiter != "\t":
                raise OpenQuoteError
            if data[end] == ord("\n") and (nth < width or self._next_is_short(data, end + 1, width)):
                # A tab inside would mean that the quote was a stray one, and that whole rows follow it.
                if not quoted or b"\t" in quoted[1]:
                    raise OpenQuoteError
                return bytes(quoted[1]), quoted.end()
        return bytes(data[start:end]), end

    def _swallows_a_row(self, cell: bytes | bytearray, width: int) -> bool:
        return b"\n" in cell and cell.count(self.delimiter.encode()) >= width - 1

    def _next_is_short(self, data: bytearray, start: int, width: int) -> bool:
        line = _NEXT_LINE.match(data, start) if data[start : start + 1] != b"\t" else None
        text = line[1] if line else data[start : data.find(b"\n", start)]
        return bool(text) and text.count(self.delimiter.encode()) + 1 < width


def unwrapped(cells: pa.Array) -> pa.Array:
    """Cells without their quotes, where they are wrapped in quotes and all those inside are doubled."""
    if not arrays.holds(cells, '"'):
        return cells
    wrapped = pc.match_substring_regex(cells, f'^"{_INSIDE_QUOTES}"$')
    positions = arrays.where(wrapped)
    if not len(positions):
        return cells
    inner = pc.binary_slice(cells.filter(wrapped).view(pa.binary()), 1, -1).view(pa.string())
    return arrays.without_empty(arrays.patched(cells, positions, pc.replace_substring(inner, '""', '"')))


@dataclass(frozen=True)
class Split:
    """The rows of a chunk that are neither blank nor malformed."""

    lines: arrays.Integers
    columns: list[pa.Array]
    malformed: list[Malformed]


def split(chunk: Chunk, dialect: Dialect, width: int, origin: Origin, options: ReadOptions) -> Split:
    chunk.check_text(origin.label)
    ends = chunk.ends()
    records, unclosed = _records(chunk, ends, dialect, width)
    listed = pc.split_pattern(records, _BETWEEN)
    cells = listed.values.view(pa.string())
    cells = arrays.without_empty(cells if dialect.quotes == "none" else unwrapped(cells))
    starts = arrays.offsets(listed).astype(np.int64)
    counts = np.diff(starts)
    used = _cells_used(cells, starts)

    faults = dict.fromkeys(unclosed, ("a quote opens a cell and nothing closes it", _QUOTE_ADVICE))
    faults |= _surplus(arrays.cut(chunk.data, ends), counts, used, dialect, width)
    used[list(faults)] = 0
    # The end of a Markdown code block, and DOS's end-of-file mark, are no rows.
    lone = np.flatnonzero(used == 1)
    used[lone[arrays.mask(pc.is_in(cells.take(arrays.numbers(starts[lone])), arrays.texts(["```", "\x1a"])))]] = 0
    malformed = [
        origin.malformed(chunk.first_line + at, *faults[at], bytes(chunk.data[ends[at] : ends[at + 1]]), options)
        for at in sorted(faults)
    ]

    kept = np.flatnonzero(used)
    starts, counts = starts[kept], counts[kept]
    filled = min(int(counts.max(initial=0)), width)
    columns = [cells.take(arrays.numbers(starts + at, counts > at)) for at in range(filled)]
    columns += [pa.nulls(len(kept), pa.string())] * (width - filled)
    return Split(kept + chunk.first_line, columns, malformed)


def _surplus(
    lines: pa.Array, counts: arrays.Integers, used: arrays.Integers, dialect: Dialect, width: int
) -> dict[int, tuple[str, str]]:
    """The cause and the remedy for each line that has too many cells."""
    faults = {
        at: (f"the row has {used[at]} cells and the header has {width}", _SURPLUS_ADVICE)
        for at in np.flatnonzero(used > width).tolist()
    }
    if dialect.quotes == "tsv" and (counts > width).any():
        # Empty cells at the row's end would hide that a quoted tab has shifted the others.
        shifted = (counts > width) & arrays.mask(pc.match_substring_regex(lines, _QUOTED_TAB))
        faults |= dict.fromkeys(np.flatnonzero(shifted).tolist(), ("a quoted cell holds a tab", _TAB_ADVICE))
    return faults


def _cells_used(cells: pa.Array, starts: arrays.Integers) -> arrays.Integers:
    """For each row, how many cells there are up to its last one that is not blank."""
    filled = np.flatnonzero(arrays.mask(pc.invert(pc.ascii_is_space(cells))))
    last = np.concatenate(([-1], filled))[np.searchsorted(filled, starts[1:])]
    used: arrays.Integers = np.maximum(last + 1 - starts[:-1], 0)
    return used


def _records(chunk: Chunk, ends: arrays.Integers, dialect: Dialect, width: int) -> tuple[pa.Array, list[int]]:
    """For each line, the cells of the row that starts there with `_BETWEEN` between them; and the unclosed lines."""
    lines = arrays.cut(chunk.data, ends)
    doubtful = _doubtful(lines, dialect) if b'"' in chunk.data else []
    codes = np.frombuffer(chunk.data, np.uint8).copy()
    between = codes == ord(dialect.delimiter)
    if dialect.quotes == "csv" and b'"' in chunk.data:
        quotes = codes == ord('"')
        for at in doubtful:
            quotes[ends[at] : ends[at + 1]] = False
        between &= ~np.logical_xor.accumulate(quotes)
    codes[between] = _BETWEEN[0]
    records = pc.ascii_rtrim(arrays.cut(codes, ends).view(pa.string()), "\r\n").view(pa.binary())

    judged: dict[int, bytes] = {}
    unclosed = []
    for at in doubtful:
        if at in judged:
            continue
        try:
            cells, end = dialect.record(chunk.data, int(ends[at]), width)
        except OpenQuoteError:
            unclosed.append(at)
            cells, end = [], int(ends[at + 1])
        judged[at] = _BETWEEN.join(cells)
        judged |= dict.fromkeys(range(at + 1, at + chunk.data.count(b"\n", int(ends[at]), end)), b"")
    if judged:
        records = arrays.patched(records, np.fromiter(judged, np.int64), arrays.binaries(list(judged.values())))
    return records, unclosed


def _doubtful(lines: pa.Array, dialect: Dialect) -> list[int]:
    if dialect.quotes == "none":
        return []
    if dialect.quotes == "csv":
        found = pc.invert(pc.match_substring_regex(lines, f"^{dialect.tidy_line}$"))
    else:
        found = pc.match_substring_regex(lines, f'(?:^|{dialect.code})"(?:[^"{dialect.code}]|"")*$')
    positions: list[int] = arrays.where(found).tolist()
    return positions
