"""Parses whole columns of JSON text with DuckDB, which keeps each value's type, its nulls and the order of its keys."""

from dataclasses import dataclass
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.engines.duck import OFFLINE
from kgmerge_assets.model import sql
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.parsers import numbers
from kgmerge_assets.system import arrays

# What DuckDB might read differently from `json_text.loads`: a long number, NaN, infinity or a comma before a bracket.
_UNUSUAL = rf"""(?:"\s*:|[,\[])\s*-?(?:{numbers.LONG_NUMBER}|(?i:nan|inf|infinity)\s*[,\]}}])|,\s*[\]}}]"""
# A line with so many brackets may be nested too deeply.
_MANY_BRACKETS = rf"^(?:[^\[{{]*[\[{{]){{{limits.NESTING + 1}}}"
_FIELDS = "try(json_keys(value)) as keys, try(json_extract(value, '$.*')) as fields"


@dataclass(frozen=True)
class Fields:
    """The fields of many records, end to end: each one's record, its key, and its value as compact JSON."""

    records: arrays.Integers
    keys: pa.Array
    texts: pa.Array


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # Blocks are parsed side by side already, so each query runs on its caller's thread.
    return duckdb.connect(config={**OFFLINE, "threads": 1})


def select(expressions: str, values: pa.Array) -> list[pa.Array]:
    """The columns that some SQL expressions give for each `value`."""
    table = pa.Table.from_arrays([values], ["value"])
    with _database().cursor() as cursor:
        found = cursor.from_arrow(table.__arrow_c_stream__()).project(expressions).to_arrow_table(len(values) + 1)
    return list(map(arrays.whole, found.columns))


def fields(lines: pa.Array) -> tuple[Fields, arrays.Integers]:
    """The fields of the lines that DuckDB reads exactly, and the positions of all other lines."""
    keys, texts = select(_FIELDS, lines)
    counts = np.diff(arrays.offsets(keys))
    records = np.repeat(np.arange(len(lines)), counts)
    names = keys.flatten().dictionary_encode()
    is_left = counts == 0
    if len(suspects := np.flatnonzero(arrays.matches(lines, f"{_MANY_BRACKETS}|{_UNUSUAL}"))):
        is_left[suspects] |= _may_be_altered(lines.take(arrays.numbers(suspects)))
    # A key that a record repeats would lose one of its values.
    cells = np.sort(records * len(names.dictionary) + arrays.view(names.indices, np.int32))
    is_left[cells[1:][cells[1:] == cells[:-1]] // max(len(names.dictionary), 1)] = True
    found = Fields(records, names, texts.flatten().cast(pa.string()))
    if is_left.any():
        keep = ~is_left[records]
        found = Fields(records[keep], *(each.filter(arrays.numbers(keep)) for each in (found.keys, found.texts)))
    return found, np.flatnonzero(is_left)


def _may_be_altered(lines: pa.Array) -> arrays.Mask:
    found = arrays.matches(lines, _MANY_BRACKETS).copy()
    [unusual] = select(f"regexp_extract_all(value, {sql.text(_UNUSUAL)})", lines)
    found[_inexact_lines(unusual)] = True
    return found


def _inexact_lines(unusual: pa.Array) -> arrays.Integers:
    tokens = pc.ascii_ltrim(unusual.flatten(), '":,[ \t\r')
    is_number = arrays.matches(tokens, f"^{numbers.NUMBER}$")
    is_decimal = is_number & ~numbers.is_integer(tokens)
    inexact = ~is_number
    inexact[is_decimal] = numbers.beyond_double(tokens.filter(arrays.numbers(is_decimal)))
    return np.repeat(np.arange(len(unusual)), np.diff(arrays.offsets(unusual)))[inexact]
