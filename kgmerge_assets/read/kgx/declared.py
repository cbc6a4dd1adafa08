"""Gives stored values the type that a header, the project or Biolink declares for their column."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, Column, ItemType
from kgmerge_assets.model.slots import FALSE_WORDS, TRUE_WORDS
from kgmerge_assets.read.files.block import Block
from kgmerge_assets.read.kgx import inferred, values
from kgmerge_assets.read.parsers import json_text, numbers
from kgmerge_assets.settings.read_options import ColumnType
from kgmerge_assets.system import arrays

COLUMNS: dict[ColumnType, Column] = {
    "text": Column("text"),
    "integer": Column("integer"),
    "float": Column("float"),
    "boolean": Column("boolean"),
    "json": Column("json"),
    "list": Column("text", is_list=True),
    "integer[]": Column("integer", is_list=True),
    "float[]": Column("float", is_list=True),
}
_TRUTHS = dict.fromkeys(TRUE_WORDS, "true") | dict.fromkeys(FALSE_WORDS, "false")
_MISSING = r"^(?:null|(?i:nan))$"
_WANTED = {"integer": "a 64-bit integer", "float": "a number", "boolean": "true or false", "json": "JSON"}


def converted(stored: pa.Array, item: ItemType, negation: bool = False) -> pa.Array:
    """Each value or list item as a number or boolean, if it is one. The others stay as they are."""
    if not arrays.holds(stored, ITEM_SEPARATOR):
        found = _converted(stored, item, negation)
        return arrays.only(found, pc.not_equal(found, arrays.text(values.NULL_ITEM)))
    lists = pc.split_pattern(stored, ITEM_SEPARATOR)
    # The empty text after a list's last separator is no item, and passes through.
    return values.joined(_converted(lists.values, item, negation), np.diff(arrays.offsets(lists)))


def _converted(items: pa.Array, item: ItemType, negation: bool) -> pa.Array:
    if item == "float":
        return arrays.changed(items, arrays.first_bytes(items) != ord(JSON_MARK), _floats)
    bare = pc.utf8_trim(items, arrays.SPACES + JSON_MARK)
    if item == "integer":
        spelt = arrays.mapped(bare, arrays.matches(bare, f"^{numbers.NUMBER}$"), numbers.spelt)
        spelt = pc.replace_substring_regex(spelt, r"\.0$", "") if arrays.holds(spelt, ".") else spelt
        fitting = arrays.only(spelt, arrays.numbers(numbers.is_integer(spelt)))
    else:
        truths = _TRUTHS | {"not": "true"} if negation else _TRUTHS
        found = pc.index_in(pc.ascii_lower(bare), arrays.texts(list(truths)))
        fitting = arrays.texts(list(truths.values())).take(found)
    return pc.coalesce(values.marked(fitting), _nulls(bare), items)


def _nulls(bare: pa.Array) -> pa.Array:
    return arrays.only(pa.repeat(arrays.text(values.NULL_ITEM), len(bare)), pc.match_substring_regex(bare, _MISSING))


def _floats(items: pa.Array) -> pa.Array:
    bare = pc.utf8_trim(items, arrays.SPACES)
    spelt = arrays.mapped(
        bare, arrays.matches(bare, f"^(?:{numbers.NUMBER}|(?i:[-+]?inf|[-+]?infinity))$"), numbers.spelt
    )
    return pc.coalesce(values.marked(spelt), _nulls(bare), items)


def insist(stored: pa.Array, item: ItemType, name: str, block: Block, negation: bool = False) -> pa.Array:
    """As `converted`, or an error that names the first line whose value is not of the type."""
    found = converted(stored, item, negation)
    kinds = inferred.first_rows(found, None if item == "float" else item)
    # A number that no double holds is still a number.
    fitting = {"integer", "long integer", "float", "exact"} if item == "float" else {item, "long integer"}
    for kind, row in kinds.items():
        if kind not in (*fitting, "null"):
            raise _not_of_type(stored, row, item, name, block, negation)
    return found


def stored_forms(text: str) -> set[str]:
    """The stored values that a user may mean by some text: the text itself, a number or a boolean."""
    cell = values.escaped(arrays.texts([text]))
    found = {converted(cell, item)[0].as_py() for item in ("boolean", "integer", "float")} - {None}
    whole = {each.removesuffix(".0") for each in found if re.fullmatch(rf"{JSON_MARK}-?[0-9]+(\.0)?", each)}
    return found | whole | {f"{each}.0" for each in whole}


def parsed_json(text: pa.Array, name: str, block: Block) -> pa.Array:
    """Cells of JSON text as stored values. Each is one value, even if it is an array."""
    distinct = arrays.trimmed(text).dictionary_encode()
    compact = []
    for number, cell in enumerate(distinct.dictionary.to_pylist()):
        try:
            compact.append(json_text.dumps(json_text.loads(cell.encode())).decode())
        except ValueError:
            row = distinct.indices.to_pylist().index(number)
            raise _not_of_type(text, row, "json", name, block) from None
    found = arrays.texts([JSON_MARK + each if each != "null" else "" for each in compact])
    return arrays.without_empty(found).take(distinct.indices)


def _not_of_type(
    text: pa.Array, row: int, item: ItemType, name: str, block: Block, negation: bool = False
) -> DataError:
    value = str(values.as_text(text[row : row + 1])[0].as_py()).replace(ITEM_SEPARATOR, "|")[:80]
    advice = "Write true or false, or leave it empty" if negation else "Mend the value, or change `column_types`"
    return DataError(f"{block.location(row)}: '{name}' is {value!r}, which is not {_WANTED[item]}. {advice}.")
