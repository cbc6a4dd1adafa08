"""Reads TSV and CSV. Arrow parses the regular chunks, and `cells.py` the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import BLOCK_CELLS, Block, Job, Origin, Request, counted
from kgmerge_assets.read.files.chunks import Chunk, line_chunks, utf8
from kgmerge_assets.read.files.streams import Member
from kgmerge_assets.read.parsers import cells, header
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays


class DelimitedReader(Reader):
    extensions = ("tsv", "csv", "txt", "tab")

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


def _jobs(member: Member, origin: Origin, request: Request) -> Iterator[Job]:
    options = request.options
    delimiters = b"" if options.quoting == "none" else (options.delimiter or header.DELIMITERS).encode()
    chunks = line_chunks(utf8(member, options.encoding), origin.label, delimiters)
    chunk = next(chunks, Chunk(bytearray(), 1, 0))
    found = header.find(chunk.data, options.format or member.extension, request, origin.label)
    limits.check_columns(len(found.names), origin.label)
    Chunk(chunk.data[: found.end], 1, 0).check_text(origin.label)
    preamble = chunk.data[: found.start].decode().split("\n")[:-1]
    table = _Table(origin, found.names, found.dialect, found.is_spaced(chunk.data), preamble, options)
    for body in chain([chunk.after(found.end)], chunks):
        for piece in body.pieces(BLOCK_CELLS // len(found.names), delimiters):
            yield partial(table.parse, piece)


@dataclass(frozen=True)
class _Table:
    origin: Origin
    names: Sequence[str]
    dialect: cells.Dialect
    spaced: bool
    preamble: Sequence[str]
    options: ReadOptions

    def parse(self, chunk: Chunk) -> Block:
        width = len(self.names)
        split = self._regular(chunk) or cells.split(chunk, self.dialect, width, self.origin, self.options)
        rows = self.origin.rows(split.lines)
        columns = split.columns
        if self.spaced:
            columns = [arrays.without_empty(pc.ascii_ltrim(column, " ")) for column in columns]
        return Block(self.origin, rows, self.names, columns, split.malformed, preamble=self.preamble)

    def _regular(self, chunk: Chunk) -> cells.Split | None:
        """The chunk's cells, if each line is one row with as many cells as the header."""
        if not chunk.count:
            return cells.Split(counted(0, 0), [pa.nulls(0, pa.string())] * len(self.names), [])
        has_quotes = self.dialect.quotes != "none" and b'"' in chunk.data
        quoted = has_quotes and self.dialect.quotes == "csv"
        if quoted and not self._is_tidy(chunk):
            return None
        names = list(map(str, range(len(self.names))))
        try:
            table = csv.read_csv(
                pa.py_buffer(chunk.data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(chunk.data) + 1),
                csv.ParseOptions(delimiter=self.dialect.delimiter, quote_char=quoted and '"', ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.binary()), null_values=[], strings_can_be_null=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        # Arrow also ends a row at a lone carriage return.
        if len(table) != chunk.count:
            return None
        if np.frombuffer(chunk.data, np.int8).min() < 0:
            chunk.check_text(self.origin.label)
        columns = [arrays.without_empty(arrays.whole(column).view(pa.string())) for column in table.columns]
        if has_quotes and not quoted:
            columns = list(map(cells.unwrapped, columns))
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
