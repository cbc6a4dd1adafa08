"""Splits text cells into stored lists, in each of the ways that producers write lists."""

import json
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import ITEM_SEPARATOR, ItemType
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
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def split(
    cells: pa.Array, separator: str | None = None, whole: Sequence[pa.Array] = (), bare: bool = False
) -> tuple[pa.Array, ItemType]:
    """Stored lists, and their items' type.

    A row's value in one of the `whole` arrays is never split. `bare` says that `[a, b]` is a list without quotes.
    """
    data = arrays.content(cells)
    if separator is None and not whole and arrays.is_plain(data) and not (data == ord("[")).any():
        return tidied(_at_pipes(cells), plain=True), "text"
    lists = _at_marks(cells, whole) if separator is None else pc.replace_substring(cells, separator, ITEM_SEPARATOR)
    item: ItemType = "text"
    if arrays.holds(cells, "[{"):
        lists, item = _with_brackets(arrays.trimmed(cells), lists, bare)
    return tidied(lists), item


def _at_pipes(cells: pa.Array) -> pa.Array:
    data = arrays.content(cells)
    pipes = data == _PIPE
    return arrays.with_content(cells, data - pipes.view(np.uint8) * (_PIPE - _SEPARATOR)) if pipes.any() else cells


def _at_marks(cells: pa.Array, whole: Sequence[pa.Array]) -> pa.Array:
    """Split at `|`, except in a cell that uses a rarer separator so that its items may hold one."""
    lists = _at_pipes(cells)
    for ids in whole:
        at = arrays.where(pc.and_(pc.match_substring(ids, "|"), cells.is_valid()))
        rows = zip(*(each.take(arrays.numbers(at)).to_pylist() for each in (lists, ids)), strict=True)
        lists = arrays.patched(lists, at, arrays.texts([_rejoined(*row) for row in rows]))
    if (arrays.content(cells) == _CLICK.encode()[0]).any():
        clicks = pc.match_substring_regex(cells, _CLICK_BETWEEN)
        lists = pc.if_else(clicks, pc.replace_substring(cells, _CLICK, ITEM_SEPARATOR), lists)
    if arrays.holds(cells, ITEM_SEPARATOR):
        lists = pc.if_else(pc.match_substring(cells, ITEM_SEPARATOR), cells, lists)
    return lists


def _rejoined(items: str, identifier: str) -> str:
    pieces = identifier.replace("|", ITEM_SEPARATOR)
    padded = ITEM_SEPARATOR.join(["", *(item.strip() for item in items.split(ITEM_SEPARATOR)), ""])
    return padded.replace(pieces.join([ITEM_SEPARATOR] * 2), identifier.join([ITEM_SEPARATOR] * 2))


def tidied(lists: pa.Array, plain: bool = False) -> pa.Array:
    """The lists with their items trimmed and the empty ones dropped, which few need."""
    data = arrays.content(lists)
    if not len(data):
        return arrays.without_empty(lists)
    ends = arrays.offsets(lists) - arrays.offsets(lists)[0]
    between = np.flatnonzero(data == _SEPARATOR)
    edges = np.concatenate((ends, ends - 1, between + 1) if plain else (ends, ends - 1, between + 1, between - 1))
    if arrays.is_plain(data.take(edges, mode="clip")):
        return arrays.without_empty(lists)
    listed = pc.split_pattern(lists, ITEM_SEPARATOR)
    return values.joined(listed.values, np.diff(arrays.offsets(listed)))


def is_written_in_brackets(cells: pa.Array) -> bool:
    """Whether a column's first cells show the lists that DuckDB prints, as in koza's exports."""
    return any(cell and cell.startswith("['") for cell in cells[:8].to_pylist())


def _with_brackets(cells: pa.Array, lists: pa.Array, bare: bool) -> tuple[pa.Array, ItemType]:
    at = arrays.where(pc.match_substring_regex(cells, r"(?s)^(?:\[.*\]|\{\s*\".*\})$"))
    filled = len(cells) - cells.null_count
    bare = bare and len(at) == filled
    for quote in "'\"":
        simple = f"{quote}[^{quote}\\\\,]*{quote}"
        chosen = cells.take(arrays.numbers(at))
        matches = arrays.mask(pc.match_substring_regex(chosen, rf"^\[{simple}(?:, ?{simple})*\]$"))
        inner = pc.utf8_slice_codeunits(chosen.filter(arrays.numbers(matches)), 2, -2)
        for between in (f"{quote}, {quote}", f"{quote},{quote}"):
            inner = pc.replace_substring(inner, between, ITEM_SEPARATOR)
        lists, at = arrays.patched(lists, at[matches], inner), at[~matches]

    distinct = cells.take(arrays.numbers(at)).dictionary_encode()
    parsed = [_bracketed(cell, bare) for cell in distinct.dictionary.to_pylist()]
    indices = arrays.view(distinct.indices, np.int32)
    kinds = np.array([each[1] if each else "" for each in parsed], str)[indices]
    texts = arrays.texts([each[0] if each else "" for each in parsed])
    lists = arrays.patched(lists, at[kinds != ""], texts.take(arrays.numbers(indices[kinds != ""])))
    objects = np.count_nonzero(kinds == "json")
    return lists, "json" if objects and objects + np.count_nonzero(kinds == "none") == filled else "text"


def _bracketed(cell: str, bare: bool) -> tuple[str, ItemType] | None:
    """A cell's items if it is a JSON array or object, or a list as Python or DuckDB prints one."""
    try:
        parsed = json_text.loads(cell.encode())
    except ValueError:
        parsed = _literal(cell) if cell.startswith("[{'") else None
    items = [parsed] if isinstance(parsed, dict) else parsed
    if items is None:
        return _printed(cell, bare)
    if not items:
        return "", "none"
    if any(isinstance(item, dict | list) for item in items):
        return ITEM_SEPARATOR.join(json_text.dumps(item).decode() for item in items if item is not None), "json"
    written = json.loads(cell, parse_float=str, parse_int=str, parse_constant=str)
    spelt = (json.dumps(item) if isinstance(item, bool) else item for item in written if item is not None)
    return ITEM_SEPARATOR.join(spelt), "text"


def _literal(cell: str) -> list[object] | None:
    """A list of objects in Python's notation, as kgx writes `sources`."""
    import ast

    try:
        parsed = json_text.loads(json_text.dumps(ast.literal_eval(cell)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return parsed if isinstance(parsed, list) and isinstance(parsed[0], dict) else None


def _printed(cell: str, bare: bool) -> tuple[str, ItemType] | None:
    if not _BRACKETED.fullmatch(cell):
        return None
    items = _ITEMS.findall(cell)
    # Without a quote, `[Fe]` is as likely to be a name as a list.
    if not (bare or any(item[0] in "'\"" for item in items)):
        return None
    kept = (_ESCAPE.sub(_unescape, item[1:-1]) if item[0] in "'\"" else item for item in items if item != "NULL")
    return ITEM_SEPARATOR.join(kept), "text"


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPED.get(match[1], match[0])
