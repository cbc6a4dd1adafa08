"""JSON text to Python values and back, with no digit lost and with a limit on nesting."""

import base64
import datetime
import json
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from kgmerge_assets.formats import limits

# Text that matches this needs `exact` parsing: orjson reads an integer past 64 bits as a float.
LONG_INTEGER = r"[:,\[]\s*-?[0-9]{19}"


class Nesting:
    """Follows the depth of JSON text that is fed to it in pieces, and raises ValueError past the limit."""

    def __init__(self) -> None:
        self._depth = 0
        self._quoted = False
        self._carried = b""

    def feed(self, piece: bytes) -> None:
        text = self._carried + piece
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._carried = b"\\" if text.endswith(b"\\") else b""
        marks = np.frombuffer(text.translate(_AS_BRACES, _UNMARKED), np.uint8)
        if not len(marks):
            return
        quotes = marks == ord('"')
        inside = np.logical_xor.accumulate(quotes) ^ self._quoted
        depths = self._depth + np.cumsum(np.where(marks[~inside & ~quotes] == ord("{"), 1, -1))
        if depths.max(initial=0) > limits.NESTING:
            raise ValueError(f"values are nested over {limits.NESTING} deep, which is the limit")
        self._depth, self._quoted = int(depths[-1]) if len(depths) else self._depth, bool(inside[-1])


_AS_BRACES = bytes.maketrans(b"[]", b"{}")
_UNMARKED = bytes(code for code in range(256) if code not in b'"[]{}')


def loads(text: bytes, exact: bool = True) -> Any:
    """Parse JSON, also with the `NaN` that Python writes, or raise ValueError."""
    if len(text) > 2 * limits.NESTING and text.count(b"[") + text.count(b"{") > limits.NESTING:
        Nesting().feed(text)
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
