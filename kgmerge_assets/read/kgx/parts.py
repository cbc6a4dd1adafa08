"""Gathers blocks of stored rows into Parquet parts. The same rows always give the same bytes."""

from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgmerge_assets.model.schema import Column, Dataset, Part, Schema, common, unify
from kgmerge_assets.read.files import limits
from kgmerge_assets.system import arrays
from kgmerge_assets.system.parallel import cores, pool
from kgmerge_assets.system.paths import AnyPath

PART_BYTES = 56 << 20
PART_ROWS = 250_000
_SAMPLE_ROWS = 512
_LONGEST_CONSTANT = 200


@dataclass(frozen=True)
class StoredRows:
    """Stored rows. `cells` may leave out those of `columns` that hold no value."""

    rows: arrays.Integers
    files: pa.Array
    cells: Mapping[str, pa.Array]
    columns: Mapping[str, Column]

    def constants(self) -> dict[str, str]:
        return {
            name.lower(): value
            for name, column in {"_file": self.files, **self.cells}.items()
            if pa.types.is_dictionary(column.type) and len(column.dictionary) == 1 and not column.null_count
            if len(value := column.dictionary[0].as_py()) <= _LONGEST_CONSTANT
        }


class PartWriter:
    """Writes full parts in the background. On leaving its `with` block, no write is still running."""

    def __init__(self, folder: AnyPath, prefix: str, columns: Schema | None = None) -> None:
        self._folder, self._prefix = folder, prefix
        self._columns = columns or {}
        self._last_added: Mapping[str, Column] = {}
        self._constants: dict[str, str] = {}
        self._parts: list[Part] = []
        self._writes: deque[Future[None]] = deque()
        self._waiting: list[StoredRows] = []
        self._names: set[str] = set()
        self._rows = self._bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        wait(self._writes)

    def add(self, rows: StoredRows) -> None:
        if rows.columns != self._last_added:
            self._columns, self._last_added = unify([self._columns, rows.columns]), rows.columns
        if not len(rows.rows):
            return
        limits.check_columns(len(self._columns) - len(("provided_by", "file_source")), rows.files[0].as_py())
        if self._rows >= PART_ROWS or max(self._bytes, 2 * self._rows * len(self._names)) >= PART_BYTES:
            while len(self._writes) >= (1 if cores() < 6 else 2):
                self._writes.popleft().result()
            self._writes.append(pool().submit(_write, *self._take()))
        self._constants = (
            common([self._constants, rows.constants()]) if self._waiting or self._parts else rows.constants()
        )
        self._waiting.append(rows)
        self._names.update(rows.cells)
        self._rows += len(rows.rows)
        self._bytes += sum(column.nbytes for column in rows.cells.values())

    def finish(self) -> Dataset:
        if self._waiting:
            _write(*self._take())
        while self._writes:
            self._writes.popleft().result()
        return Dataset(tuple(self._parts), self._columns, self._constants)

    def _take(self) -> tuple[AnyPath, Sequence[StoredRows], Sequence[str]]:
        blocks, name = self._waiting, f"{self._prefix}-{len(self._parts) + 1:05}.parquet"
        self._parts.append(Part(name, self._rows, int(blocks[0].rows[0]), int(blocks[-1].rows[-1])))
        self._waiting, self._names, self._rows, self._bytes = [], set(), 0, 0
        return self._folder / name, blocks, list(self._columns)


def _write(path: AnyPath, blocks: Sequence[StoredRows], names: Sequence[str]) -> None:
    lengths = [len(block.rows) for block in blocks]
    by_lower = [{name.lower(): column for name, column in block.cells.items()} for block in blocks]
    columns = {
        "_row": pa.chunked_array([arrays.numbers(block.rows) for block in blocks]),
        "_file": _stacked([block.files for block in blocks], lengths),
    }
    for name in names:
        chunks = [cells.get(name.lower()) for cells in by_lower]
        if any(chunk is not None for chunk in chunks):
            columns[name] = _stacked(chunks, lengths)
    table = pa.Table.from_arrays(list(columns.values()), names=list(columns))
    repeating = [name for name, column in columns.items() if _repeats(column)]
    # DuckDB reads these encodings twice as fast as the plain one.
    encodings = {name: "DELTA_LENGTH_BYTE_ARRAY" for name, column in columns.items() if column.type == pa.string()}
    encodings["_row"] = "DELTA_BINARY_PACKED"
    with path.open("wb") as handle:
        pq.write_table(
            table,
            handle,
            row_group_size=(len(table) + 1) // 2 if len(table) > PART_ROWS // 2 else None,
            compression={name: "lz4" if _shrinks(column) else "none" for name, column in columns.items()},
            use_dictionary=repeating,
            column_encoding={name: encoding for name, encoding in encodings.items() if name not in repeating},
            write_statistics=["_row"],
            write_batch_size=1 << 13,
            store_schema=False,
        )


def _stacked(chunks: Sequence[pa.Array | None], lengths: Sequence[int]) -> pa.ChunkedArray:
    kinds = {chunk.type for chunk in chunks if chunk is not None}
    kind = kinds.pop() if len(kinds) == 1 else pa.string()
    nulls = pa.nulls(max(lengths) if any(chunk is None for chunk in chunks) else 0, kind)
    filled = [
        nulls[:length] if chunk is None else chunk if chunk.type == kind else chunk.cast(kind)
        for chunk, length in zip(chunks, lengths, strict=True)
    ]
    # A dictionary that changes between chunks would be given up.
    return pa.chunked_array(filled, kind).unify_dictionaries()


def _shrinks(column: pa.ChunkedArray) -> bool:
    """Whether compressing a column pays. Random ids take long, and lose little."""
    if column.type != pa.string():
        return True
    sample = arrays.content(column.chunk(0)[:_SAMPLE_ROWS])
    return 3 * len(pa.compress(sample, "lz4")) < 2 * len(sample) or len(sample) < 8 * _SAMPLE_ROWS


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a column has so few distinct values that a dictionary pays."""
    if column.type != pa.string() or len(column) < _SAMPLE_ROWS:
        return bool(pa.types.is_dictionary(column.type))
    sample = column[:_SAMPLE_ROWS]
    return bool(4 * len(pc.unique(sample)) < len(sample) - sample.null_count)
