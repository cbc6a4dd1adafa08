"""The shape of JSON text, found without parsing it: where its brackets, commas and strings are."""

from dataclasses import dataclass

import numpy as np

from kgmerge_assets.read.files import limits
from kgmerge_assets.system.arrays import Bytes, Integers

TOO_DEEP = f"values are nested over {limits.NESTING} deep, which is the limit"
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")] = 1
_STEPS[list(b"]}")] = -1


@dataclass(frozen=True)
class Outline:
    """The marks that stand outside strings: their offsets, their bytes, and the depth after each."""

    offsets: Integers
    marks: Bytes
    steps: Integers
    depths: Integers
    # The offsets of the quotes that open and close strings.
    quotes: Integers

    def first(self, count: int) -> "Outline":
        return Outline(self.offsets[:count], self.marks[:count], self.steps[:count], self.depths[:count], self.quotes)

    @property
    def too_deep(self) -> bool:
        return bool(self.depths.max(initial=0) > limits.NESTING)


def outline(text: bytes | bytearray, also: str = "", depth: int = 0) -> Outline:
    """The brackets, and `also` one more character, of text that begins outside a string at the given depth."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    codes = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    # Square brackets differ from braces in one bit.
    braces = codes | 0x20
    marked = (braces == ord("{")) | (braces == ord("}"))
    offsets = np.flatnonzero(marked | (codes == ord(also)) if also else marked)
    offsets = offsets[np.searchsorted(quotes, offsets) % 2 == 0]
    marks = codes[offsets]
    steps = _STEPS[marks].astype(np.int64)
    return Outline(offsets, marks, steps, depth + np.cumsum(steps), quotes)
