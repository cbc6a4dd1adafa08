"""Splits text cells into stored lists, in each of the ways that producers write lists."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model import slots
from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK
from kgmerge_assets.read.files.block import Values, counted
from kgmerge_assets.read.kgx import values
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.system import arrays

_PIPE, _SEPARATOR = ord("|"), ord(ITEM_SEPARATOR)
# ǂ is also a letter, as in ǂKhomani, where it starts a word.
_CLICK = "ǂ"
_CLICK_BETWEEN = rf"[^\s|]{_CLICK}"
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,'"\[\]|][^,'"\[\]|]*+"""
_BRACKETED = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s*+(?:,\s*+(?:{_ITEM})\s*+)*+)?\]", re.S)
_ITEMS = re.compile(_ITEM, re.S)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u(?!d[89a-f])[0-9a-f]{4}|.)", re.S)
# What stands between two pipes that are outside quotes.
_SEGMENT = re.compile(r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^|'"]++|['"])++""", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def split(
    cells: pa.Array, separator: str | None = None, whole: Sequence[pa.Array] = (), bare: bool = False, ids: bool = False
) -> pa.Array:
    """Stored lists, as in one of Biolink's list slots.

    A row's value in one of the `whole` arrays is never split. `bare` says that `[a, b]` is a list without quotes.
    `ids` says that every item has a colon.
    """
    data = arrays.content(cells)
    if separator is None and not (whole or ids) and arrays.is_plain(data) and not arrays.holds(cells, "[{"):
        return tidied(_at_pipes(cells), plain=True)
    if separator is None:
        lists = _at_marks(cells, _at_ids(cells) if ids else _at_pipes(cells), whole)
    else:
        lists = pc.replace_substring(cells, separator, ITEM_SEPARATOR)
    lists = tidied(lists)
    return _with_brackets(arrays.trimmed(cells), lists, bare) if arrays.holds(cells, "[{") else lists


def as_lists(lists: pa.Array) -> pa.Array:
    """Lists from `split` as they are stored outside Biolink's list slots."""
    is_open = ~arrays.mask(pc.ends_with(lists, ITEM_SEPARATOR))
    return arrays.changed(lists, is_open, lambda unended: values.terminated(unended, always=True))


def with_gaps_as_null(cells: pa.Array) -> pa.Array:
    """In a list of numbers, as in `|2.5`, an empty item is a missing number and keeps its position."""

    def filled(gapped: pa.Array) -> pa.Array:
        listed = pc.split_pattern(gapped, "|")
        items = pc.coalesce(arrays.without_empty(arrays.trimmed(listed.values)), arrays.text("null"))
        return pc.binary_join(pa.ListArray.from_arrays(listed.offsets, items), arrays.text("|"))

    return arrays.changed(cells, arrays.matches(cells, r"[0-9]") & arrays.matches(cells, r"^\||\|\||\|$"), filled)


def most_specific(categories: pa.Array) -> pa.Array:
    distinct = categories.dictionary_encode()
    chosen = [slots.most_specific(listed.split(ITEM_SEPARATOR)) for listed in distinct.dictionary.to_pylist()]
    return arrays.texts(chosen).take(distinct.indices)


def _at_ids(cells: pa.Array) -> pa.Array:
    """Split only at a `|` that a prefix follows, since ids such as `ROBO_VARIANT:HG38|17|43|C|T` hold pipes."""
    has_fragments = arrays.matches(cells, r"\|[^|:]+(?:\||$)")
    glued = arrays.mapped(
        cells,
        has_fragments,
        lambda piped: pc.replace_substring_regex(pc.ascii_trim(piped, "| "), r"\|+([^|:]*:)", ITEM_SEPARATOR + r"\1"),
    )
    return pc.coalesce(glued, _at_pipes(cells))


def _at_pipes(cells: pa.Array) -> pa.Array:
    data = arrays.content(cells)
    pipes = data == _PIPE
    return arrays.with_content(cells, data - pipes.view(np.uint8) * (_PIPE - _SEPARATOR)) if pipes.any() else cells


def _at_marks(cells: pa.Array, lists: pa.Array, whole: Sequence[pa.Array]) -> pa.Array:
    """The `lists` that were split at `|`, except where a cell uses a rarer separator so that its items may hold one."""
    for ids in whole:
        at = arrays.where(pc.and_(pc.match_substring(ids, "|"), cells.is_valid()))
        rows = zip(*(column.take(arrays.numbers(at)).to_pylist() for column in (lists, ids)), strict=True)
        lists = arrays.patched(lists, at, arrays.texts([_rejoined(*row) for row in rows]))
    if (arrays.content(cells) == _CLICK.encode()[0]).any():
        clicks = pc.match_substring_regex(cells, _CLICK_BETWEEN)
        lists = pc.if_else(clicks, pc.replace_substring(cells, _CLICK, ITEM_SEPARATOR), lists)
    if arrays.holds(cells, ITEM_SEPARATOR):
        lists = pc.if_else(pc.match_substring(cells, ITEM_SEPARATOR), cells, lists)
    return lists


def _rejoined(items: str, identifier: str) -> str:
    fragments = identifier.replace("|", ITEM_SEPARATOR)
    padded = ITEM_SEPARATOR.join(["", *(item.strip() for item in items.split(ITEM_SEPARATOR)), ""])
    return padded.replace(fragments.join([ITEM_SEPARATOR] * 2), identifier.join([ITEM_SEPARATOR] * 2))


def tidied(lists: pa.Array, plain: bool = False) -> pa.Array:
    """The lists with their items trimmed and the empty ones dropped, which few need."""
    data = arrays.content(lists)
    if not len(data):
        return arrays.without_empty(lists)
    ends = arrays.offsets(lists) - arrays.offsets(lists)[0]
    between = np.flatnonzero(data == _SEPARATOR)
    edges = np.concatenate((ends, ends - 1, between + 1) if plain else (ends, ends - 1, between + 1, between - 1))
    if arrays.is_plain(data.take(edges, mode="clip")) and (plain or not arrays.holds(lists, JSON_MARK)):
        return arrays.without_empty(lists)
    listed = pc.split_pattern(lists, ITEM_SEPARATOR)
    items = values.escaped(arrays.without_empty(arrays.trimmed(listed.values)))
    return values.joined(items, np.diff(arrays.offsets(listed)))


def is_written_in_brackets(cells: pa.Array) -> bool:
    """Whether a column's first cells show the lists that DuckDB prints, as in koza's exports."""
    return any(cell and cell.startswith("['") for cell in cells[:8].to_pylist())


def _with_brackets(cells: pa.Array, lists: pa.Array, bare: bool) -> pa.Array:
    """The lists, with those cells read anew that are written as JSON, or as Python or DuckDB prints a list."""
    at = arrays.where(pc.match_substring_regex(cells, r"""(?s)^(?:\[.*\]|\{\s*["'].*\})$"""))
    bare = bare and len(at) == len(cells) - cells.null_count
    for quote in "'\"":
        simple = f"{quote}[^{quote}\\\\,\\x1f]*{quote}"
        chosen = cells.take(arrays.numbers(at))
        matches = arrays.matches(chosen, rf"^\[{simple}(?:, ?{simple})*\]$")
        inner = pc.utf8_slice_codeunits(chosen.filter(arrays.numbers(matches)), 2, -2)
        for between in (f"{quote}, {quote}", f"{quote},{quote}"):
            inner = pc.replace_substring(inner, between, ITEM_SEPARATOR)
        lists, at = arrays.patched(lists, at[matches], tidied(inner)), at[~matches]

    distinct = cells.take(arrays.numbers(at)).dictionary_encode()
    parsed = [_bracketed(cell, bare) for cell in distinct.dictionary.to_pylist()]
    is_parsed = np.array([value is not None for value in parsed], np.bool_)[arrays.view(distinct.indices, np.int32)]
    stored = values.stored(Values(counted(0, len(parsed)), parsed), len(parsed), is_slot=True)
    texts = values.coalesced(stored.typed, stored.written).take(distinct.indices)
    return arrays.patched(lists, at[is_parsed], texts.filter(arrays.numbers(is_parsed)))


def _bracketed(cell: str, bare: bool) -> Any:
    """The list or object that a cell spells out, or None. Items other than nested ones are text as written."""
    parsed = _parsed(cell)
    if parsed is None and cell.startswith("{"):
        # kgx writes a list of objects as the objects with `|` between them.
        objects = [_parsed(segment.strip()) for segment in _SEGMENT.findall(cell)]
        return objects if all(isinstance(value, dict) for value in objects) else None
    if parsed is None:
        return _printed(cell, bare)
    if isinstance(parsed, dict) or any(isinstance(item, dict | list) for item in parsed):
        return parsed
    written = json.loads(cell, parse_float=str, parse_int=str, parse_constant=str)
    return [json.dumps(item) if isinstance(item, bool) else item for item in written]


def _parsed(text: str) -> Any:
    """JSON, or objects in Python's notation. None for anything else."""
    try:
        return json_text.loads(text.encode())
    except ValueError:
        return _literal(text) if text.startswith(("{'", "[{'")) else None


def _literal(text: str) -> Any:
    import ast

    try:
        parsed = json_text.loads(json_text.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return parsed if isinstance(parsed[0] if isinstance(parsed, list) else parsed, dict) else None


def _printed(cell: str, bare: bool) -> list[str | None] | None:
    if not _BRACKETED.fullmatch(cell):
        return None
    items = _ITEMS.findall(cell)
    # Without a quote, `[Fe]` is as likely to be a name as a list.
    if not (bare or any(item[0] in "'\"" for item in items)):
        return None
    return [_ESCAPE.sub(_unescape, item[1:-1]) if item[0] in "'\"" else item for item in items if item != "NULL"]


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPED.get(match[1], match[0])
