"""Finds a text table's header, and the delimiter that goes with it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import Request
from kgmerge_assets.read.files.chunks import ENCODING_ADVICE, Chunk
from kgmerge_assets.read.parsers import header_row
from kgmerge_assets.read.parsers.cells import Dialect, OpenQuoteError
from kgmerge_assets.read.parsers.header_row import SAMPLE_ROWS, Guess, Row, is_comment, stripped
from kgmerge_assets.settings.source_settings import ReadOptions

DELIMITERS = "\t,;|"
_MOST_CELLS = 10 * limits.COLUMNS
_ONE_NAME = re.compile(r"[\w.-]+")
_EMPTY_LINES = re.compile(rb"[ \r\n]*\n")


@dataclass(frozen=True)
class Header:
    """A file's column names, the bytes that they take, and the first rows below them."""

    names: Row
    dialect: Dialect
    start: int
    end: int
    sample: Sequence[Row]

    def is_spaced(self, data: bytearray) -> bool:
        """Whether a space follows each delimiter, as in `a, b, c`."""
        line, delimiter = data[self.start : self.end], self.dialect.delimiter.encode()
        return delimiter != b"\t" and 0 < line.count(delimiter + b" ") == len(self.names) - 1


class _Sample:
    """A file's first rows as one dialect reads them."""

    def __init__(self, data: bytearray, start: int, dialect: Dialect) -> None:
        rows = list(_rows(data, start, dialect))
        self.dialect = dialect
        self.rows = [row for row, _ in rows]
        self.offsets = [start, *(end for _, end in rows)]

    def below(self, index: int) -> list[Row]:
        return [row for row in map(stripped, self.rows[index + 1 :]) if any(row) and not is_comment(row)]

    def header(self, index: int) -> Header:
        start, end = self.offsets[index : index + 2]
        return Header(stripped(self.rows[index]), self.dialect, start, end, self.below(index))

    def fit(self, index: int) -> tuple[bool, bool, int, int]:
        """How well the delimiter explains the file. Rows that it takes for titles count for nothing."""
        widths = Counter(len(row) for row in self.rows[index:] if any(row))
        width = len(self.rows[index])
        return width > 1, width > 1 and self.dialect.delimiter == "\t", widths[width], -widths.total()


def _rows(data: bytearray, start: int, dialect: Dialect) -> Iterator[tuple[Row, int]]:
    """Each row's cells and the offset of its end. A run of empty lines is one row."""
    sampled = 0
    for _ in range(limits.PREAMBLE_LINES):
        if start >= len(data) or sampled >= SAMPLE_ROWS:
            return
        end = data.index(b"\n", start) + 1
        if empty := _EMPTY_LINES.match(data, start):
            cells, end = [b""], empty.end()
        elif data.count(dialect.delimiter.encode(), start, end) > _MOST_CELLS:
            # The row is too wide to be worth splitting. If this delimiter is chosen, the limit on columns refuses it.
            yield ["?"] * (limits.COLUMNS + 1), end
            return
        else:
            try:
                cells, end = dialect.record(data, start, 0)
            except OpenQuoteError:
                cells = [bytes(data[start:end])]
        row = [dialect.unquoted(cell.decode(errors="replace").lstrip("\ufeff")) for cell in cells]
        yield row, end
        start = end
        sampled += any(stripped(row)) and not is_comment(row)


def find(chunk: Chunk, extension: str, request: Request, label: str) -> Header:
    """The header in a file's first chunk. Fails if it cannot be told from a title or from data."""
    options, data = request.options, chunk.data
    Chunk(data[: data.find(b"\n") + 1], 1, 0).check_text(label)
    usual = "," if extension == "csv" else "\t"
    dialects = [
        _dialect(delimiter, options) for delimiter in options.delimiter or usual + DELIMITERS.replace(usual, "")
    ]
    if options.header_row or options.column_names:
        header = _stated(chunk, dialects, options, label)
    else:
        sample, guess = _guessed(data, dialects, request, label)
        header = sample.header(guess.index)
        Chunk(data[: header.end], 1, 0).check_text(label)
        _check_characters(header, data, label)
        guess.check(label, "line", data.count(b"\n", 0, sample.offsets[guess.problem_index]) + 1)
    limits.check_columns(len(header.names), label)
    _check_quotes(header, options, label)
    return header


def _dialect(delimiter: str, options: ReadOptions) -> Dialect:
    is_tsv, given = delimiter == "\t" and not options.quote, options.quoting
    return Dialect(delimiter, ("tsv" if is_tsv else "csv") if given == "auto" else given, options.quote or '"')


def _stated(chunk: Chunk, dialects: Sequence[Dialect], options: ReadOptions, label: str) -> Header:
    """The header that the settings `header_row` and `columns` describe."""
    names, line = options.column_names, options.header_row
    if line and line > chunk.count:
        raise DataError(f"{label}: `header_row` is {line}, and no such line is at the file's start. Correct it.")
    samples = [_Sample(chunk.data, int(chunk.ends()[line - 1]) if line else 0, dialect) for dialect in dialects]
    if not line:
        best = max(samples, key=lambda sample: _fit_without_header(sample.below(-1), len(names)))
        return Header(names, best.dialect, 0, 0, best.below(-1))
    header = max(samples, key=lambda sample: sample.fit(0)).header(0)
    Chunk(chunk.data[: header.end], 1, 0).check_text(label)
    if not any(header.names):
        raise DataError(f"{label}: `header_row` is {line}, and that line is empty. Correct it.")
    return replace(header, names=names or header.names)


def _fit_without_header(rows: Sequence[Row], width: int) -> tuple[int, int]:
    """How many rows have as many cells as `columns` has names. With one name, all delimiters fit alike."""
    return (sum(len(row) == width for row in rows), sum(len(row) > 1 for row in rows)) if width > 1 else (0, 0)


def _guessed(data: bytearray, dialects: Sequence[Dialect], request: Request, label: str) -> tuple[_Sample, Guess]:
    samples = []
    for dialect in dialects:
        samples.append(sample := _Sample(data, 0, dialect))
        if not sample.below(-1):
            limits.check_preamble(len(sample.rows), sample.offsets[-1], label)
        if request.is_header and (guess := header_row.by_names(sample.rows, request.is_header)):
            return sample, guess
    guesses = [(sample, guess) for sample in samples if (guess := header_row.by_layout(sample.rows))]
    guesses = [pair for pair in guesses if pair[0] is samples[0] or not _is_one_column(*pair)]
    if not guesses:
        raise DataError(f"{label} is empty: it has no header row. Add one, or leave the file out.")
    return max(guesses, key=lambda pair: pair[0].fit(pair[1].index))


def _is_one_column(sample: _Sample, guess: Guess) -> bool:
    """One column whose values hold commas must not pass for a title above a table."""
    above = [row for row in sample.rows[: guess.index] if not is_comment(row)]
    return sample.dialect.delimiter != "\t" and len(above) == 1 and bool(_ONE_NAME.fullmatch("  ".join(above[0])))


def _check_characters(header: Header, data: bytearray, label: str) -> None:
    line = data[header.start : header.end]
    if line.count(b"\0") > len(line) // 4:
        raise DataError(f"{label}: the header is not text, as every other byte is zero. {ENCODING_ADVICE}")
    if any("\r" in name.replace("\r\n", "") for name in header.names):
        raise DataError(f"{label}: the header runs over a carriage return. Save the file with one kind of line end.")


def _check_quotes(header: Header, options: ReadOptions, label: str) -> None:
    """BioCypher puts text in single quotes, which would otherwise become part of every value."""
    if options.quote or options.quoting == "none" or len(header.sample) < (1 if options.column_names else 2):
        return
    for name, *cells in zip(header.names, *header.sample, strict=False):
        if all(len(cell) > 1 and cell[0] == cell[-1] == "'" for cell in cells):
            advice = """Set `quote: "'"` if they are quotes, or `quote: '"'` if they are part of the values"""
            raise DataError(f"{label}: the cells of the column {name} are in single quotes. {advice}.")
