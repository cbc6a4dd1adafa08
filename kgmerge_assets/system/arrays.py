"""Arrow arrays made from, and seen as, plain buffers.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas, as does a Python value given to a compute function. That
import would take a fifth of a small build, so `numbers`, `texts`, `text`, `view` and `mask` stand in for them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Spreadsheets and web pages leave no-break and zero-width spaces around identifiers.
SPACES = " \t\r\n\v\f\x1f\x85\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u2060\u3000\ufeff"


def _bitmap(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def numbers(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """A NumPy array of numbers or booleans, null where it is not `valid`."""
    data = _bitmap(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if valid is None else _bitmap(valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def binaries(values: Sequence[bytes]) -> pa.Array:
    ends = np.zeros(len(values) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, values), np.int32, len(values)), out=ends[1:])
    return cut(b"".join(values), ends)


def cut(data: Any, ends: NDArray[Any]) -> pa.Array:
    """Bytes cut at the given offsets, without a copy."""
    buffers = [None, pa.py_buffer(ends.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(ends) - 1, buffers)


def texts(values: Sequence[str]) -> pa.Array:
    return binaries(list(map(str.encode, values))).view(pa.string())


def text(value: str) -> pa.Scalar:
    return texts([value])[0]


def constant(value: str, length: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(numbers(np.zeros(length, np.int32)), texts([value]), safe=False)


def is_constant(array: pa.Array) -> bool:
    """Whether a text array has several values, which are all the same."""
    if len(array) < 2 or array.null_count:
        return False
    ends, data = offsets(array), content(array)
    size = int(ends[1] - ends[0])
    if len(data) != size * len(array) or not pa.py_buffer(data[size:]).equals(pa.py_buffer(data[: len(data) - size])):
        return False
    return bool((np.diff(ends) == size).all())


def view(array: pa.Array, dtype: Any) -> NDArray[Any]:
    """A numeric array's values. Those of nulls are arbitrary."""
    size = np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * size)


def mask(condition: pa.Array) -> Mask:
    """A boolean array for NumPy, with null as false."""
    if condition.null_count:
        condition = pc.and_kleene(condition, condition.is_valid())
    return _bits(condition.buffers()[1], condition)


def _bits(bitmap: pa.Buffer | None, array: pa.Array) -> Mask:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(bitmap or b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(np.bool_)


def where(condition: pa.Array) -> Integers:
    return np.flatnonzero(mask(condition))


def matches(array: pa.Array, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(array, pattern))


def offsets(array: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, array.offset * 4)


def content(array: pa.Array) -> Bytes:
    """The bytes of all of a text array's values, end to end."""
    if not len(array):
        return np.empty(0, np.uint8)
    ends = offsets(array)
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)[ends[0] : ends[-1]]


def first_bytes(array: pa.Array) -> Bytes:
    """The first byte of each text, or 0 for one that is empty or null."""
    ends = offsets(array)
    is_filled = (ends[1:] > ends[:-1]) & mask(array.is_valid())
    firsts: Bytes = (
        content(array).take(ends[:-1] - ends[0], mode="clip") if is_filled.any() else is_filled.view(np.uint8)
    )
    return firsts * is_filled


def end_to_end(array: pa.Array) -> pa.Buffer:
    """The same for text of any type and size."""
    large = array.cast(pa.large_string())
    _, ends, data = large.buffers()
    first, last = np.frombuffer(ends, np.int64)[[large.offset, large.offset + len(large)]]
    return data[first:last]


def with_content(array: pa.Array, data: Bytes) -> pa.Array:
    """The same text array over other bytes of the same length."""
    if array.offset or offsets(array)[0]:
        array = pa.concat_arrays([array])
    return pa.Array.from_buffers(array.type, len(array), [*array.buffers()[:2], pa.py_buffer(data)], array.null_count)


def holds(array: pa.Array, characters: str) -> bool:
    """Whether some value holds one of these ASCII characters."""
    data = content(array)
    # The extremes take a fraction of the time of a search, and mostly settle it.
    codes = characters.encode()
    lowest = data.min(initial=255) if min(codes) < ord("0") else 0
    highest = data.max(initial=0) if max(codes) > ord("z") else 255
    return any(lowest <= code <= highest and (data == code).any() for code in codes)


def only(array: pa.Array, keep: pa.Array) -> pa.Array:
    """Null wherever `keep` is not true."""
    return pc.if_else(keep, array, pa.nulls(1, array.type)[0])


def without_empty(array: pa.Array) -> pa.Array:
    """Null for each empty text."""
    if array.null_count == len(array):
        return array
    ends = offsets(array)
    filled = ends[1:] != ends[:-1]
    if array.null_count:
        filled &= _bits(array.buffers()[0], array)
    nulls = len(array) - np.count_nonzero(filled)
    if nulls == array.null_count:
        return array
    buffers = [_bitmap(filled), pa.py_buffer(ends), array.buffers()[2]]
    return pa.Array.from_buffers(array.type, len(array), buffers, nulls)


def is_plain(data: Bytes) -> bool:
    """Whether bytes are all ASCII, with no space or control character. As signed bytes, the others are negative."""
    return bool(data.view(np.int8).min(initial=127) > ord(" "))


def trimmed(array: pa.Array) -> pa.Array:
    return array if is_plain(content(array)) else without_empty(pc.utf8_trim(array, SPACES))


def scattered(array: pa.Array, positions: Integers, length: int) -> pa.Array:
    """An array of `length` with these values at the rising `positions`, and nulls between."""
    if len(array) == length:
        return array
    indices = np.full(length, -1, np.int32)
    indices[positions] = np.arange(len(array))
    return array.take(numbers(indices, indices >= 0))


def patched(array: pa.Array, positions: Integers, values: pa.Array) -> pa.Array:
    """The array with other values at the rising `positions`."""
    if not len(positions):
        return array
    chosen = np.zeros(len(array), np.bool_)
    chosen[positions] = True
    return pc.replace_with_mask(array, numbers(chosen), values)


def changed(array: pa.Array, chosen: Mask, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The text array with a change that is computed only for the chosen values."""
    if not chosen.any():
        return array
    if chosen.all():
        return change(array)
    return pc.replace_with_mask(array, numbers(chosen), change(array.filter(numbers(chosen))))


def mapped(array: pa.Array, chosen: Mask, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """As `changed`, with null for the other values."""
    if not chosen.any():
        return pa.nulls(len(array), pa.string())
    if chosen.all():
        return change(array)
    return scattered(change(array.filter(numbers(chosen))), np.flatnonzero(chosen), len(array))


def between(before: str, array: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(text(before), array, text(after), text(""))


def whole(column: pa.ChunkedArray) -> pa.Array:
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)
