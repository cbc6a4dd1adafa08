"""JSON text to Python values and back, with no digit lost and with a limit on nesting."""

import base64
import datetime
import json
import math
import re
from decimal import Decimal, InvalidOperation
from itertools import accumulate
from typing import Any

import orjson

from kgmerge_assets.model.nested_values import number_text
from kgmerge_assets.read.files import limits

TOO_DEEP = f"values are nested over {limits.NESTING} deep, which is the limit"
# A double keeps any number of up to 15 digits, and is never written with more than 17.
SAFE_DIGITS, _MOST_DIGITS = 15, 17
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.S)


def number(token: str) -> float | Decimal:
    """A float if the token is how a double is written, and otherwise the exact number."""
    value = float(token)
    if len(token) <= SAFE_DIGITS and 1e-300 < abs(value) < 1e300:
        return value
    try:
        exact = Decimal(token)
    except InvalidOperation:
        raise ValueError(f"the exponent of {token[:40]} is too large") from None
    digits = len("".join(map(str, exact.as_tuple().digits)).rstrip("0")) or 1
    written = (repr(value), f"{value:.{min(digits, _MOST_DIGITS) - 1}e}")
    return value if exact in map(Decimal, written) else exact


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    by_key = dict(pairs)
    for key, value in pairs if len(by_key) < len(pairs) else ():
        if value != by_key[key]:
            raise ValueError(f"the key {key[:40]!r} appears twice in one object, with different values")
    return by_key


_DECODER = json.JSONDecoder(
    parse_float=number, parse_constant=lambda name: None if name == "NaN" else float(name), object_pairs_hook=_object
)


def depths(text: bytes) -> list[int]:
    """How deep the text is nested after each of its brackets."""
    return list(accumulate(1 if bracket in b"[{" else -1 for bracket in _NOT_BRACKETS.sub(b"", text)))


def loads(text: bytes) -> Any:
    """Parse JSON, or raise ValueError. Python's `NaN` is null, and a number that no double holds is a `Decimal`."""
    if text.count(b"[") + text.count(b"{") > limits.NESTING and max(depths(text), default=0) > limits.NESTING:
        raise ValueError(TOO_DEEP)
    value = _DECODER.decode(text.decode())
    if b"\\u" in text:
        # Half a surrogate pair is no text, and fails here.
        json.dumps(value, ensure_ascii=False, default=str).encode()
    return value


def cause(error: ValueError) -> str:
    """Why `loads` failed, for a message."""
    if isinstance(error, json.JSONDecodeError):
        return f"the JSON is broken ({error.msg.removesuffix(' at')} at column {error.colno})"
    return "the JSON holds half a surrogate pair" if isinstance(error, UnicodeError) else str(error)


def _encodable(value: Any) -> Any:
    """What stands for a value that JSON has no type for."""
    if isinstance(value, Decimal):
        return orjson.Fragment(number_text(value)) if value.is_finite() else _spelt_out(float(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return str(value)


def _spelt_out(value: Any) -> Any:
    """Replaces what orjson would lose or refuse: infinite floats, and integers past 64 bits."""
    if isinstance(value, dict):
        return {key: _spelt_out(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelt_out, value))
    if isinstance(value, float):
        return str(value) if math.isinf(value) else float(value)
    return orjson.Fragment(str(value)) if type(value) is int else value


def dumps(value: Any) -> bytes:
    """Compact, standard JSON. An infinite number becomes text, and NaN becomes null."""
    try:
        if b"null" not in (text := orjson.dumps(value, _encodable, orjson.OPT_NON_STR_KEYS)):
            return text
    except orjson.JSONEncodeError:
        pass
    return orjson.dumps(_spelt_out(value), _encodable, orjson.OPT_NON_STR_KEYS)


def dumps_cell(value: Any) -> bytes:
    """As `dumps`, but an infinite number stays one where a column of floats can hold it."""
    if value is None:
        return b"null"
    if isinstance(value, float) and math.isinf(value):
        return json.dumps(value).encode()
    text = dumps(value)
    if b'inf"' in text and isinstance(value, list) and not any(isinstance(inner, list | dict) for inner in value):
        return b"[%b]" % b",".join(map(dumps_cell, value))
    return text
