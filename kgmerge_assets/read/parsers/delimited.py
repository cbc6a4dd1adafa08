"""Reads TSV and CSV. Arrow parses the regular chunks, and `cells.py` the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.files.block import BLOCK_CELLS, Block, Job, Malformed, Origin, Request, counted
from kgmerge_assets.read.files.chunks import NO_QUOTING, Chunk, Quoting, line_chunks, utf8
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.files.streams import Member, members
from kgmerge_assets.read.parsers import biology_formats, cells, header
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.stray_rows import StrayRows
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays


class DelimitedReader(Reader):
    extensions = ("tsv", "csv", "txt", "tab", *biology_formats.EXTENSIONS)

    def recognises(self, member: Member) -> bool:
        return True

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        _refuse_stand_ins(member)
        return _jobs(member, origin, request)


def _refuse_stand_ins(member: Member) -> None:
    """Fail on what a download often gives in place of the data."""
    text = member.start()[:1024].lstrip()
    if text[:14].lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise DataError(f"{member.label} is a web page or XML, not a table. Download the file itself.")
    if text.startswith(b"version https://git-lfs"):
        raise DataError(f"{member.label} is a Git LFS pointer, not the data. Run `git lfs pull`.")


def _quoting(options: ReadOptions) -> Quoting:
    delimiters = (options.delimiter or header.DELIMITERS).encode()
    return NO_QUOTING if options.quoting == "none" else Quoting((options.quote or '"').encode(), delimiters)


def _opened(member: Member, request: Request) -> tuple[header.Header, Request, Chunk, Iterator[Chunk]]:
    """A file's header, the request with what the file's format implies, its first chunk, and the chunks that follow."""
    options, extension = request.options, request.options.format or member.extension
    chunks = line_chunks(utf8(member, options.encoding), member.label, _quoting(options))
    first = next(chunks, Chunk(bytearray(), 1, 0))
    request = biology_formats.with_implied_options(request, first.data, extension, member.label)
    return header.find(first, extension, request, member.label), request, first, chunks


def with_header_file(options: ReadOptions, file: InputFile) -> ReadOptions:
    """The options with the names and the delimiter of a file that holds a header."""
    request = Request(options.model_copy(update={"columns": None, "header_row": 1}))
    for member in members(file, lambda name: not naming.is_hidden(name)):
        found = _opened(member, request)[0]
        delimiter = found.dialect.delimiter if len(found.names) > 1 else options.delimiter
        return options.model_copy(update={"columns": tuple(found.names), "delimiter": delimiter})
    raise DataError(f"{file.label} holds no header. Correct `columns`.")


def _jobs(member: Member, origin: Origin, request: Request) -> Iterator[Job]:
    found, request, first, others = _opened(member, request)
    preamble = first.data[: found.start].decode().split("\n")[:-1]
    strays = StrayRows(found.names, found.sample, request)
    spaced, labels = found.is_spaced(first.data), _label_columns(found.names, request)
    table = _Table(origin, found.names, found.dialect, spaced, preamble, request.options, strays, labels)
    most, quoting = BLOCK_CELLS // len(found.names), _quoting(request.options)
    chunks = (each for chunk in chain([first.after(found.end)], others) for each in chunk.split(most, quoting))
    if table.label_columns:
        # The first chunk settles the separator, so that every row of the file is read by one rule.
        block = replace(table, label_columns=()).parse(next(chunks))
        table = replace(table, list_separator=";" if table.has_semicolons(block.columns) else None)
        yield partial(replace, block, list_separator=table.list_separator)
    for chunk in chunks:
        yield partial(table.parse, chunk)


def _label_columns(names: Sequence[str], request: Request) -> tuple[int, ...]:
    """Where Neo4j's `:LABEL` is, if its cells are to show what separates the items of other arrays."""
    if request.options.list_separator or not request.is_header or not any(name.endswith("[]") for name in names):
        return ()
    return tuple(at for at, name in enumerate(names) if name.endswith(":LABEL"))


@dataclass(frozen=True)
class _Table:
    origin: Origin
    names: Sequence[str]
    dialect: cells.Dialect
    spaced: bool
    preamble: Sequence[str]
    options: ReadOptions
    strays: StrayRows
    label_columns: tuple[int, ...]
    list_separator: str | None = None

    def parse(self, chunk: Chunk) -> Block:
        if np.frombuffer(chunk.data, np.int8).min(initial=0) < 0:
            chunk.check_text(self.origin.label)
        split = self._regular(chunk) or cells.split(chunk, self.dialect, len(self.names))
        lines, columns = split.lines, split.columns
        if self.spaced:
            columns = [arrays.without_empty(pc.ascii_ltrim(column, " ")) for column in columns]
        strays = self._stray_rows(lines, columns)
        if strays:
            keep = ~np.isin(np.arange(len(lines)), list(strays))
            lines, columns = lines[keep], [column.filter(arrays.numbers(keep)) for column in columns]
        if not self.list_separator and self.has_semicolons(columns):
            cause = "only its later rows have `;` under :LABEL, so it is not clear what separates its arrays' items"
            raise DataError(f"{self.origin.label}: {cause}. Set `list_separator`.")
        set_aside = sorted([*strays.values(), *map(self._set_aside, split.faults)], key=lambda each: each.row)
        block = Block(self.origin, self.origin.rows(lines), self.names, columns, set_aside, preamble=self.preamble)
        return replace(block, list_separator=self.list_separator)

    def has_semicolons(self, columns: Sequence[pa.Array]) -> bool:
        return any(arrays.holds(columns[at], ";") for at in self.label_columns)

    def _stray_rows(self, lines: arrays.Integers, columns: Sequence[pa.Array]) -> dict[int, Malformed]:
        """The comments and repeated headers, by position."""
        if not (positions := self.strays.suspects(columns)):
            return {}
        taken = (column.take(arrays.numbers(np.array(positions))).to_pylist() for column in columns)
        rows = ([cell or "" for cell in row] for row in zip(*taken, strict=True))
        judged = ((at, self._stray(int(lines[at]), row)) for at, row in zip(positions, rows, strict=True))
        return {at: stray for at, stray in judged if stray}

    def _stray(self, line: int, row: Sequence[str]) -> Malformed | None:
        reason = self.strays.reason(row, f"{self.origin.label}, line {line}")
        content = self.dialect.delimiter.join(row).rstrip(self.dialect.delimiter)
        return Malformed(self.origin.rows(line), reason, content) if reason else None

    def _set_aside(self, fault: cells.Fault) -> Malformed:
        """A comment is free to have too many delimiters or an odd quote."""
        row = fault.content.decode().rstrip("\r\n").split(self.dialect.delimiter)
        stray = self._stray(fault.line, row)
        return stray or self.origin.malformed(fault.line, fault.cause, fault.remedy, fault.content, self.options)

    def _regular(self, chunk: Chunk) -> cells.Split | None:
        """The chunk's cells, if each line is one row with as many cells as the header."""
        if not chunk.count:
            return cells.Split(counted(0, 0), [pa.nulls(0, pa.string())] * len(self.names), [])
        has_quotes = self.dialect.has_quotes(chunk.data)
        quoted = has_quotes and self.dialect.rules == "csv"
        if quoted and not self._is_tidy(chunk):
            return None
        names = list(map(str, range(len(self.names))))
        try:
            table = csv.read_csv(
                pa.py_buffer(chunk.data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(chunk.data) + 1),
                csv.ParseOptions(
                    delimiter=self.dialect.delimiter, quote_char=quoted and self.dialect.quote, ignore_empty_lines=False
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.binary()), null_values=[], strings_can_be_null=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        # Arrow also ends a row at a lone carriage return.
        if len(table) != chunk.count:
            return None
        columns = [arrays.without_empty(arrays.whole(column).view(pa.string())) for column in table.columns]
        if has_quotes and not quoted:
            columns = list(map(self.dialect.all_unquoted, columns))
        return _without_blank_rows(counted(chunk.first_line, chunk.count), columns)

    def _is_tidy(self, chunk: Chunk) -> bool:
        everything = arrays.cut(chunk.data, np.array([0, len(chunk.data)]))
        return bool(pc.match_substring_regex(everything, f"^(?:{self.dialect.tidy_line})*$")[0].as_py())


def _without_blank_rows(numbers: arrays.Integers, columns: list[pa.Array]) -> cells.Split:
    filled = np.zeros(len(numbers), np.bool_)
    for column in sorted(columns, key=lambda each: each.null_count):
        filled |= arrays.mask(pc.invert(pc.ascii_is_space(column)))
        if filled.all():
            return cells.Split(numbers, columns, [])
    keep = arrays.numbers(filled)
    return cells.Split(numbers[filled], [column.filter(keep) for column in columns], [])
