"""The one spelling of each number, for whole columns: JSON's, with `.0` on a whole float and `inf` for infinity."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.nested_values import PLAIN_DIGITS, number_text
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.system import arrays

# A double holds every integer up to here.
EXACT_IN_FLOAT = 2**53
# A longer exponent is no measurement, and is left as text.
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,15})?"
_INTEGER = r"^[-+]?[0-9]+$"
# Only a number with this many digits, or with such an exponent, can be more than a double holds.
LONG_NUMBER = rf"[0-9.]{{{json_text.SAFE_DIGITS + 1},}}(?:[eE][-+]?[0-9]+)?|[0-9.]+[eE][-+]?[0-9]{{3,}}"


def is_integer(tokens: pa.Array) -> arrays.Mask:
    return arrays.matches(tokens, _INTEGER)


def spelt(tokens: pa.Array) -> pa.Array:
    """Numbers written in any way, or `Infinity`, in their one spelling. No digit is lost."""
    untidy = arrays.matches(tokens, r"^(?:\+|-0|0[0-9])")
    integers = is_integer(tokens)
    tokens = arrays.changed(tokens, integers & untidy, _tidy_integers)
    return arrays.changed(tokens, arrays.mask(tokens.is_valid()) & ~integers, _tidy_floats)


def _tidy_integers(tokens: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(tokens, r"^(?:\+?|(-))0*([1-9][0-9]*)$|^[-+]?0*(0)$", r"\1\2\3")


def _tidy_floats(tokens: pa.Array) -> pa.Array:
    inexact = beyond_double(tokens)
    return arrays.patched(of_floats(tokens.cast(pa.float64())), np.flatnonzero(inexact), _exact(tokens, inexact))


def _exact(tokens: pa.Array, chosen: arrays.Mask) -> pa.Array:
    return arrays.texts([number_text(Decimal(token)) for token in tokens.filter(arrays.numbers(chosen)).to_pylist()])


def of_floats(array: pa.Array) -> pa.Array:
    """The shortest text of each float. NaN is null."""
    text = (array.cast(pa.float32()) if array.type == pa.float16() else array).cast(pa.string())
    values = arrays.view(array.cast(pa.float64()), np.float64)
    with np.errstate(invalid="ignore"):
        whole = arrays.mask(array.is_valid()) & (np.abs(values) < 10.0**PLAIN_DIGITS) & (values == np.trunc(values))
        small = whole & (np.abs(values) <= EXACT_IN_FLOAT)
    if whole.any():
        digits = arrays.numbers(values[small].astype(np.int64)).cast(pa.string())
        text = arrays.patched(text, np.flatnonzero(small), arrays.between("", digits, ".0"))
        text = arrays.patched(text, np.flatnonzero(whole & ~small), _exact(text, whole & ~small))
    missing = np.isnan(values)
    return arrays.only(text, arrays.numbers(~missing)) if missing.any() else text


def beyond_double(tokens: pa.Array) -> arrays.Mask:
    """Which of some decimal numbers a double would change."""
    is_inexact = arrays.matches(tokens, LONG_NUMBER).copy()
    if is_inexact.any():
        long = tokens.filter(arrays.numbers(is_inexact))
        # Nearly all of them are the shortest spelling of a double, which is quick to tell.
        shortest = long.cast(pa.float64()).cast(pa.string())
        is_inexact[is_inexact] = arrays.mask(pc.not_equal(_digits(long), _digits(shortest)))
        for at in np.flatnonzero(is_inexact).tolist():
            is_inexact[at] = isinstance(json_text.number(tokens[at].as_py()), Decimal)
    return is_inexact


def _digits(tokens: pa.Array) -> pa.Array:
    mantissas = pc.split_pattern(pc.ascii_lower(tokens), "e")
    mantissas = mantissas.values.take(arrays.numbers(arrays.offsets(mantissas)[:-1]))
    return pc.ascii_trim(pc.replace_substring(mantissas, ".", ""), "+-0")


def beyond(tokens: pa.Array, most: int) -> arrays.Mask:
    """Which of some `spelt` numbers are integers further from zero than `most`."""
    digits, limit = pc.ascii_ltrim(tokens, "-"), str(most)
    lengths = np.diff(arrays.offsets(digits))
    if not (lengths >= len(limit)).any():
        return np.zeros(len(tokens), np.bool_)
    is_higher = (lengths == len(limit)) & arrays.mask(pc.greater(digits, arrays.text(limit)))
    is_beyond: arrays.Mask = is_integer(tokens) & ((lengths > len(limit)) | is_higher)
    return is_beyond
