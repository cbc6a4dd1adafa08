"""Splits lines into cells where Arrow cannot: in chunks with ragged rows, odd quotes or stray carriage returns.

Whole arrays are split at once. Only the lines with odd quotes are looked at one by one.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.system import arrays

# No UTF-8 text holds this byte, so it can stand between cells whatever they hold.
_BETWEEN = b"\xff"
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
    rules: Literal["none", "tsv", "csv"]
    quote: str = '"'

    def pattern(self, template: str) -> str:
        """A regular expression in which `"` stands for the quote and `,` for the delimiter."""
        return template.translate({ord('"'): f"\\x{ord(self.quote):02x}", ord(","): f"\\x{ord(self.delimiter):02x}"})

    def has_quotes(self, data: bytes | bytearray) -> bool:
        return self.rules != "none" and self.quote.encode() in data

    @cached_property
    def tidy_line(self) -> str:
        """A pattern for a line whose every quote belongs to a quoted cell that ends on that line."""
        cell = r'(?:"(?:[^"\n]|"")*"|[^"\n,]*)'
        return self.pattern(rf"{cell}(?:,{cell})*\r?\n")

    def is_tidy(self, data: bytearray) -> bool:
        """Whether every line is a `tidy_line`."""
        return bool(arrays.matches(arrays.cut(data, np.array([0, len(data)])), f"^(?:{self.tidy_line})*$")[0])

    @cached_property
    def _plain(self) -> re.Pattern[bytes]:
        return re.compile(self.pattern(r"[^\n,]*").encode())

    @cached_property
    def _open(self) -> re.Pattern[bytes]:
        padding = " *" if self._allows_padding else ""
        return re.compile(self.pattern(f'{padding}"(?:[^"]++|"")*+').encode())

    @cached_property
    def _quoted(self) -> re.Pattern[bytes]:
        padding = " *" if self._allows_padding else ""
        return re.compile(self.pattern(rf'{padding}("(?:[^"]++|"")*+"){padding}\r*(?=[\n,])').encode())

    @property
    def _allows_padding(self) -> bool:
        return self.rules == "csv" and self.delimiter != " "

    def record(self, data: bytearray, start: int, width: int) -> tuple[list[bytes], int]:
        """The cells, still in their quotes, of the row that begins at `start`, and where the next row begins."""
        cells: list[bytes] = []
        while True:
            plain = self._plain.match(data, start)
            assert plain
            cell, end = bytes(plain[0]), plain.end()
            if self.has_quotes(cell):
                cell, end = self._with_quotes(data, start, end, len(cells) + 1, width)
            if data[end] == ord("\n"):
                return [*cells, cell.rstrip(b"\r")], end + 1
            cells.append(cell)
            start = end + 1

    def _with_quotes(self, data: bytearray, start: int, end: int, nth: int, width: int) -> tuple[bytes, int]:
        quoted = self._quoted.match(data, start)
        if quoted and (quoted.end() == end or (self.rules == "csv" and not self._swallows_a_row(quoted[1], width))):
            return bytes(quoted[1]), quoted.end()
        if self._open.fullmatch(data, start, end):
            if self.rules == "csv" and self.delimiter != "\t":
                raise OpenQuoteError
            if data[end] == ord("\n") and (nth < width or self._next_is_short(data, end + 1, width)):
                # A tab inside would mean that the quote was a stray one, and that whole rows follow it.
                if not quoted or b"\t" in quoted[1]:
                    raise OpenQuoteError
                return bytes(quoted[1]), quoted.end()
        return bytes(data[start:end]), end

    def _swallows_a_row(self, cell: bytes | bytearray, width: int) -> bool:
        """Tab-separated files are often written with no quoting, so two stray quotes may enclose whole rows."""
        return (self.delimiter, self.quote) == ("\t", '"') and b"\n" in cell and cell.count(b"\t") >= width - 1

    def _next_is_short(self, data: bytearray, start: int, width: int) -> bool:
        line = _NEXT_LINE.match(data, start) if data[start : start + 1] != b"\t" else None
        text = line[1] if line else data[start : data.find(b"\n", start)]
        return bool(text) and text.count(self.delimiter.encode()) + 1 < width

    def unquoted(self, cell: str) -> str:
        """A cell without its quotes, if it is wrapped in quotes and all those inside are doubled."""
        quote, inner = self.quote, cell[1:-1]
        is_wrapped = len(cell) > 1 and cell[0] == cell[-1] == quote and quote not in inner.replace(2 * quote, "")
        return inner.replace(2 * quote, quote) if is_wrapped and self.rules != "none" else cell

    def all_unquoted(self, cells: pa.Array) -> pa.Array:
        """`unquoted` for a whole array."""
        if self.rules == "none" or not arrays.holds(cells, self.quote):
            return cells
        wrapped = pc.match_substring_regex(cells, self.pattern('^"(?:[^"]|"")*"$'))
        positions = arrays.where(wrapped)
        if not len(positions):
            return cells
        inner = pc.binary_slice(cells.filter(wrapped).view(pa.binary()), 1, -1).view(pa.string())
        single = pc.replace_substring(inner, 2 * self.quote, self.quote)
        return arrays.without_empty(arrays.patched(cells, positions, single))


@dataclass(frozen=True)
class Fault:
    """A line that cannot be split into the header's columns."""

    line: int
    cause: str
    remedy: str
    content: bytes


@dataclass(frozen=True)
class Split:
    """The rows of a chunk that are not blank."""

    lines: arrays.Integers
    columns: list[pa.Array]
    faults: list[Fault]


def split(chunk: Chunk, dialect: Dialect, width: int) -> Split:
    ends = chunk.ends()
    records, unclosed = _records(chunk, ends, dialect, width)
    listed = pc.split_pattern(records, _BETWEEN)
    cells = arrays.without_empty(dialect.all_unquoted(listed.values.view(pa.string())))
    starts = arrays.offsets(listed).astype(np.int64)
    counts = np.diff(starts)
    used = _cells_used(cells, starts)

    causes = dict.fromkeys(unclosed, ("a quote opens a cell and nothing closes it", _QUOTE_ADVICE))
    causes |= _surplus(arrays.cut(chunk.data, ends), counts, used, dialect, width)
    used[list(causes)] = 0
    # The end of a Markdown code block, and DOS's end-of-file mark, are no rows.
    lone = np.flatnonzero(used == 1)
    used[lone[arrays.mask(pc.is_in(cells.take(arrays.numbers(starts[lone])), arrays.texts(["```", "\x1a"])))]] = 0
    faults = []
    for at in sorted(causes):
        last_line = at + records[at].as_py().count(b"\n")
        faults.append(Fault(chunk.first_line + at, *causes[at], bytes(chunk.data[ends[at] : ends[last_line + 1]])))

    kept = np.flatnonzero(used)
    starts, counts = starts[kept], counts[kept]
    filled = min(int(counts.max(initial=0)), width)
    columns = [cells.take(arrays.numbers(starts + at, counts > at)) for at in range(filled)]
    columns += [pa.nulls(len(kept), pa.string())] * (width - filled)
    return Split(kept + chunk.first_line, columns, faults)


def _surplus(
    lines: pa.Array, counts: arrays.Integers, used: arrays.Integers, dialect: Dialect, width: int
) -> dict[int, tuple[str, str]]:
    """The cause and the remedy for each line that has too many cells."""
    causes = {
        at: (f"the row has {used[at]} cells and the header has {width}", _SURPLUS_ADVICE)
        for at in np.flatnonzero(used > width).tolist()
    }
    if dialect.rules == "tsv" and (counts > width).any():
        # Empty cells at the row's end would hide that a quoted tab has shifted the others.
        quoted_tab = dialect.pattern(r'(?:^|\t)"[^"]*\t[^"]*"[\t\r\n]')
        shifted = (counts > width) & arrays.matches(lines, quoted_tab)
        causes |= dict.fromkeys(np.flatnonzero(shifted).tolist(), ("a quoted cell holds a tab", _TAB_ADVICE))
    return causes


def _cells_used(cells: pa.Array, starts: arrays.Integers) -> arrays.Integers:
    """For each row, how many cells there are up to its last one that is not blank."""
    filled = np.flatnonzero(arrays.mask(pc.invert(pc.ascii_is_space(cells))))
    last = np.concatenate(([-1], filled))[np.searchsorted(filled, starts[1:])]
    used: arrays.Integers = np.maximum(last + 1 - starts[:-1], 0)
    return used


def _records(chunk: Chunk, ends: arrays.Integers, dialect: Dialect, width: int) -> tuple[pa.Array, list[int]]:
    """For each line, the cells of the row that starts there with `_BETWEEN` between them; and the unclosed lines."""
    lines = arrays.cut(chunk.data, ends)
    has_quotes = dialect.has_quotes(chunk.data)
    odd = _with_odd_quotes(lines, dialect) if has_quotes else []
    codes = np.frombuffer(chunk.data, np.uint8).copy()
    between = codes == ord(dialect.delimiter)
    if dialect.rules == "csv" and has_quotes:
        quotes = codes == ord(dialect.quote)
        for at in odd:
            quotes[ends[at] : ends[at + 1]] = False
        between &= ~np.logical_xor.accumulate(quotes)
    codes[between] = _BETWEEN[0]
    records = pc.ascii_rtrim(arrays.cut(codes, ends).view(pa.string()), "\r\n").view(pa.binary())

    by_line: dict[int, bytes] = {}
    unclosed = []
    for at in odd:
        if at in by_line:
            continue
        try:
            cells, end = dialect.record(chunk.data, int(ends[at]), width)
        except OpenQuoteError:
            unclosed.append(at)
            cells, end = [], int(ends[at + 1])
        by_line[at] = _BETWEEN.join(cells)
        by_line |= dict.fromkeys(range(at + 1, at + chunk.data.count(b"\n", int(ends[at]), end)), b"")
    if by_line:
        records = arrays.patched(records, np.fromiter(by_line, np.int64), arrays.binaries(list(by_line.values())))
    return records, unclosed


def _with_odd_quotes(lines: pa.Array, dialect: Dialect) -> list[int]:
    """The lines in which a quoted cell may go on to the next line, or a quote may be a stray one."""
    if dialect.rules == "csv":
        is_odd = pc.invert(pc.match_substring_regex(lines, f"^{dialect.tidy_line}$"))
    else:
        is_odd = pc.match_substring_regex(lines, dialect.pattern('(?:^|,)"(?:[^",]|"")*$'))
    positions: list[int] = arrays.where(is_odd).tolist()
    return positions
