"""KGX Parquet, with typed columns.

Parts are joined without decoding them: their row groups are copied, under a new footer. Writing the rows again with
DuckDB or Arrow would be less code, but this saves 21% of the benchmark's Parquet job.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

from kgmerge_assets.model.schema import Kind
from kgmerge_assets.model.typed import typed_query
from kgmerge_assets.system.paths import AnyPath, read_blocks
from kgmerge_assets.write.assembly import SizedContent
from kgmerge_assets.write.export_format import ExportedGraph, ExportFormat, PartRows

_MAGIC = b"PAR1"
_TAIL = struct.Struct("<I4s")
_SCALARS = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.DOUBLE: "Double",
    TType.STRING: "Binary",
}
# Field numbers in parquet.thrift, by struct.
_FILE_SCHEMA, _FILE_ROWS, _FILE_GROUPS = 2, 3, 4
_GROUP_CHUNKS, _GROUP_OFFSETS, _GROUP_ORDINAL = 1, (5,), (7,)
_CHUNK_COLUMN, _CHUNK_OFFSETS, _CHUNK_PAGE_INDEXES = 3, (2,), (4, 5, 6, 7)
_COLUMN_OFFSETS = (9, 10, 11, 14)


class ParquetFormat(ExportFormat):
    extension = "parquet"
    is_kgx = True

    def write_part(self, part: PartRows, path: AnyPath) -> None:
        self.engine.write_parquet(typed_query(part.rows, part.columns), path)

    def joined(self, graph: ExportedGraph, kind: Kind, parts: Sequence[AnyPath]) -> SizedContent:
        if not parts:
            # A file without rows still needs its schema.
            parts = [graph.scratch / f"empty_{kind}.parquet"]
            self.engine.write_parquet(graph.typed(kind), parts[0])
        return JoinedParquet(parts)


@dataclass
class _Value:
    """A Thrift value. A struct's is a dict of fields by number, and a list's a list of values of type `item`."""

    kind: int
    value: Any
    item: int = 0


@dataclass(frozen=True)
class JoinedParquet(SizedContent):
    """One or more files with the same columns."""

    files: Sequence[AnyPath]

    @property
    def size(self) -> int:
        lengths, footer = self._layout
        return len(_MAGIC) + sum(lengths) + len(footer)

    def blocks(self) -> Iterator[bytes]:
        lengths, footer = self._layout
        yield _MAGIC
        for path, length in zip(self.files, lengths, strict=True):
            yield from read_blocks(path, len(_MAGIC), len(_MAGIC) + length)
        yield footer

    @cached_property
    def _layout(self) -> tuple[list[int], bytes]:
        """The length of each file's body, and the footer for all of them."""
        lengths, footers = zip(*map(_footer, self.files), strict=True)
        assert all(footer[_FILE_SCHEMA] == footers[0][_FILE_SCHEMA] for footer in footers)
        groups, shift = [], 0
        for length, footer in zip(lengths, footers, strict=True):
            groups += [_moved(group, shift) for group in footer[_FILE_GROUPS].value]
            shift += length
        rows = _Value(TType.I64, sum(footer[_FILE_ROWS].value for footer in footers))
        whole = footers[0] | {_FILE_ROWS: rows, _FILE_GROUPS: _Value(TType.LIST, groups, TType.STRUCT)}
        _write(TCompactProtocol(buffer := TMemoryBuffer()), _Value(TType.STRUCT, whole))
        return list(lengths), buffer.getvalue() + _TAIL.pack(len(buffer.getvalue()), _MAGIC)


def _footer(path: AnyPath) -> tuple[int, dict[int, _Value]]:
    with path.open("rb") as file:
        end = file.seek(-_TAIL.size, os.SEEK_END)
        size, _ = _TAIL.unpack(file.read(_TAIL.size))
        start = file.seek(end - size)
        return start - len(_MAGIC), _read(TCompactProtocol(TMemoryBuffer(file.read(size))), TType.STRUCT).value


def _moved(group: _Value, shift: int) -> _Value:
    def move(fields: dict[int, _Value], offsets: Sequence[int], dropped: Sequence[int] = ()) -> None:
        for number in fields.keys() & offsets:
            # Some writers put 0 for an offset that they do not have.
            fields[number].value += shift if fields[number].value else 0
        for number in dropped:
            fields.pop(number, None)

    move(group.value, _GROUP_OFFSETS, _GROUP_ORDINAL)
    for chunk in group.value[_GROUP_CHUNKS].value:
        # Page indexes are optional, and hold offsets of their own.
        move(chunk.value, _CHUNK_OFFSETS, _CHUNK_PAGE_INDEXES)
        move(chunk.value[_CHUNK_COLUMN].value, _COLUMN_OFFSETS)
    return group


def _read(protocol: Any, kind: int) -> _Value:
    if kind == TType.LIST:
        item, size = protocol.readListBegin()
        items = [_read(protocol, item) for _ in range(size)]
        protocol.readListEnd()
        return _Value(kind, items, item)
    if kind != TType.STRUCT:
        return _Value(kind, getattr(protocol, f"read{_SCALARS[kind]}")())
    fields = {}
    protocol.readStructBegin()
    while (field := protocol.readFieldBegin())[1] != TType.STOP:
        fields[field[2]] = _read(protocol, field[1])
        protocol.readFieldEnd()
    protocol.readStructEnd()
    return _Value(kind, fields)


def _write(protocol: Any, given: _Value) -> None:
    if given.kind == TType.LIST:
        protocol.writeListBegin(given.item, len(given.value))
        for item in given.value:
            _write(protocol, item)
        protocol.writeListEnd()
    elif given.kind == TType.STRUCT:
        protocol.writeStructBegin("")
        for number, field in given.value.items():
            protocol.writeFieldBegin("", field.kind, number)
            _write(protocol, field)
            protocol.writeFieldEnd()
        protocol.writeFieldStop()
        protocol.writeStructEnd()
    else:
        getattr(protocol, f"write{_SCALARS[given.kind]}")(given.value)
