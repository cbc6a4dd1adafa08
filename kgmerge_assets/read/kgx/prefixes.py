"""Counts the prefixes of a block's ids, which decide how each prefix is spelt."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.system import arrays


def count(ids: Mapping[str, pa.Array]) -> Counter[str]:
    """How many ids have each `COLUMN:PREFIX`, in order of first sight, row by row."""
    found = [
        (first, position, f"{column}:{prefix}", uses)
        for position, (column, cells) in enumerate(ids.items())
        for prefix, first, uses in _prefixes(cells)
    ]
    return Counter({key: uses for _, _, key, uses in sorted(found)})


def _prefixes(cells: pa.Array) -> list[tuple[str, int, int]]:
    """Each with its first position and its number of ids."""
    if not len(cells):
        return []
    # Each id is cut in two where its prefix ends, and the second half is made null. That copies no text.
    ends = np.repeat(arrays.offsets(cells), 2)[:-1]
    ends[1::2] += np.maximum(arrays.view(pc.find_substring(cells, ":"), np.int32), 0)
    every_other = pa.py_buffer(b"\x55" * (len(cells) // 4 + 1))
    halves = pa.Array.from_buffers(pa.string(), 2 * len(cells), [every_other, pa.py_buffer(ends), cells.buffers()[2]])
    encoded = halves.dictionary_encode()
    codes = arrays.view(encoded.indices, np.int32)[::2]
    firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(encoded.dictionary)))
    return list(zip(encoded.dictionary.to_pylist(), firsts.tolist(), np.bincount(codes).tolist(), strict=True))
