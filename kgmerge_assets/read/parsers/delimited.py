"""Reads TSV and CSV. Arrow parses the regular chunks, and `cells.py` the others.

Biology's text formats that have no header, or an unusual one, are read here too: GAF, GPAD, GPI, MITAB, STRING, GMT.
"""

import re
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
from kgmerge_assets.read.files.block import BLOCK_CELLS, Block, InputFile, Job, Malformed, Origin, Request, counted
from kgmerge_assets.read.files.chunks import NO_QUOTING, Chunk, Quoting, filled_lines, line_chunks, utf8
from kgmerge_assets.read.files.streams import Member, members
from kgmerge_assets.read.parsers import cells, header
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.header_row import COMMENT, StrayRows
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system import arrays

_GPAD_END = "go_id reference evidence with_from interacting_taxon date assigned_by annotation_extension"
_GPI = "db_object_id db_object_symbol db_object_name db_object_synonym db_object_type taxon"
# By format and version. Each GAF version only adds columns to the one before.
_GO_COLUMNS = {
    "gaf": "db db_object_id db_object_symbol qualifier go_id reference evidence with_from aspect db_object_name "
    "db_object_synonym db_object_type taxon date assigned_by annotation_extension gene_product_form_id",
    "gpad 1.0": f"db db_object_id qualifier {_GPAD_END} gene_product_form_id",
    "gpad 1.1": f"db db_object_id qualifier {_GPAD_END} annotation_properties",
    "gpad 1.2": f"db db_object_id qualifier {_GPAD_END} annotation_properties",
    "gpad 2.0": f"db_object_id negation relation {_GPAD_END} annotation_properties",
    "gpi 1.1": f"{_GPI} parent_object_id db_xref properties",
    "gpi 1.2": f"db {_GPI} parent_object_id db_xref properties",
    "gpi 2.0": f"{_GPI} encoded_by parent_protein complex_members db_xref properties",
}
_GO_EXTENSIONS = ("gaf", "gpad", "gpa", "gpi")
_GO_PREAMBLE = re.compile(rb"(?:\s*![^\n]*\n)*")
_GO_VERSION = re.compile(rb"^![ \t]*(gaf|gpad?|gpi)-version:[ \t]*([0-9.]*)", re.M | re.I)
# Version 2.5 has the first 15, 2.6 has 36, 2.7 has 42 and 2.8 has all.
_MITAB_COLUMNS = """
    id_a id_b alt_ids_a alt_ids_b aliases_a aliases_b detection_methods first_authors publications taxon_a taxon_b
    interaction_types source_databases interaction_ids confidence
    expansion_methods biological_role_a biological_role_b experimental_role_a experimental_role_b type_a type_b
    xrefs_a xrefs_b interaction_xrefs annotations_a annotations_b interaction_annotations host_organisms parameters
    creation_date update_date checksum_a checksum_b interaction_checksum negative
    features_a features_b stoichiometry_a stoichiometry_b identification_method_a identification_method_b
    biological_effect_a biological_effect_b causal_mechanism causal_statement"""
_MITAB_HEADER = re.compile(rb"#?[ \t]*(?:ID(?:\(s\))? interactor A|uidA)\t", re.I)
# Two ids, and a term of the PSI-MI ontology as the method or the type of interaction.
_MITAB_ROW = re.compile(rb'(?=[^\t\n]*:)(?:[^\t\n]*\t){6}(?:(?:[^\t\n]*\t){5})?(?:psi-mi:"?)?MI:[0-9]{4}')
_STRING_HEADER = re.compile(rb"(?:protein1 protein2|group1 group2) ")


class DelimitedReader(Reader):
    extensions = ("tsv", "csv", "txt", "tab", *_GO_EXTENSIONS, "mitab")

    def recognises(self, member: Member) -> bool:
        return True

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        _refuse_failed_download(member)
        return _jobs(member, origin, request)


def _refuse_failed_download(member: Member) -> None:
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
    request = _with_implied_options(request, first.data, extension, member.label)
    return header.find(first, extension, request, member.label), request, first, chunks


def with_header_file(options: ReadOptions, file: InputFile) -> ReadOptions:
    """The options with the names and the delimiter of a file that holds a header."""
    request = Request(options.model_copy(update={"columns": None, "header_row": 1}))
    for member in members(file, lambda name: not naming.is_hidden(name)):
        head = _opened(member, request)[0]
        delimiter = head.dialect.delimiter if len(head.names) > 1 else options.delimiter
        return options.model_copy(update={"columns": tuple(head.names), "delimiter": delimiter})
    raise DataError(f"{file.label} holds no header. Correct `columns`.")


def _jobs(member: Member, origin: Origin, request: Request) -> Iterator[Job]:
    head, request, first, others = _opened(member, request)
    preamble = first.data[: head.start].decode().split("\n")[:-1]
    strays = StrayRows(head.names, head.sample, request)
    spaced, labels = head.is_spaced(first.data), _label_columns(head.names, request)
    table = _Table(origin, head.names, head.dialect, spaced, preamble, request.options, strays, labels)
    most, quoting = BLOCK_CELLS // len(head.names), _quoting(request.options)
    chunks = (piece for chunk in chain([first.after(head.end)], others) for piece in chunk.split(most, quoting))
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
        set_aside = sorted([*strays.values(), *map(self._set_aside, split.faults)], key=lambda row: row.row)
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
        """A line that cannot be split is malformed, unless it is a comment or a repeated header."""
        row = fault.content.decode().rstrip("\r\n").split(self.dialect.delimiter)
        stray = self._stray(fault.line, row)
        return stray or self.origin.malformed(fault.line, fault.cause, fault.remedy, fault.content, self.options)

    def _regular(self, chunk: Chunk) -> cells.Split | None:
        """The chunk's cells, if each line is one row with as many cells as the header."""
        if not chunk.count:
            return cells.Split(counted(0, 0), [pa.nulls(0, pa.string())] * len(self.names), [])
        has_quotes = self.dialect.has_quotes(chunk.data)
        quoted = has_quotes and self.dialect.rules == "csv"
        if quoted and not self.dialect.is_tidy(chunk.data):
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


def _without_blank_rows(numbers: arrays.Integers, columns: list[pa.Array]) -> cells.Split:
    filled = np.zeros(len(numbers), np.bool_)
    for column in sorted(columns, key=lambda cells: cells.null_count):
        filled |= arrays.mask(pc.invert(pc.ascii_is_space(column)))
        if filled.all():
            return cells.Split(numbers, columns, [])
    keep = arrays.numbers(filled)
    return cells.Split(numbers[filled], [column.filter(keep) for column in columns], [])


def _with_implied_options(request: Request, start: bytearray, extension: str, label: str) -> Request:
    """The request with the settings that a file's format implies, going by its first lines. The user's own stay."""
    options, preamble = request.options, _GO_PREAMBLE.match(start)
    assert preamble
    first_line = start[: start.find(b"\n")]
    implied: dict[str, object] = {}
    if (stated := _GO_VERSION.search(preamble[0])) or extension in _GO_EXTENSIONS:
        request = replace(request, comment_mark="!")
        implied = {"delimiter": "\t", "quoting": "none"}
        if not options.header_row:
            # `columns` takes the place of the line at `header_row`, and all above it is skipped.
            implied["header_row"] = preamble[0].count(b"\n") or None
            name, version = (word.decode().lower() for word in stated.groups()) if stated else (extension, "")
            implied["columns"] = options.column_names or _go_columns(name, version, label)
    elif _MITAB_HEADER.match(first_line):
        implied = {"delimiter": "\t", "header_row": 1}
    elif _MITAB_ROW.match(first_line) and first_line.count(b"\t") >= 14 and not options.header_row:
        implied = {"delimiter": "\t", "columns": tuple(_MITAB_COLUMNS.split()[: first_line.count(b"\t") + 1])}
    elif _STRING_HEADER.match(first_line):
        implied = {"delimiter": " "}
    unset = {key: value for key, value in implied.items() if getattr(options, key) in (None, "auto")}
    return replace(request, options=options.model_copy(update=unset))


def _go_columns(name: str, version: str, label: str) -> tuple[str, ...]:
    name = "gpad" if name == "gpa" else name
    if names := _GO_COLUMNS.get(name) or _GO_COLUMNS.get(f"{name} {version}"):
        return tuple(names.split())
    cause = f"its version, {version}, is not known" if version else f"it has no `!{name}-version:` line"
    raise DataError(f"{label} is a {name.upper()} file, but {cause}. Name its columns with the setting `columns`.")


class GmtReader(Reader):
    """Each line is a gene set: its name, a description, and any number of genes."""

    extensions = ("gmt",)

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        if len(request.options.column_names) not in (0, 3):
            raise DataError(f"{member.label}: a GMT file has a name, a description and genes. Give three `columns`.")
        for chunk in line_chunks(utf8(member, request.options.encoding), member.label):
            yield partial(_gene_sets, chunk, origin, request.options)


def _gene_sets(chunk: Chunk, origin: Origin, options: ReadOptions) -> Block:
    chunk.check_text(origin.label)
    lines, numbers = filled_lines(chunk)
    sets, set_aside = {}, []
    for number, line in zip(numbers.tolist(), lines.to_pylist(), strict=True):
        cells = [cell.strip() for cell in line.decode().split("\t")]
        if options.comments and line.startswith(b"#"):
            set_aside.append(Malformed(origin.rows(number), COMMENT, line.decode().rstrip()))
        elif len(cells) < 2:
            set_aside.append(origin.malformed(number, "the line has no tab", "Put tabs between cells", line, options))
        else:
            sets[number] = cells
    columns = [
        pa.array([cells[0] for cells in sets.values()], pa.string()),
        pa.array([cells[1] or None for cells in sets.values()], pa.string()),
        pa.array([list(filter(None, cells[2:])) for cells in sets.values()], pa.list_(pa.string())),
    ]
    names = options.column_names or ("gene_set", "description", "genes")
    return Block(origin, origin.rows(np.fromiter(sets, np.int64)), names, columns, set_aside)
