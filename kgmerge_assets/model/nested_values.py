"""The rules that look inside nested values. SQL has no exact JSON, so each engine calls these as functions."""

import decimal
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import orjson

from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK
from kgmerge_assets.model.slots import PRIMARY_SOURCE

_UNROUNDED = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
# A whole number with more digits is written with an exponent.
PLAIN_DIGITS = 21


def number_text(number: Decimal) -> str:
    """The one spelling of a decimal number. A whole number ends in `.0`."""
    number = (number or Decimal(0)).normalize(_UNROUNDED)
    is_whole = number.adjusted() < PLAIN_DIGITS and number == number.to_integral_value()
    return f"{number:f}.0" if is_whole else str(number).lower()


_EXACT = json.JSONDecoder(parse_float=orjson.Fragment, parse_int=orjson.Fragment)
_BY_VALUE = json.JSONDecoder(
    parse_float=lambda token: orjson.Fragment(number_text(Decimal(token)).removesuffix(".0")), parse_int=orjson.Fragment
)


def _is_nested(item: str) -> bool:
    return item.startswith((JSON_MARK + "{", JSON_MARK + "["))


def _canonical(text: str) -> str:
    return orjson.dumps(_BY_VALUE.decode(text), option=orjson.OPT_SORT_KEYS).decode()


def _canonical_item(item: str) -> str:
    return JSON_MARK + _canonical(item[1:]) if _is_nested(item) else item


def canonical_json(stored: str) -> str:
    """A stored value with its objects' keys sorted, and with one spelling for each number inside them."""
    return ITEM_SEPARATOR.join(map(_canonical_item, stored.split(ITEM_SEPARATOR)))


def comparable_json(texts: str) -> str:
    """The same for a release's JSON values, with the separator between them. Older releases may hold plain text."""

    def comparable(text: str) -> str:
        try:
            return _BY_VALUE.decode(text) if text.startswith('"') else _canonical(text)
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            return text

    return ITEM_SEPARATOR.join(map(comparable, texts.split(ITEM_SEPARATOR)))


def distinct_values(stored_list: str) -> str:
    """A stored list without the items that equal an earlier one."""
    firsts: dict[str, str] = {}
    for item in stored_list.split(ITEM_SEPARATOR):
        firsts.setdefault(_canonical_item(item), item)
    return ITEM_SEPARATOR.join(firsts.values())


def folded_sources(stored_list: str) -> str:
    """Several rows' `sources`, with one entry for each resource and role, and with only the first primary source."""
    entries: dict[object, Any] = {}
    primary = None
    for item in stored_list.split(ITEM_SEPARATOR):
        entry = _EXACT.decode(item[1:]) if _is_nested(item) else None
        if not (isinstance(entry, dict) and isinstance(resource := entry.get("resource_id"), str)):
            entries.setdefault(_canonical_item(item), item)
            continue
        role = str(entry.get("resource_role")).removeprefix("biolink:")
        if role == PRIMARY_SOURCE and resource != (primary := primary or resource):
            role = entry["resource_role"] = "supporting_data_source"
        if (kept := entries.setdefault((resource, role), entry)) is not entry:
            _fold_into(kept, entry)
    return ITEM_SEPARATOR.join(
        kept_entry if isinstance(kept_entry, str) else JSON_MARK + orjson.dumps(kept_entry).decode()
        for kept_entry in entries.values()
    )


def _fold_into(kept: dict[str, Any], other: dict[str, Any]) -> None:
    for key, value in other.items():
        held = kept.get(key)
        if held is None:
            kept[key] = value
        elif value is not None and (isinstance(held, list) or isinstance(value, list)):
            items = (item for side in (held, value) for item in (side if isinstance(side, list) else [side]))
            kept[key] = list({_canonical(orjson.dumps(item).decode()): item for item in items}.values())


# Each takes one text and returns one. A null gives null.
SQL_FUNCTIONS: tuple[Callable[[str], str], ...] = (canonical_json, comparable_json, distinct_values, folded_sources)
