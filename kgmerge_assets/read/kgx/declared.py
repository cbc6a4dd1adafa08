"""Holds stored text to the type that a header, the project or Biolink declares for it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ITEM_SEPARATOR, Column, ItemType
from kgmerge_assets.read.files.block import Block
from kgmerge_assets.read.kgx import values
from kgmerge_assets.read.parsers import json_text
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
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_PATTERNS = {"integer": r"[-+]?[0-9]+", "float": rf"(?:{NUMBER}|(?i:nan|-?inf|-?infinity))"}
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "1"), "true"),
    **dict.fromkeys(("false", "f", "no", "0"), "false"),
}
_WANTED = {"integer": "a 64-bit integer", "float": "a number", "boolean": "true or false", "json": "JSON"}


@dataclass(frozen=True)
class Checked:
    """Text in the type's stored spelling, or else the position of the first value that is not of the type."""

    text: pa.Array
    fault: int | None = None


def check(text: pa.Array, item: ItemType, negation: bool = False) -> Checked:
    if item not in _WANTED:
        return Checked(text)
    tidy = arrays.trimmed(text)
    if item == "boolean":
        truths = _TRUTHS | {"not": "true"} if negation else _TRUTHS
        return _by_value(tidy, [_truth(each, truths) for each in pc.unique(tidy).drop_null().to_pylist()])
    if item == "json":
        return _by_value(tidy, [_compact(each) for each in pc.unique(tidy).drop_null().to_pylist()])
    pattern = _PATTERNS[item]
    faults = arrays.mask(pc.invert(pc.match_substring_regex(tidy, f"^{pattern}(?:\\x1f{pattern})*$")))
    if item == "integer" and not faults.any():
        faults = _beyond(tidy, 2**63 - 1)
    return Checked(text, int(faults.argmax())) if faults.any() else Checked(tidy)


def has_long_integer(text: pa.Array) -> bool:
    """Whether a column of numbers holds an integer that a float would round."""
    return bool(_beyond(text, values.EXACT_IN_FLOAT).any())


def _beyond(text: pa.Array, most: int) -> arrays.Mask:
    found = np.zeros(len(text), np.bool_)
    for at in arrays.where(pc.match_substring_regex(text, rf"(?:^|\x1f)[-+]?[0-9]{{{len(str(most))}}}")).tolist():
        digits = [item.lstrip("+-0") for item in text[at].as_py().split(ITEM_SEPARATOR)]
        found[at] = any(each.isdigit() and (len(each) > len(str(most)) or int(each) > most) for each in digits)
    return found


def _truth(value: str, truths: dict[str, str]) -> str:
    items = [truths.get(item, "") for item in value.lower().split(ITEM_SEPARATOR)]
    return ITEM_SEPARATOR.join(items) if all(items) else ""


def _compact(value: str) -> str:
    try:
        return ITEM_SEPARATOR.join(
            json_text.dumps(json_text.loads(item.encode())).decode() for item in value.split(ITEM_SEPARATOR)
        )
    except ValueError:
        return ""


def _by_value(text: pa.Array, spellings: list[str]) -> Checked:
    """Respell each distinct value. An empty spelling marks a fault."""
    respelt = arrays.texts(spellings).take(pc.index_in(text, pc.unique(text).drop_null()))
    if all(spellings):
        return Checked(respelt)
    return Checked(text, int(arrays.where(pc.equal(respelt, arrays.text("")))[0]))


def insist(text: pa.Array, item: ItemType, name: str, block: Block, negation: bool = False) -> pa.Array:
    """The text as that type, or an error that names the first line where it is not."""
    checked = check(text, item, negation)
    if checked.fault is None:
        return checked.text
    value = text[checked.fault].as_py().replace(ITEM_SEPARATOR, "|")[:80]
    advice = "Write true or false, or leave it empty" if negation else "Mend the value, or change `column_types`"
    raise DataError(f"{block.place(checked.fault)}: '{name}' is {value!r}, which is not {_WANTED[item]}. {advice}.")
