"""Reads SQLite files: one table, or the rows of one `select`. Nothing is written to the file, or beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow.compute as pc

from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import (
    BLOCK_BYTES,
    Block,
    Cells,
    Job,
    Origin,
    Request,
    Values,
    counted,
    rows_per_block,
)
from kgmerge_assets.read.files.streams import Member, local_path
from kgmerge_assets.read.parsers.columnar import chosen_table, no_select, query_failure
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.system import arrays

_MAGIC = b"SQLite format 3\0"
# The byte of the header that is 2 if the database keeps a write-ahead log.
_JOURNAL_MODE = 18
_LOCK_SECONDS = 2
# Rows are fetched a few at a time, since their size is known only afterwards.
_FETCHED_ROWS = 128
# Python's values take several times the memory of their text.
_BLOCK_BYTES = BLOCK_BYTES // 4
# The values that were fetched together for one column. Texts are joined by NUL, which is far faster to convert.
_Piece = str | tuple[Any, ...]
_TABLES = "select name from sqlite_master where type in ('table', 'view') and name not glob 'sqlite_*' order by name"


class SQLiteReader(Reader):
    extensions = ("sqlite", "sqlite3")
    takes_query = True

    def recognises(self, member: Member) -> bool:
        return super().recognises(member) or member.start().startswith(_MAGIC)

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        # Even a reader makes two files beside a database that keeps a log, unless it is told that nobody writes.
        # `input_files.fingerprinted` sees to that, before and after.
        keeps_log = member.start()[_JOURNAL_MODE:].startswith(b"\2")
        with local_path(member) as path:
            address = f"{Path(path).absolute().as_uri()}?mode=ro&immutable={int(keeps_log)}"
            try:
                with closing(sqlite3.connect(address, _LOCK_SECONDS, uri=True, check_same_thread=False)) as database:
                    yield from _jobs(database, member, replace(origin, unit="record"), request)
            except sqlite3.Error as error:
                advice = "Close any program that is writing to it, or download it again."
                raise DataError(f"{origin.label} cannot be read as a SQLite file ({error}). {advice}") from None


class _OnlySelect:
    """SQLite's authorizer. It is first asked about the statement as a whole, and then about each thing within it."""

    def __init__(self) -> None:
        self._statement: int | None = None

    def __call__(self, action: int, *_: str | None) -> int:
        self._statement = self._statement or action
        # `vacuum into` attaches its copy, and may begin with a `select` for that file's name.
        is_allowed = self._statement == sqlite3.SQLITE_SELECT and action != sqlite3.SQLITE_ATTACH
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _jobs(database: sqlite3.Connection, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
    tables = [name for (name,) in database.execute(_TABLES)]
    query = member.query or f"select * from {sql.name(chosen_table(tables, member, request.kind))}"
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.LINE_BYTES)
    database.set_authorizer(_OnlySelect())
    try:
        cursor = database.execute(query)
        if not cursor.description:
            raise no_select(origin.label)
        names, number = [column[0] for column in cursor.description], 1
        for length, columns in _batches(cursor, member):
            yield partial(Block, origin, origin.rows(counted(number, length)), names, list(map(_cells, columns)))
            number += length
    except sqlite3.ProgrammingError:
        # There are several statements, or one with parameters.
        raise no_select(origin.label) from None
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        if code == sqlite3.SQLITE_AUTH:
            raise no_select(origin.label) from None
        if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG):
            raise query_failure(origin.label, error, tables) from None
        raise


def _batches(cursor: sqlite3.Cursor, member: Member) -> Iterator[tuple[int, list[list[_Piece]]]]:
    """One batch or more, each with its number of rows and its columns."""
    columns: list[list[_Piece]] = [[] for _ in cursor.description]
    length = size = yielded = 0
    while rows := cursor.fetchmany(_FETCHED_ROWS):
        if size - yielded > _BLOCK_BYTES or length >= rows_per_block(len(columns)):
            limits.check_expansion(size, member.most_bytes, member.label)
            yield length, columns
            columns, length, yielded = [[] for _ in columns], 0, size
        length += len(rows)
        for column, values in zip(columns, zip(*rows, strict=True), strict=True):
            column.append(piece := _piece(values))
            # Writing JSON measures values of any type, far faster than a loop over them.
            size += len(piece if isinstance(piece, str) else orjson.dumps(piece, default=bytes.hex))
    yield length, columns


def _cells(pieces: list[_Piece]) -> Cells:
    """A column. In SQLite each value has a type of its own, though most columns keep to one."""
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) == len(pieces):
        return pc.split_pattern(arrays.texts(texts), "\0").values
    values = chain.from_iterable(piece.split("\0") if isinstance(piece, str) else piece for piece in pieces)
    objects = np.fromiter(values, object)
    positions = np.flatnonzero(np.not_equal(objects, np.array(None)))
    present = objects[positions].tolist()
    types = set(map(type, present))
    if types <= {str}:
        return arrays.scattered(arrays.texts(present), positions, len(objects))
    if types in ({int}, {float}):
        numbers = np.fromiter(present, np.int64 if int in types else np.float64, len(present))
        return arrays.scattered(arrays.numbers(numbers), positions, len(objects))
    return Values(positions, present)


def _piece(values: tuple[Any, ...]) -> _Piece:
    try:
        text = "\0".join(values)
    except TypeError:
        return values
    return text if text.count("\0") == len(values) - 1 else values
