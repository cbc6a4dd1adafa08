"""JSON text to Python values and back, with no digit lost and with a limit on nesting."""

import base64
import datetime
import json
from decimal import Decimal
from typing import Any

import orjson

from kgmerge_assets.read.files import limits
from kgmerge_assets.read.parsers.outline import TOO_DEEP, outline

# Text that matches this needs `exact` parsing: orjson reads an integer past 64 bits as a float.
LONG_INTEGER = r"[:,\[]\s*-?[0-9]{19}"


def loads(text: bytes, exact: bool = True) -> Any:
    """Parse JSON, also with the `NaN` that Python writes, or raise ValueError."""
    if text.count(b"[") + text.count(b"{") > limits.NESTING and outline(text).too_deep:
        raise ValueError(TOO_DEEP)
    if not exact:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    value = json.loads(text.decode())
    if b"\\u" in text:
        # Half a surrogate pair is no text, and fails here.
        json.dumps(value, ensure_ascii=False).encode()
    return value


def cause(error: ValueError) -> str:
    """Why `loads` failed, for a message."""
    if isinstance(error, json.JSONDecodeError):
        return f"the JSON is broken ({error.msg.removesuffix(' at')} at column {error.colno})"
    return "the JSON holds half a surrogate pair" if isinstance(error, UnicodeError) else str(error)


def plain(value: Any) -> str:
    """The text of a value that JSON has no type for."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return str(value)


def _encodable(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else plain(value)


def dumps(value: Any) -> bytes:
    """Compact JSON."""
    try:
        return orjson.dumps(value, _encodable, orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:
        return json.dumps(value, default=_encodable, ensure_ascii=False, separators=(",", ":")).encode()
